// What inline fast paths need from the processor. A port defines the functions for its target.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail {

/// Data that different cores write stands this far apart. Two lines, since processors fetch them in pairs.
inline constexpr std::size_t cache_line = 128;

struct machine;

/// The start of the managed heap's record of a thread.
struct heap_user {
  std::atomic<bool> in_section{false};  ///< The collector waits for a section, so the stop signal comes back later.
};

/// What weft keeps for every thread, its own or not. It starts as zeros; only its thread and that thread's signal
/// handlers touch it.
struct thread_state {
  machine* worker;               ///< Null on a plain thread.
  std::uint16_t locks_taken;     ///< Wraps. The scheduler tells talking from computing by its rate.
  std::atomic<bool> holds_lock;  ///< Asks the stop signal to come back later. Only advice: nested locks clear it early.
  std::uint8_t processor;        ///< On a worker, the low bits of the id of the P that it had last.
  std::uint32_t random;
  heap_user* heap;  ///< Null until the thread uses the managed heap.
};
static_assert(sizeof(thread_state) == 24, "the assembly reserves this much");

#if defined(__x86_64__)

/// A compiler may keep the address of a `thread_local` across a call in which the goroutine changes thread. It cannot
/// keep this one.
[[nodiscard]] inline thread_state& this_thread_state() noexcept {
  thread_state* state;
  asm volatile("movq %%fs:0, %0\n\taddq weft_thread_state@gottpoff(%%rip), %0" : "=r"(state) : : "cc");
  return *state;
}

/// One step of a spin loop.
inline void cpu_relax() noexcept { __builtin_ia32_pause(); }

/// An address in the function that this is inlined into, in the form of a return address.
[[nodiscard, gnu::always_inline]] inline const void* this_instruction() noexcept {
  const void* address;
  asm volatile("leaq 0(%%rip), %0" : "=r"(address));
  return address;
}

/// A clock that is cheaper than `now`, and steady across cores, but has a rate of its own.
[[nodiscard]] inline std::uint64_t cycle_count() noexcept { return __builtin_ia32_rdtsc(); }

#elif defined(__aarch64__)

[[nodiscard]] inline thread_state& this_thread_state() noexcept {
  thread_state* state;
  std::uintptr_t offset;
  asm volatile(
      "mrs %0, tpidr_el0\n\tadrp %1, :gottprel:weft_thread_state\n\t"
      "ldr %1, [%1, #:gottprel_lo12:weft_thread_state]\n\tadd %0, %0, %1"
      : "=r"(state), "=r"(offset));
  return *state;
}

/// `yield` does nothing on a core without threads, and this pauses for about as long as x86's `pause`.
inline void cpu_relax() noexcept { asm volatile("isb"); }

[[nodiscard, gnu::always_inline]] inline const void* this_instruction() noexcept {
  const void* address;
  asm volatile("adr %0, . + 4" : "=r"(address));
  return address;
}

[[nodiscard]] inline std::uint64_t cycle_count() noexcept {
  std::uint64_t count;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
}

#else
#error "weft has no port for this processor"
#endif

}  // namespace weft::detail

#pragma GCC visibility pop
