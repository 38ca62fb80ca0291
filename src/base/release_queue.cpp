#include "base/release_queue.hpp"

#include <vector>

#include "weft/base/detail/ref.hpp"

namespace weft::detail {

struct release_queue {
  /// Up to this depth an object is destroyed inside the destructor that released it, as with `std::shared_ptr`.
  static constexpr int max_depth = 32;

  int depth = 0;
  std::vector<counted*> deferred;
};

release_queue*& get_thread_release_queue() noexcept {
  constinit thread_local release_queue* queue = nullptr;
  return queue;
}

// Goroutines that use the same stack in turn share its slot, and ThreadSanitizer sees no order between them.
[[gnu::no_sanitize_thread]] void counted::dispose() noexcept {
  release_queue*& slot = locate_release_queue.load(std::memory_order_relaxed)();
  if (release_queue* const outer = slot) {
    if (outer->depth == release_queue::max_depth) {
      outer->deferred.push_back(this);
    } else {
      ++outer->depth;
      unreferenced();
      --outer->depth;
    }
    return;
  }
  release_queue queue;
  slot = &queue;
  unreferenced();
  while (!queue.deferred.empty()) {
    counted* const object = queue.deferred.back();
    queue.deferred.pop_back();
    object->unreferenced();
  }
  slot = nullptr;
}

}  // namespace weft::detail
