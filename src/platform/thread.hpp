// The contract for threads. Unless it says otherwise, a function here takes no lock and keeps `errno`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "platform/frame.hpp"
#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::platform {

enum class thread_id : std::int32_t {};

enum class thread_role : std::uint8_t {
  worker,   ///< Runs the program's code, with the signal mask of `remember_signal_mask`.
  service,  ///< Runs only weft's code, and takes no signal.
};

/// Notes the caller's signal mask for workers to have.
void remember_signal_mask() noexcept;

/// Starts a detached thread. Takes the C library's locks. False if the system refuses.
[[nodiscard]] bool start_thread(thread_role role, const char* name, void (*entry)()) noexcept;
/// Unwinds and ends the calling thread.
[[noreturn]] void exit_thread();

[[nodiscard]] thread_id this_thread_id() noexcept;
[[nodiscard]] bool is_main_thread() noexcept;
[[nodiscard]] bool has_main_thread_ended() noexcept;
/// The calling thread's own stack. May allocate the first time.
[[nodiscard]] std::span<std::byte> this_thread_stack() noexcept;

void yield_thread() noexcept;
/// It may return early.
void sleep_thread(duration length) noexcept;
/// Asks that the caller's timed sleeps end on time, rather than when it suits the system.
void request_precise_sleeps() noexcept;
/// Asks that the caller, which runs in short bursts, get a processor soon after it wakes.
void request_prompt_wakeups() noexcept;

/// Whether a thread is blocked on a lock, a condition variable or a future, or joins a thread that is. False for a
/// sleep or I/O, and if the system does not say.
[[nodiscard]] bool is_waiting_for_lock(thread_id thread) noexcept;

/// The processor time that a thread of this process has used; zero if it is gone.
[[nodiscard]] duration cpu_time(thread_id thread) noexcept;
/// As `cpu_time`, for the calling thread.
[[nodiscard]] duration get_own_cpu_time() noexcept;
/// Whether a thread sleeps in the kernel. One that is only waiting for a processor does not.
[[nodiscard]] bool is_blocked(thread_id thread) noexcept;
/// The `pc` and `sp` of a thread that sleeps in the kernel; `fp` is zero. Empty if it runs, or access is denied.
[[nodiscard]] std::optional<frame_registers> read_blocked_registers(thread_id thread) noexcept;

}  // namespace weft::detail::platform

#pragma GCC visibility pop
