#include "platform/unwind_abi.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <string_view>

namespace weft::detail::platform {

#if defined(__x86_64__)

// glibc's trampoline has an unwind table.
std::optional<std::uintptr_t> unwind_signal_trampoline(std::uintptr_t /*pc*/, register_file& /*registers*/) noexcept {
  return std::nullopt;
}

frame_registers read_frame_record(std::uintptr_t record) noexcept {
  return {.pc = read_stack_word(record + 8), .sp = record + 16, .fp = read_stack_word(record)};
}

// With stack clash protection a prologue subtracts and probes a page at a time, in a loop up to r11 if there are many.
std::size_t estimate_locals_size(std::uintptr_t function, std::uintptr_t pc) noexcept {
  constexpr std::size_t max_prologue_size = 96;
  constexpr std::int32_t page = 4096;
  std::string_view code(reinterpret_cast<const char*>(function), std::min(pc - function, max_prologue_size));
  const auto consume = [&code](std::string_view opcode, auto& operand) {
    if (!code.starts_with(opcode) || code.size() < opcode.size() + sizeof operand) {
      return false;
    }
    std::memcpy(&operand, code.data() + opcode.size(), sizeof operand);
    code.remove_prefix(opcode.size() + sizeof operand);
    return true;
  };
  std::int64_t size = 0;
  while (!code.empty() && !code.starts_with('\xe8')) {  // call
    std::int8_t byte_operand = 0;
    std::int32_t operand = 0;
    if (consume("\x48\x83\xec", byte_operand)) {  // sub $imm8, %rsp
      size += byte_operand;
      break;
    }
    if (consume("\x48\x81\xec", operand)) {  // sub $imm32, %rsp
      size += operand;
      if (operand != page && !code.starts_with("\x48\xc7\x04\x24")) {  // Clang's probe follows a partial page too.
        break;
      }
    } else if (consume("\x4c\x8d\x9c\x24", operand)) {  // lea -size(%rsp), %r11
      size -= std::int64_t{operand} + page;
    } else if (consume("\x49\x81\xeb", operand)) {  // sub $size, %r11
      size += std::int64_t{operand} - page;
    } else {
      code.remove_prefix(1);
    }
  }
  return static_cast<std::size_t>(std::max<std::int64_t>(size, 0)) / 8 * 8;
}

#elif defined(__aarch64__)

std::optional<std::uintptr_t> unwind_signal_trampoline(std::uintptr_t pc, register_file& registers) noexcept {
  constexpr std::uintptr_t rt_sigreturn_call = 0xd4000001'd2801168;  // mov x8, #139; svc #0
  if (pc % 4 != 0 || read_stack_word(pc) != rt_sigreturn_call) {
    return std::nullopt;
  }
  const std::uintptr_t saved =
      registers.values[dwarf_sp_register] + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
  for (std::size_t number = 0; number < dwarf_register_count; ++number) {  // x0 to x30, sp, and then pc.
    registers.set(number, read_stack_word(saved + 8 * number));
  }
  return read_stack_word(saved + 8 * dwarf_register_count);
}

// GCC puts the record at the bottom of a frame. Clang does not, but its rules then use the frame pointer.
frame_registers read_frame_record(std::uintptr_t record) noexcept {
  const std::uintptr_t caller_record = read_stack_word(record);
  return {.pc = strip_pointer_signature(read_stack_word(record + 8)), .sp = caller_record, .fp = caller_record};
}

std::size_t estimate_locals_size(std::uintptr_t /*function*/, std::uintptr_t /*pc*/) noexcept { return 0; }

#endif

}  // namespace weft::detail::platform
