// Guesses whether a goroutine that wakes another will soon wait itself.
//
// If it will, the woken one should run next on the same thread: waking a second thread costs more than the wait.
// If it goes on computing, as a stage of a pipeline does, the woken one should go to an idle P at once. The advisor
// times a sample of hand-offs, from the wake to the waker's next wait. It remembers results by the waker's code, so
// they carry over to the next short-lived goroutine of the same kind.
#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/base/clock.hpp"
#include "weft/sched/detail/spawn.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Belongs to a P.
class handoff_advisor {
 public:
  /// Counts a hand-off. True if it is neither to be timed nor possibly to be shared.
  [[nodiscard]] bool is_routine() noexcept { return --until_sample_ > 0 && computing_ == 0; }

  [[nodiscard]] bool keeps_computing(closure_runner waker) const noexcept { return (computing_ & bit_of(waker)) != 0; }
  [[nodiscard]] bool wants_sample() const noexcept { return until_sample_ <= 0; }
  /// The hand-offs that a sample stands for.
  [[nodiscard]] int period() const noexcept { return period_; }
  [[nodiscard]] bool is_sampling() const noexcept { return sampled_ != 0; }

  /// `locks` is the thread's count of locks taken.
  void begin_sample(closure_runner waker, time_point time, std::uint16_t locks) noexcept {
    if (is_sampling() && time - sample_start_ > worth_a_thread) {
      end_sample(time, locks);  // The waker has not waited since.
    }
    if (!is_sampling()) {
      sampled_ = bit_of(waker);
      sample_start_ = time;
      sample_locks_ = locks;
    } else {
      lengthen_period();  // Hand-offs come so fast that reading the clock would count.
    }
    until_sample_ = period_;
  }

  void end_sample(time_point time, std::uint16_t locks) noexcept {
    // A waker that spends its time on channel operations would only fight the other thread for their cache lines.
    const duration busy = time - sample_start_;
    const bool computed =
        busy > worth_a_thread && busy > work_per_lock * static_cast<std::uint16_t>(locks - sample_locks_);
    const bool news = computed || (computing_ & sampled_) != 0;
    computing_ = computed ? computing_ | sampled_ : computing_ & ~sampled_;
    lengthen_period();
    period_ = news ? min_period : period_;
    until_sample_ = std::min(until_sample_, period_);
    sampled_ = 0;
  }

  /// The thread that began the sample no longer has this P.
  void drop_sample() noexcept { sampled_ = 0; }

  /// A goroutine was found waiting behind a waker that computes, so the results are out of date.
  void correct() noexcept {
    until_sample_ = 0;
    period_ = min_period;
  }

 private:
  static constexpr duration worth_a_thread = std::chrono::microseconds(5);
  static constexpr duration work_per_lock{120};
  // Odd, so that two goroutines that take turns are both sampled.
  static constexpr int min_period = 5;
  static constexpr int max_period = 251;

  [[nodiscard]] static std::uint64_t bit_of(closure_runner waker) noexcept {
    return std::uint64_t{1} << (reinterpret_cast<std::uintptr_t>(waker) * 0x9e3779b97f4a7c15U >> 58U);
  }

  void lengthen_period() noexcept { period_ = std::min(2 * period_ + 1, max_period); }

  int until_sample_ = 1;
  int period_ = min_period;
  std::uint64_t computing_ = 0;  ///< One bit for each hash of a waker's code.
  std::uint64_t sampled_ = 0;
  time_point sample_start_;
  std::uint16_t sample_locks_ = 0;
};

}  // namespace weft::detail

#pragma GCC visibility pop
