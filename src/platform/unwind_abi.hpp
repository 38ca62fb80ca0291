// The contract for what an unwinder must know of the CPU and the kernel. Every function is async-signal-safe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "platform/frame.hpp"

namespace weft::detail::platform {

#if defined(__x86_64__)
inline constexpr std::size_t dwarf_register_count = 17, dwarf_sp_register = 7, dwarf_fp_register = 6;
#elif defined(__aarch64__)
inline constexpr std::size_t dwarf_register_count = 32, dwarf_sp_register = 31, dwarf_fp_register = 29;
#endif

/// The general registers of a frame, by DWARF number. Some may be unknown.
struct register_file {
  [[nodiscard]] std::optional<std::uintptr_t> get(std::size_t number) const noexcept {
    return number < values.size() && (known_mask >> number & 1U) != 0 ? std::optional(values[number]) : std::nullopt;
  }
  void set(std::size_t number, std::optional<std::uintptr_t> value) noexcept {
    values[number] = value.value_or(0);
    known_mask = (known_mask & ~(1U << number)) | (value ? 1U << number : 0);
  }

  std::array<std::uintptr_t, dwarf_register_count> values{};
  std::uint32_t known_mask = 0;
};

/// If `pc` is a signal trampoline that has no unwind table, replaces `registers` with those of the interrupted code,
/// and returns the address of the interrupted instruction.
[[nodiscard]] std::optional<std::uintptr_t> unwind_signal_trampoline(std::uintptr_t pc,
                                                                     register_file& registers) noexcept;

/// The caller's registers, if `record` is the address of a saved frame pointer and a return address.
[[nodiscard]] frame_registers read_frame_record(std::uintptr_t record) noexcept;

/// A lower bound for the bytes between the stack pointer and the frame record, from the prologue at `function`.
[[nodiscard]] std::size_t estimate_locals_size(std::uintptr_t function, std::uintptr_t pc) noexcept;

}  // namespace weft::detail::platform
