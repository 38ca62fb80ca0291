// Walks a stack by its unwind tables, so code needs no frame pointers.
//
// It is async-signal-safe, which no C++ runtime promises of its own unwinder, and it can start from any registers. It
// faults on a corrupt stack, so callers use `survive_faults`.
#pragma once

#include <cstdint>
#include <optional>

#include "platform/unwind_abi.hpp"
#include "unwind/unwind_rules.hpp"

namespace weft::detail {

enum class step_result : std::uint8_t {
  stepped,
  outermost,         ///< The frame has no caller.
  unknown_register,  ///< The frame's rules use a register whose value was not given.
  failed,
};

class frame_cursor {
 public:
  /// A `start.fp` of zero is unknown.
  explicit frame_cursor(const platform::frame_registers& start) noexcept;

  /// Moves to the caller's frame. With any other result than `stepped`, the cursor is unchanged.
  [[nodiscard]] step_result step() noexcept;

  /// After `unknown_register`: searches the stack for the frame record that the unknown frame pointer refers to, and
  /// moves to the frame which that record names. False if no candidate unwinds to the outermost frame.
  [[nodiscard]] bool step_by_frame_record() noexcept;

  /// A return address. For a frame that a signal interrupted, the address of the instruction plus one.
  [[nodiscard]] std::uintptr_t get_pc() const noexcept { return pc_; }
  [[nodiscard]] std::uintptr_t get_sp() const noexcept { return registers_.values[platform::dwarf_sp_register]; }
  [[nodiscard]] bool is_interrupted() const noexcept { return is_interrupted_; }

 private:
  [[nodiscard]] step_result apply_rules(const frame_description& fde, const unwind_rules& rules) noexcept;
  [[nodiscard]] std::optional<std::uintptr_t> evaluate_rule(const frame_description& fde, register_rule rule,
                                                            std::uintptr_t cfa) const noexcept;
  /// `cfa` is the initial content of the expression's stack.
  [[nodiscard]] std::optional<std::uintptr_t> evaluate_expression(std::uintptr_t address,
                                                                  std::uintptr_t cfa) const noexcept;

  platform::register_file registers_;
  std::uintptr_t pc_;
  bool is_interrupted_ = false;
};

}  // namespace weft::detail
