// Marks a program or library that is built with `-fnon-call-exceptions`, where a fault may be thrown as a panic.
//
// No macro tells of that flag. But without it a load cannot throw, so the compiler drops the handler below, and with
// it the ELF note that weft looks for.
#pragma once

#pragma GCC visibility push(default)

#if defined(__GNUC__) && !defined(__clang__) && defined(__ELF__)
namespace weft::detail {

[[gnu::used, gnu::cold]] static inline void mark_if_faults_can_throw(const volatile int* address) noexcept {
  try {
    [[maybe_unused]] const int value = *address;
  } catch (...) {
    asm volatile(R"(.pushsection .note.weft, "a", %%note
      .p2align 2
      .long 5, 0, 1
      .asciz "weft"
      .p2align 2
      .popsection)" ::);
  }
}

}  // namespace weft::detail
#endif

#pragma GCC visibility pop
