// The contract for showing a stack to the unwinder.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

/// Enough of a function that is in a call to find its callers.
struct frame_registers {
  std::uintptr_t pc = 0;  ///< The return address.
  std::uintptr_t sp = 0;
  std::uintptr_t fp = 0;
};

/// Reads any word of any stack, including a sanitizer's red zones.
[[nodiscard, gnu::no_sanitize("address", "thread", "undefined")]] inline std::uintptr_t read_stack_word(
    std::uintptr_t address) noexcept {
  return *reinterpret_cast<const volatile std::uintptr_t*>(address);
}

/// Removes the pointer authentication code from a return address.
[[nodiscard]] inline std::uintptr_t strip_pointer_signature(std::uintptr_t address) noexcept {
#if defined(__aarch64__)
  register std::uintptr_t stripped asm("x30") = address;
  asm("hint #7" : "+r"(stripped));  // xpaclri
  return stripped;
#else
  return address;
#endif
}

/// Of the caller of the function that this is inlined into, which must not itself be inlined.
[[nodiscard, gnu::always_inline]] inline frame_registers caller_registers() noexcept {
  return {.pc = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)),
          .sp = reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()),
          .fp = *static_cast<const std::uintptr_t*>(__builtin_frame_address(0))};
}

/// Of whoever made a suspended context. See context.S.
[[nodiscard]] inline frame_registers registers_of_context(const void* context) noexcept {
#if defined(__x86_64__)
  const std::uintptr_t* const saved = static_cast<const std::uintptr_t*>(context) + 6;
#elif defined(__aarch64__)
  const std::uintptr_t* const saved = static_cast<const std::uintptr_t*>(context) + 20;
#endif
  return {.pc = strip_pointer_signature(saved[1]), .sp = reinterpret_cast<std::uintptr_t>(saved + 2), .fp = saved[0]};
}

/// A guess at where the return address into a function lies, given its stack pointer. On x86-64 it is always right.
[[nodiscard]] constexpr std::uintptr_t return_address_slot(std::uintptr_t sp) noexcept { return sp - sizeof sp; }

}  // namespace weft::detail::platform

#pragma GCC visibility pop
