#include "unwind/frame_cursor.hpp"

#include <array>

#include "platform/crash_signals.hpp"
#include "unwind/fde_lookup.hpp"

namespace weft::detail {
namespace {

/// The `DW_OP_*` that unwind tables use: for signal frames, PLT entries, realigned stacks and assembly code.
namespace dwarf_op {
constexpr std::uint8_t deref = 0x06, const1u = 0x08, const1s = 0x09, const2u = 0x0a, const2s = 0x0b, const4u = 0x0c,
                       const4s = 0x0d, constu = 0x10, consts = 0x11, drop = 0x13, bitwise_and = 0x1a, minus = 0x1c,
                       mul = 0x1e, plus = 0x22, plus_uconst = 0x23, shl = 0x24, ge = 0x2a, lit0 = 0x30, lit31 = 0x4f,
                       breg0 = 0x70, breg31 = 0x8f;
}  // namespace dwarf_op

/// Empty if `opcode` is no constant.
std::optional<std::int64_t> read_constant(std::uint8_t opcode, dwarf_reader& reader) noexcept {
  switch (opcode) {
    case dwarf_op::const1u:
      return reader.read<std::uint8_t>();
    case dwarf_op::const1s:
      return reader.read<std::int8_t>();
    case dwarf_op::const2u:
      return reader.read<std::uint16_t>();
    case dwarf_op::const2s:
      return reader.read<std::int16_t>();
    case dwarf_op::const4u:
      return reader.read<std::uint32_t>();
    case dwarf_op::const4s:
      return reader.read<std::int32_t>();
    case dwarf_op::constu:
      return static_cast<std::int64_t>(reader.read_uleb128());
    case dwarf_op::consts:
      return reader.read_sleb128();
    default:
      return opcode >= dwarf_op::lit0 && opcode <= dwarf_op::lit31
                 ? std::optional<std::int64_t>(opcode - dwarf_op::lit0)
                 : std::nullopt;
  }
}

/// Empty if `opcode` is no binary operator.
std::optional<std::uintptr_t> apply_operator(std::uint8_t opcode, std::uintptr_t left, std::uintptr_t right) noexcept {
  switch (opcode) {
    case dwarf_op::bitwise_and:
      return left & right;
    case dwarf_op::minus:
      return left - right;
    case dwarf_op::mul:
      return left * right;
    case dwarf_op::plus:
      return left + right;
    case dwarf_op::shl:
      return left << (right % 64);
    case dwarf_op::ge:
      return static_cast<std::intptr_t>(left) >= static_cast<std::intptr_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

/// A chain of `max_step_count` frames counts too, since a wrong guess fails within a few.
bool reaches_outermost_frame(frame_cursor cursor) noexcept {
  constexpr int max_step_count = 256;
  step_result last = step_result::failed;
  auto walk = [&] {
    step_result result = step_result::stepped;
    for (int count = 0; count < max_step_count && result == step_result::stepped; ++count) {
      result = cursor.step();
    }
    last = result;
  };
  platform::survive_faults(callback(walk));
  return last == step_result::outermost || last == step_result::stepped;
}

}  // namespace

frame_cursor::frame_cursor(const platform::frame_registers& start) noexcept : pc_(start.pc) {
  registers_.set(platform::dwarf_sp_register, start.sp);
  registers_.set(platform::dwarf_fp_register, start.fp != 0 ? std::optional(start.fp) : std::nullopt);
}

step_result frame_cursor::step() noexcept {
  if (const std::optional<frame_description> fde = find_fde(pc_ - 1)) {
    const std::optional<unwind_rules> rules = compute_unwind_rules(*fde, pc_ - 1);
    return rules ? apply_rules(*fde, *rules) : step_result::failed;
  }
  if (const std::optional<std::uintptr_t> interrupted_pc = platform::unwind_signal_trampoline(pc_, registers_)) {
    pc_ = *interrupted_pc + 1;
    is_interrupted_ = true;
    return step_result::stepped;
  }
  return step_result::failed;
}

step_result frame_cursor::apply_rules(const frame_description& fde, const unwind_rules& rules) noexcept {
  if (fde.return_address_column >= rules.registers.size()) {
    return step_result::failed;
  }
  if (rules.registers[fde.return_address_column].kind == rule_kind::undefined) {
    return step_result::outermost;
  }
  std::optional<std::uintptr_t> cfa = registers_.get(rules.cfa_register);
  if (rules.cfa_expression != 0) {
    cfa = evaluate_expression(rules.cfa_expression, 0);
  } else if (cfa) {
    *cfa += static_cast<std::uintptr_t>(rules.cfa_offset);
  }
  if (!cfa) {
    return step_result::unknown_register;
  }
  platform::register_file caller = registers_;
  caller.set(platform::dwarf_sp_register, cfa);
  for (std::size_t column = 0; column < rules.registers.size(); ++column) {
    if (rules.registers[column].kind != rule_kind::same_value) {
      caller.set(column, evaluate_rule(fde, rules.registers[column], *cfa));
    }
  }
  const std::optional<std::uintptr_t> return_address = caller.get(fde.return_address_column);
  if (!return_address) {
    return step_result::unknown_register;
  }
  const std::uintptr_t caller_pc = platform::strip_pointer_signature(*return_address) + (fde.is_signal_frame ? 1 : 0);
  if (caller_pc == 0 || (caller_pc == pc_ && *cfa == get_sp())) {
    return step_result::failed;
  }
  registers_ = caller;
  pc_ = caller_pc;
  is_interrupted_ = fde.is_signal_frame;
  return step_result::stepped;
}

std::optional<std::uintptr_t> frame_cursor::evaluate_rule(const frame_description& fde, register_rule rule,
                                                          std::uintptr_t cfa) const noexcept {
  const auto operand = static_cast<std::uintptr_t>(rule.operand);
  switch (rule.kind) {
    case rule_kind::saved_at_offset:
      return platform::read_stack_word(cfa + operand);
    case rule_kind::equals_offset:
      return cfa + operand;
    case rule_kind::equals_register:
      return registers_.get(operand);
    case rule_kind::saved_at_expression:
      return evaluate_expression(fde.address + operand, cfa).transform(platform::read_stack_word);
    case rule_kind::equals_expression:
      return evaluate_expression(fde.address + operand, cfa);
    default:
      return std::nullopt;
  }
}

std::optional<std::uintptr_t> frame_cursor::evaluate_expression(std::uintptr_t address,
                                                                std::uintptr_t cfa) const noexcept {
  dwarf_reader reader{address};
  const std::uint64_t size = reader.read_uleb128();
  std::array<std::uintptr_t, 8> stack{cfa};
  std::size_t top = 0;
  for (const std::uintptr_t end = reader.position + size; reader.position < end;) {
    const auto opcode = reader.read<std::uint8_t>();
    std::optional<std::uintptr_t> value;
    if (const std::optional<std::int64_t> constant = read_constant(opcode, reader)) {
      value = static_cast<std::uintptr_t>(*constant);
      ++top;
    } else if (opcode >= dwarf_op::breg0 && opcode <= dwarf_op::breg31) {
      const auto offset = static_cast<std::uintptr_t>(reader.read_sleb128());
      value = registers_.get(opcode - dwarf_op::breg0).transform([=](std::uintptr_t base) { return base + offset; });
      ++top;
    } else if (opcode == dwarf_op::deref) {
      value = platform::read_stack_word(stack[top]);
    } else if (opcode == dwarf_op::plus_uconst) {
      value = stack[top] + reader.read_uleb128();
    } else if (top != 0) {
      --top;
      value = opcode == dwarf_op::drop ? stack[top] : apply_operator(opcode, stack[top], stack[top + 1]);
    }
    if (!value || top == stack.size()) {
      return std::nullopt;
    }
    stack[top] = *value;
  }
  return stack[top];
}

// The function's local variables may hold stale records of earlier calls, so the search starts above them.
bool frame_cursor::step_by_frame_record() noexcept {
  constexpr std::uintptr_t max_search_bytes = std::uintptr_t{256} << 10U;
  const std::optional<frame_description> fde = find_fde(pc_ - 1);
  const std::uintptr_t start = get_sp() + (fde ? platform::estimate_locals_size(fde->code.begin, pc_) : 0);
  for (std::uintptr_t record = start; record < start + max_search_bytes; record += sizeof record) {
    const frame_cursor candidate(platform::read_frame_record(record));
    if (find_fde(candidate.pc_ - 1) && reaches_outermost_frame(candidate)) {
      *this = candidate;
      return true;
    }
  }
  return false;
}

}  // namespace weft::detail
