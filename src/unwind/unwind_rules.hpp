// Executes DWARF call frame instructions (DWARF 5, section 6.4), which say where a frame saves its caller's registers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "platform/unwind_abi.hpp"
#include "unwind/eh_frame.hpp"

namespace weft::detail {

enum class rule_kind : std::uint8_t {
  same_value,
  undefined,
  saved_at_offset,      ///< At the canonical frame address (CFA) plus `operand`.
  equals_offset,        ///< The CFA plus `operand`.
  equals_register,      ///< In the register whose number is `operand`.
  saved_at_expression,  ///< `operand` is the expression's offset from the FDE.
  equals_expression,
};

struct register_rule {
  rule_kind kind = rule_kind::same_value;
  std::int32_t operand = 0;
};

/// One row of the call frame table.
struct unwind_rules {
  std::uint64_t cfa_register = 0;
  std::int64_t cfa_offset = 0;
  std::uintptr_t cfa_expression = 0;  ///< Unless it is zero, it replaces the two above.
  std::array<register_rule, platform::dwarf_register_count> registers{};
};

/// The rules for the instruction at `pc`. Empty if the FDE has an unknown instruction.
[[nodiscard]] std::optional<unwind_rules> compute_unwind_rules(const frame_description& fde,
                                                               std::uintptr_t pc) noexcept;

}  // namespace weft::detail
