#include <memory>

#include "../heap_workloads.hpp"

namespace bench {
namespace {

struct counted_heap {
  template <class T>
  using ptr = std::shared_ptr<T>;

  template <class T, class... Args>
  static ptr<T> make(Args&&... args) {
    return std::make_shared<T>(std::forward<Args>(args)...);
  }
  template <class T>
  static ptr<T[]> make_array(integer count) {
    return std::make_shared<T[]>(static_cast<std::size_t>(count));
  }
  static auto* get(const auto& pointer) { return pointer.get(); }
  static void each(integer count, const auto& body) { bench::each(count, body); }
};

using counted = heap_workloads<counted_heap>;

// gc_graph is missing because reference counts cannot free a cyclic graph.
const registration shared_ptr_workloads{{"binary_trees", counted::binary_trees},
                                        {"gc_persistent", counted::gc_persistent},
                                        {"gc_old_data", counted::gc_old_data},
                                        {"gc_interpreter", counted::gc_interpreter}};

}  // namespace
}  // namespace bench
