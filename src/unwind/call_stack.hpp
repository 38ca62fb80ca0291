// Collects return addresses. Every function is async-signal-safe, and a stack that is corrupt only ends the walk.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "platform/frame.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Innermost first. A frame that a signal interrupted has its address plus one, as if it were in a call.
struct call_stack {
  static constexpr std::size_t capacity = 128;

  [[nodiscard]] std::span<const std::uintptr_t> frames() const noexcept { return {pcs.data(), size}; }

  void push(std::uintptr_t pc) noexcept {
    if (size < capacity) {
      pcs[size++] = pc;
    }
  }
  void clear() noexcept { size = elided = 0; }

  std::size_t size = 0;
  std::size_t elided = 0;  ///< Frames that are left out between the two halves.
  std::array<std::uintptr_t, capacity> pcs;
};

enum class stack_extent : std::uint8_t {
  innermost,  ///< As many frames as fit.
  both_ends,  ///< The whole stack is walked, and its middle is elided.
};

/// The caller's stack.
void capture_stack(call_stack& stack, stack_extent extent) noexcept;

/// In a signal handler: the stack without the handler's frames.
void capture_interrupted_stack(call_stack& stack, stack_extent extent) noexcept;

/// A stack that is not the caller's, and that does not change meanwhile. `start.fp` may be zero, for unknown.
/// `stack_pointers`, if it is not empty, has the stack's capacity and receives each frame's.
void capture_stack_from(const platform::frame_registers& start, call_stack& stack, stack_extent extent,
                        std::span<std::uintptr_t> stack_pointers = {}) noexcept;

}  // namespace weft::detail

#pragma GCC visibility pop
