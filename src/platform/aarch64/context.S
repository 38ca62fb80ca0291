// platform/context.hpp for AAPCS64. A suspended context, from its stack pointer upward:
//   FPCR (4 bytes), FPSR (4), padding (8), d8 to d15, x19 to x28, x29, x30.
//
// The return address is signed against the stack pointer at entry, which is the same again when the context resumes.
// Hints stand for `paciasp`, `autiasp` and `bti c`, so that any assembler takes them and older processors skip them.

.set context_size, 176

.macro FUNCTION name, visibility=hidden
  .text
  .globl \name
  .\visibility \name
  .type \name, %function
  .p2align 4
\name:
  .cfi_startproc
.endm

.macro END name
  .cfi_endproc
  .size \name, . - \name
.endm

// It is a landing pad too.
.macro SIGN
  hint #25
  .cfi_negate_ra_state
.endm

.macro AUTHENTICATE
  hint #29
  .cfi_negate_ra_state
.endm

.macro SAVE first, second, offset
  stp \first, \second, [sp, #\offset]
  .cfi_rel_offset \first, \offset
  .cfi_rel_offset \second, \offset + 8
.endm

.macro RESTORE first, second, offset
  ldp \first, \second, [sp, #\offset]
  .cfi_restore \first
  .cfi_restore \second
.endm

.macro EACH_PAIR action
  \action d8, d9, 16
  \action d10, d11, 32
  \action d12, d13, 48
  \action d14, d15, 64
  \action x19, x20, 80
  \action x21, x22, 96
  \action x23, x24, 112
  \action x25, x26, 128
  \action x27, x28, 144
  \action x29, x30, 160
.endm

.macro GET_FLOAT_MODE mode
  mrs \mode, fpcr
  mrs x12, fpsr
  orr \mode, \mode, x12, lsl #32
.endm

// Writing these registers stalls the pipeline, so it is done only for a change.
.macro SET_FLOAT_MODE mode, present
  cmp \mode, \present
  b.eq 1f
  lsr x12, \mode, #32
  msr fpsr, x12
  and x12, \mode, #0xffffffff
  msr fpcr, x12
1:
.endm

// Leaves the caller's context in x9, and its floating-point mode in x10.
.macro SUSPEND
  SIGN
  sub sp, sp, #context_size
  .cfi_adjust_cfa_offset context_size
  EACH_PAIR SAVE
  GET_FLOAT_MODE x10
  str x10, [sp]
  mov x9, sp
.endm

FUNCTION weft_switch_context
  SUSPEND
  mov sp, x1
.Lsuspended:
  stlr x9, [x0]
  ldr x11, [sp]
  SET_FLOAT_MODE x11, x10
  EACH_PAIR RESTORE
  add sp, sp, #context_size
  .cfi_adjust_cfa_offset -context_size
  mov x0, x2
  AUTHENTICATE
  ret
END weft_switch_context

  .section .data.rel.ro, "aw"
  .globl weft_suspended_pc
  .hidden weft_suspended_pc
  .p2align 3
weft_suspended_pc:
  .quad .Lsuspended

FUNCTION weft_start_context
  SUSPEND
  mov sp, x1
  .cfi_undefined x30
  stlr x9, [x0]
  mov x29, #0
  mov x0, x2
  blr x3
  brk #0
END weft_start_context

FUNCTION weft_call_on_stack
  SIGN
  sub sp, sp, #16
  .cfi_adjust_cfa_offset 16
  SAVE x29, x30, 0
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  .cfi_def_cfa_register sp
  RESTORE x29, x30, 0
  add sp, sp, #16
  .cfi_adjust_cfa_offset -16
  AUTHENTICATE
  ret
END weft_call_on_stack

// A return address is no branch target, so this is an ordinary tail call.
FUNCTION weft_call_switching
  hint #34
  mov x16, x1
  br x16
END weft_call_switching

// platform/throw_watch.hpp
FUNCTION weft_call_watched, protected
  .cfi_personality 0x1b, weft_watching_personality
  SIGN
  sub sp, sp, #16
  .cfi_adjust_cfa_offset 16
  SAVE x29, x30, 0
  mov x29, sp
  blr x1
  RESTORE x29, x30, 0
  add sp, sp, #16
  .cfi_adjust_cfa_offset -16
  AUTHENTICATE
  ret
END weft_call_watched

FUNCTION weft_get_float_mode
  hint #34
  GET_FLOAT_MODE x0
  ret
END weft_get_float_mode

FUNCTION weft_set_float_mode
  hint #34
  GET_FLOAT_MODE x10
  SET_FLOAT_MODE x0, x10
  ret
END weft_set_float_mode

// The `thread_state`. It is defined here because only assembly refers to it, which link-time optimisation cannot see.
  .section .tbss, "awT", %nobits
  .globl weft_thread_state
  .type weft_thread_state, %object
  .size weft_thread_state, 24
  .p2align 4
weft_thread_state:
  .zero 24

// Branch targets and signed return addresses hold here. The guarded control stack does not: the switch keeps none.
  .section .note.gnu.property, "a"
  .p2align 3
  .long 4, 16, 5  // Name size, descriptor size, NT_GNU_PROPERTY_TYPE_0.
  .asciz "GNU"
  .long 0xc0000000, 4, 3, 0  // GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI and PAC, padding.

  .section .note.GNU-stack, "", %progbits
