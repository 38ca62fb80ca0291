// What kind of build this is. Test programs can use it too.
#pragma once

#include <version>

// For leaving out a test that cannot run under one of them.
#ifdef __SANITIZE_ADDRESS__
#define WEFT_TEST_ASAN 1
#else
#define WEFT_TEST_ASAN 0
#endif
#ifdef __SANITIZE_THREAD__
#define WEFT_TEST_TSAN 1
#else
#define WEFT_TEST_TSAN 0
#endif

// glibc unwinds a thread with GCC's unwinder, which libc++ takes for LLVM's. So there `pthread_exit` crashes at once.
#ifdef _LIBCPP_VERSION
#define WEFT_TEST_THREAD_EXIT 0
#else
#define WEFT_TEST_THREAD_EXIT 1
#endif

namespace weft::test {

inline constexpr bool asan = WEFT_TEST_ASAN != 0;
inline constexpr bool tsan = WEFT_TEST_TSAN != 0;
inline constexpr bool sanitized = asan || tsan;

#ifdef __aarch64__
inline constexpr bool division_faults = false;  // Dividing by zero gives zero.
#else
inline constexpr bool division_faults = true;
#endif

/// `count` in an ordinary build, and a tenth of it, rounded up, under a sanitizer.
[[nodiscard]] constexpr int scaled(int count) noexcept { return sanitized ? (count + 9) / 10 : count; }

}  // namespace weft::test
