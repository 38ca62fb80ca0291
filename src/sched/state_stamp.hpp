#pragma once

#include <atomic>
#include <cstdint>

#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// For diagnostics: whether a goroutine that is not running waits or could run, and since when. By default it could
/// run, since nobody knows when. The time wraps, and so has a grain that suits its use.
class state_stamp {
 public:
  constexpr state_stamp() noexcept = default;

  /// To about 30 ms, for over a year.
  [[nodiscard]] static state_stamp waiting_since(time_point time) noexcept { return {waiting, time}; }
  /// To 64 ns, for a minute.
  [[nodiscard]] static state_stamp runnable_since(time_point time) noexcept { return {timed, time}; }

  [[nodiscard]] bool is_waiting() const noexcept { return (word_ & waiting) != 0; }
  [[nodiscard]] bool is_timed() const noexcept { return (word_ & timed) != 0; }

  [[nodiscard]] duration age(time_point time) const noexcept {
    const std::uint32_t kind = word_ & (waiting | timed);
    const std::uint32_t ticks = (state_stamp(kind, time).word_ - word_) >> 2U;
    constexpr std::uint32_t just_ahead = (std::uint32_t{1} << 30U) - 1024;  // `time` was read before the stamp.
    return duration(ticks < just_ahead ? std::int64_t{ticks} << grain_of(kind) : 0);
  }

  bool operator==(const state_stamp&) const = default;

 private:
  static constexpr std::uint32_t timed = 1;
  static constexpr std::uint32_t waiting = 2;

  static constexpr unsigned grain_of(std::uint32_t kind) noexcept { return kind == timed ? 6 : 25; }

  state_stamp(std::uint32_t kind, time_point time) noexcept
      : word_(static_cast<std::uint32_t>(time.time_since_epoch().count() >> grain_of(kind)) << 2U | kind) {}

  std::uint32_t word_ = 0;
};

/// Relaxed. A waker may overtake the goroutine that is about to wait, which then looks as if it waited until it runs.
class shared_stamp {
 public:
  [[nodiscard]] state_stamp read() const noexcept { return value_.load(std::memory_order_relaxed); }
  void write(state_stamp stamp) noexcept { value_.store(stamp, std::memory_order_relaxed); }

 private:
  std::atomic<state_stamp> value_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
