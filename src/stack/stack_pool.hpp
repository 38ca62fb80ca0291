// Where stacks come from: a cache on each P, then one shared pool for each size, then the kernel.
//
// Nothing here calls `malloc`, whose lock a stopped thread may hold.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "stack/stack.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// From the shared pool. Null if the system has no memory or address space for it.
[[nodiscard]] stack* take_shared_stack(stack_class kind) noexcept;
void give_shared_stack(stack& freed) noexcept;

/// Marks as surplus the free stacks that nobody has needed since the last call. False if no used stack is free.
bool age_free_stacks() noexcept;
/// Gives a batch of surplus stacks back to the kernel. False if there were none. One thread calls this and the above.
bool discard_surplus_stacks() noexcept;

/// Advances once in a few calls of `age_free_stacks`. Relaxed: it only paces `stack_cache::discard_if_expired`.
inline constinit std::atomic<std::uint32_t> stack_cache_epoch{0};

/// Free stacks that belong to one thread at a time. The one freed last is taken first, since its pages are warm.
class stack_cache {
 public:
  /// Null if the system has no memory or address space for it. See also `adaptive_stack_class`.
  [[nodiscard]] stack* take(stack_class kind) noexcept {
    shelf& own = shelves_[index_of(kind)];
    if (own.first == nullptr) [[unlikely]] {
      return refill(kind);
    }
    stack* const taken = own.first;
    own.first = std::exchange(taken->next, nullptr);
    --own.count;
    return taken;
  }

  /// `freed` itself always stays in this cache, so the caller may still be running on it.
  void give(stack& freed) noexcept {
    shelf& own = shelves_[index_of(freed.kind)];
    if (own.count >= 2 * batch_of(freed.kind)) [[unlikely]] {
      spill(freed.kind, batch_of(freed.kind));
    }
    freed.next = own.first;
    own.first = &freed;
    ++own.count;
  }

  /// Moves every stack to the shared pool.
  void flush() noexcept;

  /// For a cache that stays in use, and would keep the pages of past deep calls for ever. Once in each epoch, this
  /// queues all of its stacks for `discard_surplus_stacks`. The caller must not be running on one of them.
  void discard_if_expired() noexcept {
    if (epoch_ != stack_cache_epoch.load(std::memory_order_relaxed)) [[unlikely]] {
      discard_all();
    }
  }

 private:
  struct shelf {
    stack* first = nullptr;
    std::size_t count = 0;
  };

  /// How many stacks move to or from the shared pool at once: fewer of the largest.
  [[nodiscard]] static constexpr std::size_t batch_of(stack_class kind) noexcept {
    return size_of(kind) <= large_stack_size ? 32 : 1;
  }

  [[nodiscard]] stack* refill(stack_class kind) noexcept;
  void spill(stack_class kind, std::size_t keep) noexcept;
  void discard_all() noexcept;

  std::array<shelf, stack_class_count> shelves_{};
  std::uint32_t epoch_ = stack_cache_epoch.load(std::memory_order_relaxed);
};

}  // namespace weft::detail

#pragma GCC visibility pop
