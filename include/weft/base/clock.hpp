#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ratio>
#include <type_traits>

#pragma GCC visibility push(default)

namespace weft {

using duration = std::chrono::nanoseconds;
using time_point = std::chrono::steady_clock::time_point;

namespace detail {

/// The clock by which the runtime paces itself, and which `synctest` does not replace.
[[nodiscard]] inline time_point real_now() noexcept { return std::chrono::steady_clock::now(); }

/// Hot paths read it, so it shares its cache lines with nothing.
struct alignas(128) runtime_observers {
  static constexpr std::uint32_t bubble_flag = 1;

  std::atomic<std::uint32_t> flags{0};  ///< The other bits are those of `observer`.
  std::atomic<time_point (*)() noexcept> read_bubble_clock{real_now};
};
extern constinit runtime_observers observer_state;

/// Relaxed: it is exact for a bubble's goroutines, which start after it is set and end before it is cleared.
[[nodiscard, gnu::always_inline]] inline bool bubbles_exist() noexcept {
  return __builtin_expect(observer_state.flags.load(std::memory_order_relaxed) & runtime_observers::bubble_flag, 0) !=
         0;
}

}  // namespace detail

/// The monotonic clock that every timer, deadline and sleep reads. In a `synctest` bubble it is the bubble's.
[[nodiscard]] inline time_point now() noexcept {
  if (detail::bubbles_exist()) [[unlikely]] {
    return detail::observer_state.read_bubble_clock.load(std::memory_order_relaxed)();
  }
  return detail::real_now();
}

/// A parameter that takes any `std::chrono::duration`. It rounds up to nanoseconds and saturates, so that
/// `hours::max()` means for ever and never wraps into the past.
class interval {
 public:
  template <class Rep, class Period>
  constexpr interval(std::chrono::duration<Rep, Period> given) noexcept : length_(saturate(given)) {}

  [[nodiscard]] constexpr duration length() const noexcept { return length_; }
  [[nodiscard]] constexpr bool positive() const noexcept { return length_ > duration::zero(); }

  /// `start` plus this interval, or `time_point::max()` if that overflows. `start` is a reading of the clock.
  [[nodiscard]] constexpr time_point after(time_point start) const noexcept {
    return length_ > time_point::max() - start ? time_point::max() : start + length_;
  }

  [[nodiscard]] time_point from_now() const noexcept { return after(now()); }

 private:
  template <class Rep, class Period>
  static constexpr duration saturate(std::chrono::duration<Rep, Period> given) noexcept {
    if constexpr (std::is_same_v<decltype(given), duration>) {
      return given;
    } else {
      constexpr double limit = 9.2e18;  // Just inside the range of 64-bit nanoseconds.
      const double estimate = std::chrono::duration<double, std::nano>(given).count();
      if (estimate > -limit && estimate < limit) {
        // A tick such as 1/60 s takes a multiplication and then a division, and an integer could overflow in between.
        using ratio = std::ratio_divide<Period, std::nano>;
        using count = std::conditional_t<ratio::num == 1 || ratio::den == 1, Rep, long double>;
        return std::chrono::ceil<duration>(std::chrono::duration<count, Period>(given));
      }
      return estimate > 0 ? duration::max() : duration::min();
    }
  }

  duration length_;
};

namespace detail {

/// The deadline of a wait that has none.
inline constexpr time_point never = time_point::max();

/// The furthest real deadline. A wait until then is still a timer, and so rules out a deadlock.
inline constexpr time_point latest = never - duration(1);

}  // namespace detail
}  // namespace weft

#pragma GCC visibility pop
