#include "unwind/unwind_rules.hpp"

namespace weft::detail {
namespace {

/// `DW_CFA_*`. The last three hold an operand in their low six bits.
enum class cfa_opcode : std::uint8_t {
  nop = 0x00,
  set_loc,
  advance_loc1,
  advance_loc2,
  advance_loc4,
  offset_extended,
  restore_extended,
  undefined,
  same_value,
  in_register,
  remember_state,
  restore_state,
  def_cfa,
  def_cfa_register,
  def_cfa_offset,
  def_cfa_expression,
  expression,
  offset_extended_sf,
  def_cfa_sf,
  def_cfa_offset_sf,
  val_offset,
  val_offset_sf,
  val_expression,
  negate_ra_state_with_pc = 0x2c,
  negate_ra_state,
  args_size,
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
};

class cfa_interpreter {
 public:
  cfa_interpreter(const frame_description& fde, std::uintptr_t pc) noexcept
      : fde_(fde), pc_(pc), location_(fde.code.begin) {}

  [[nodiscard]] std::optional<unwind_rules> compute_rules() noexcept {
    if (!execute_all(fde_.cie_instructions)) {
      return std::nullopt;
    }
    initial_rules_ = rules_;
    return execute_all(fde_.fde_instructions) ? std::optional(rules_) : std::nullopt;
  }

 private:
  bool execute_all(address_interval instructions) noexcept {
    for (reader_.position = instructions.begin; reader_.position < instructions.end && location_ <= pc_;) {
      if (!execute_next()) {
        return false;
      }
    }
    return true;
  }

  std::int64_t read_unsigned() noexcept { return static_cast<std::int64_t>(reader_.read_uleb128()); }

  /// Skips an expression, and returns its address.
  std::uintptr_t read_expression() noexcept {
    const std::uintptr_t address = reader_.position;
    const std::uint64_t size = reader_.read_uleb128();
    reader_.position += size;
    return address;
  }

  /// Ignores the floating-point and vector registers.
  void set_rule(std::uint64_t column, rule_kind kind, std::int64_t operand = 0) noexcept {
    if (column < rules_.registers.size()) {
      rules_.registers[column] = {kind, static_cast<std::int32_t>(operand)};
    }
  }

  void restore_rule(std::uint64_t column) noexcept {
    if (column < rules_.registers.size()) {
      rules_.registers[column] = initial_rules_.registers[column];
    }
  }

  void set_cfa_register(std::uint64_t column) noexcept {
    rules_.cfa_register = column;
    rules_.cfa_expression = 0;
  }

  /// For the instructions whose first operand is a register's column.
  bool execute_for_column(cfa_opcode opcode, std::uint64_t column) noexcept {
    using enum cfa_opcode;
    switch (opcode) {
      case offset_extended:
      case val_offset:
        set_rule(column, opcode == val_offset ? rule_kind::equals_offset : rule_kind::saved_at_offset,
                 read_unsigned() * fde_.data_alignment);
        return true;
      case offset_extended_sf:
      case val_offset_sf:
        set_rule(column, opcode == val_offset_sf ? rule_kind::equals_offset : rule_kind::saved_at_offset,
                 reader_.read_sleb128() * fde_.data_alignment);
        return true;
      case expression:
      case val_expression:
        set_rule(column, opcode == val_expression ? rule_kind::equals_expression : rule_kind::saved_at_expression,
                 static_cast<std::int64_t>(read_expression() - fde_.address));
        return true;
      case restore_extended:
        restore_rule(column);
        return true;
      case undefined:
      case same_value:
        set_rule(column, opcode == undefined ? rule_kind::undefined : rule_kind::same_value);
        return true;
      case in_register:
        set_rule(column, rule_kind::equals_register, read_unsigned());
        return true;
      case def_cfa:
      case def_cfa_sf:
        rules_.cfa_offset = opcode == def_cfa ? read_unsigned() : reader_.read_sleb128() * fde_.data_alignment;
        [[fallthrough]];
      case def_cfa_register:
        set_cfa_register(column);
        return true;
      default:
        return false;
    }
  }

  bool execute_next() noexcept {
    using enum cfa_opcode;
    const auto byte = reader_.read<std::uint8_t>();
    const unsigned low_bits = byte & 0x3fU;
    switch (const auto opcode = static_cast<cfa_opcode>(byte < 0x40 ? byte : byte & 0xc0U)) {
      case advance_loc:
        location_ += low_bits * fde_.code_alignment;
        return true;
      case advance_loc1:
        location_ += reader_.read<std::uint8_t>() * fde_.code_alignment;
        return true;
      case advance_loc2:
        location_ += reader_.read<std::uint16_t>() * fde_.code_alignment;
        return true;
      case advance_loc4:
        location_ += reader_.read<std::uint32_t>() * fde_.code_alignment;
        return true;
      case set_loc:
        location_ = reader_.read_pointer(fde_.pointer_encoding);
        return true;
      case offset:
        return execute_for_column(offset_extended, low_bits);
      case restore:
        return execute_for_column(restore_extended, low_bits);
      case def_cfa_offset:
        rules_.cfa_offset = read_unsigned();
        return true;
      case def_cfa_offset_sf:
        rules_.cfa_offset = reader_.read_sleb128() * fde_.data_alignment;
        return true;
      case def_cfa_expression:
        rules_.cfa_expression = read_expression();
        return true;
      case remember_state:
        if (saved_count_ == saved_rules_.size()) {
          return false;
        }
        saved_rules_[saved_count_++] = rules_;
        return true;
      case restore_state:
        if (saved_count_ == 0) {
          return false;
        }
        rules_ = saved_rules_[--saved_count_];
        return true;
      case args_size:
        reader_.read_uleb128();
        return true;
      case nop:
      case negate_ra_state:  // A signature is stripped from every return address.
      case negate_ra_state_with_pc:
        return true;
      default:
        return execute_for_column(opcode, reader_.read_uleb128());
    }
  }

  const frame_description& fde_;
  std::uintptr_t pc_;
  std::uintptr_t location_;
  dwarf_reader reader_{0};
  unwind_rules rules_;
  unwind_rules initial_rules_;
  std::array<unwind_rules, 2> saved_rules_;  ///< Compilers nest `remember_state` one deep.
  std::size_t saved_count_ = 0;
};

}  // namespace

std::optional<unwind_rules> compute_unwind_rules(const frame_description& fde, std::uintptr_t pc) noexcept {
  return cfa_interpreter(fde, pc).compute_rules();
}

}  // namespace weft::detail
