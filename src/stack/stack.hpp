#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#pragma GCC visibility push(default)

namespace weft::detail {

inline constexpr std::size_t guard_size = std::size_t{64} << 10U;

/// Stacks come in powers of two. A class is the exponent, counted from the smallest size.
enum class stack_class : std::uint8_t {};

inline constexpr std::size_t smallest_stack = std::size_t{64} << 10U;
inline constexpr std::size_t largest_stack = std::size_t{1} << 30U;

/// The smallest class that has `bytes`, which is at most `largest_stack`.
[[nodiscard]] constexpr stack_class class_for(std::size_t bytes) noexcept {
  return static_cast<stack_class>(bytes <= smallest_stack ? 0 : std::bit_width((bytes - 1) / smallest_stack));
}

[[nodiscard]] constexpr std::size_t index_of(stack_class kind) noexcept { return static_cast<std::size_t>(kind); }

inline constexpr std::size_t large_stack_size = std::size_t{8} << 20U;

/// Small enough that several stacks share a page table page.
inline constexpr stack_class dense_stack_class = class_for(std::size_t{256} << 10U);

/// The one class that is no exponent. Its stacks have `large_stack_size`, but their number is limited: beyond it, a
/// request for this class gets a stack of `dense_stack_class`.
inline constexpr auto adaptive_stack_class = static_cast<stack_class>(index_of(class_for(largest_stack)) + 1);

inline constexpr std::size_t stack_class_count = index_of(adaptive_stack_class) + 1;

[[nodiscard]] constexpr std::size_t size_of(stack_class kind) noexcept {
  return kind == adaptive_stack_class ? large_stack_size : smallest_stack << index_of(kind);
}

enum class guard_state : std::uint8_t {
  absent,
  present,
  doomed,  ///< Still present, but about to be lifted unless the stack is in use.
};

struct release_queue;
struct slab;

/// Describes one stack. It lies apart from the stack's pages, so lists of stacks never touch those.
struct stack {
  std::byte* bottom = nullptr;  ///< The guard ends here.
  stack* next = nullptr;        ///< In a free list, the next. In use as a segment, the stack that it was entered from.
  slab* home = nullptr;
  void* fiber = nullptr;  ///< Of what runs on it: ThreadSanitizer's fiber, or AddressSanitizer's fake stack.
  std::int64_t deferred_done_count = 0;  ///< For the goroutine that began on it. See sched/spawn.cpp.
  release_queue* releases = nullptr;     ///< Of the outermost `counted::release` on this stack.
  std::uint32_t guard_index = 0;  ///< Its place among the stacks that have a scarce guard; under that list's lock.
  stack_class kind{};
  std::uint8_t colour = 0;
  std::atomic<guard_state> guard{guard_state::absent};
  std::atomic<bool> in_use{false};  ///< Whether a thread runs on it. Kept up only where guards are scarce.

  [[nodiscard]] std::span<std::byte> memory() const noexcept { return {bottom, size_of(kind)}; }

  /// Where the first frame goes. If every stack began at the same offset in its page, the frames of all parked
  /// goroutines would compete for the same few sets of the cache.
  [[nodiscard]] std::byte* top() const noexcept { return bottom + size_of(kind) - std::size_t{colour} * 64; }
};

}  // namespace weft::detail

#pragma GCC visibility pop
