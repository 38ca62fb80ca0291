// platform/context.hpp for the System V ABI. A suspended context, from its stack pointer upward:
//   MXCSR (4 bytes), x87 control word (2), padding (2), r15, r14, r13, r12, rbx, rbp, return address.

.macro FUNCTION name, visibility=hidden
  .text
  .globl \name
  .\visibility \name
  .type \name, @function
  .p2align 5
\name:
  .cfi_startproc
  endbr64
.endm

.macro END name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro SAVE register
  pushq \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro RESTORE register
  popq \register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

// Leaves the caller's context in rax.
.macro SUSPEND
  SAVE %rbp
  SAVE %rbx
  SAVE %r12
  SAVE %r13
  SAVE %r14
  SAVE %r15
  subq $8, %rsp
  .cfi_adjust_cfa_offset 8
  stmxcsr (%rsp)
  fnstcw 4(%rsp)
  movq %rsp, %rax
.endm

FUNCTION weft_switch_context
  SUSPEND
  movq %rsi, %rsp
.Lsuspended:
  movq %rax, (%rdi)
  ldmxcsr (%rsp)
  fldcw 4(%rsp)
  addq $8, %rsp
  .cfi_adjust_cfa_offset -8
  RESTORE %r15
  RESTORE %r14
  RESTORE %r13
  RESTORE %r12
  RESTORE %rbx
  RESTORE %rbp
  movq %rdx, %rax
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
  movq %rsi, %rsp
  .cfi_undefined %rip
  movq %rax, (%rdi)
  xorl %ebp, %ebp
  movq %rdx, %rdi
  callq *%rcx
  ud2
END weft_start_context

FUNCTION weft_call_on_stack
  SAVE %rbp
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  movq %rdx, %rsp
  callq *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret
END weft_call_on_stack

FUNCTION weft_call_switching
  pushq %rax
  .cfi_adjust_cfa_offset 8
  callq *%rsi
  popq %rax
  .cfi_adjust_cfa_offset -8
  popq %rcx
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %rcx
  notrack jmpq *%rcx
END weft_call_switching

// platform/throw_watch.hpp
FUNCTION weft_call_watched, protected
  .cfi_personality 0x1b, weft_watching_personality
  pushq %rax
  .cfi_adjust_cfa_offset 8
  callq *%rsi
  popq %rax
  .cfi_adjust_cfa_offset -8
  ret
END weft_call_watched

FUNCTION weft_get_float_mode
  movq $0, -8(%rsp)
  stmxcsr -8(%rsp)
  fnstcw -4(%rsp)
  movq -8(%rsp), %rax
  ret
END weft_get_float_mode

FUNCTION weft_set_float_mode
  movq %rdi, -8(%rsp)
  ldmxcsr -8(%rsp)
  fldcw -4(%rsp)
  ret
END weft_set_float_mode

// The `thread_state`. It is defined here because only assembly refers to it, which link-time optimisation cannot see.
  .section .tbss, "awT", @nobits
  .globl weft_thread_state
  .type weft_thread_state, @object
  .size weft_thread_state, 24
  .p2align 4
weft_thread_state:
  .zero 24

// Indirect-branch tracking holds here. Shadow stacks do not, since the switch keeps none, so the note leaves them out
// and the loader turns them off for the program.
  .section .note.gnu.property, "a"
  .p2align 3
  .long 4, 16, 5  // Name size, descriptor size, NT_GNU_PROPERTY_TYPE_0.
  .asciz "GNU"
  .long 0xc0000002, 4, 1, 0  // GNU_PROPERTY_X86_FEATURE_1_AND, its size, IBT, padding.

  .section .note.GNU-stack, "", @progbits
