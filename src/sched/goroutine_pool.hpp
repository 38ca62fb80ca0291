// Where goroutine descriptors come from: a cache on each P, then one shared pool, then the kernel.
//
// Timers start goroutines from inside the scheduler, so nothing here calls `malloc`.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "base/debugger_facts.hpp"
#include "sched/goroutine.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Free descriptors, linked by `next` and ended by null. It moves between a P and the pool as one piece.
struct descriptor_batch {
  static constexpr std::size_t full = 64;

  goroutine* first = nullptr;
  std::size_t count = 0;

  void push(goroutine& g) noexcept {
    g.next = std::exchange(first, &g);
    ++count;
  }

  [[nodiscard]] goroutine& pop() noexcept {
    --count;
    return *std::exchange(first, first->next);
  }
};

/// Null if the system has no memory for one.
[[nodiscard]] goroutine* take_shared_descriptor() noexcept;
void give_shared_descriptor(goroutine& freed) noexcept;

/// Gives memory back to the kernel if many descriptors have lain free since the last call. True if a later call may
/// too.
bool trim_descriptors() noexcept;

/// Visits every descriptor that may be in use, while no goroutine starts or ends.
void for_each_descriptor(void (*visit)(const goroutine&)) noexcept;

/// Visits the same descriptors in runs, with no lock, while goroutines come and go. Free ones have no id.
void for_each_unit(void (*visit)(std::span<const goroutine>, void*), void* argument) noexcept;

template <std::invocable<std::span<const goroutine>> Visit>
void for_each_unit(Visit visit) noexcept {
  for_each_unit([](std::span<const goroutine> unit, void* self) { (*static_cast<Visit*>(self))(unit); }, &visit);
}

[[nodiscard]] std::array<debugger_fact, 6> get_descriptor_pool_facts() noexcept;

/// The descriptors that an arena has capacity for. Their origins follow them.
inline constexpr std::size_t descriptors_per_arena = std::size_t{1} << goroutine::index_bits;

/// What only reports read, and so is kept out of the descriptor.
struct goroutine_origin {
  const void* site = nullptr;  ///< Null for the goroutine of `run`.
  std::uint64_t parent = 0;    ///< Zero if no goroutine started it.
};

[[nodiscard]] inline goroutine_origin& origin_of(const goroutine& g) noexcept {
  const std::size_t index = g.get_arena_index();
  return reinterpret_cast<goroutine_origin*>(const_cast<goroutine*>(&g) - index + descriptors_per_arena)[index];
}

/// Free descriptors that belong to one thread at a time.
class descriptor_cache {
 public:
  /// Null if the system has no memory for one.
  [[nodiscard]] goroutine* take() noexcept {
    if (current_.count == 0 && !refill()) [[unlikely]] {
      return nullptr;
    }
    goroutine& taken = current_.pop();
    std::uintptr_t later = 0;
    std::memcpy(&later, taken.bytes + hint_offset, sizeof later);
    __builtin_prefetch(reinterpret_cast<const void*>(later), 1);
    __builtin_prefetch(reinterpret_cast<const void*>(later + sizeof(closure_storage)), 1);
    return &taken;
  }

  void give(goroutine& freed) noexcept {
    if (current_.count >= descriptor_batch::full) [[unlikely]] {
      rotate();
    }
    const void* const later = std::exchange(freed_lately_[current_.count % freed_lately_.size()], &freed);
    std::memcpy(freed.bytes + hint_offset, static_cast<const void*>(&later), sizeof later);
    current_.push(freed);
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return current_.count + full_batch_count_ * descriptor_batch::full;
  }

  /// Gives them all to the shared pool.
  void flush() noexcept;

 private:
  /// Descriptors are often freed by another core than takes them, and a walk down the list would wait for each in turn.
  /// So a free one also names the one that is likely to be taken a few allocations later. That is only ever prefetched,
  /// since a descriptor that has not come through `give` has anything there.
  static constexpr std::size_t hint_offset = sizeof(descriptor_batch);

  [[nodiscard]] bool refill() noexcept;
  void rotate() noexcept;

  descriptor_batch current_;
  std::array<const void*, 8> freed_lately_{};
  /// A P that starts a thousand goroutines at a time gets its own descriptors back, which are still in its cache.
  std::array<descriptor_batch, 16> full_batches_{};
  std::size_t full_batch_count_ = 0;
};

}  // namespace weft::detail

#pragma GCC visibility pop
