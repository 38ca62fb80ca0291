#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <concepts>
#include <ctime>
#include <span>
#include <string_view>

#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"

namespace weft::detail::platform {

/// Puts `errno` back when the scope ends: it belongs to the goroutine that the runtime is working for.
class errno_guard : immovable {
 public:
  errno_guard() noexcept = default;
  ~errno_guard() { location_ = saved_; }

 private:
  int& location_ = errno;
  int saved_ = location_;
};

/// A system call that is no cancellation point, passes no interposed function, and keeps `errno`. It returns the
/// result, or the error number negated.
template <class... Args>
  requires(std::is_scalar_v<Args> && ...)
long system_call(long number, Args... args) noexcept {
  const errno_guard saved_errno;
  const long result = ::syscall(number, args...);
  return result == -1 ? -errno : result;
}

[[nodiscard]] inline timespec to_timespec(duration length) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(length);
  return {seconds.count(), (length - seconds).count()};
}

/// The kernel's number for a thread's clock. pthread_getcpuclockid gives the same, but not for a thread that may end.
[[nodiscard]] inline clockid_t cpu_clock_of(pid_t thread) noexcept {
  return static_cast<clockid_t>((~static_cast<unsigned>(thread) << 3U) | 6U);
}

/// The start of a file in /proc, without allocating. Empty if it cannot be read.
[[nodiscard]] std::string_view read_start_of(const char* path, std::span<char> buffer) noexcept;

}  // namespace weft::detail::platform
