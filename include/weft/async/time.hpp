#pragma once

#include "weft/async/task.hpp"
#include "weft/base/clock.hpp"
#include "weft/base/result.hpp"
#include "weft/context/context.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class [[nodiscard]] sleep_wait final : public suspension {
 public:
  /// `is_past` saves a second reading of the clock.
  sleep_wait(time_point deadline, bool is_past) noexcept : deadline_(deadline), is_past_(is_past) {}

  [[nodiscard]] bool ready() const noexcept { return is_past_; }

 private:
  bool poll_wait(wait_stage stage) override;
  void complete() override;

  time_point deadline_;
  bool is_past_;
  wait_room<14> room_;
};

class [[nodiscard]] yield_wait final : public suspension {
  bool poll_wait(wait_stage stage) override;
  void complete() override;
};

}  // namespace detail

// Each of these does what the ordinary function of its name does, when it is awaited.
namespace async {

inline auto sleep(interval length) noexcept { return detail::sleep_wait(length.from_now(), !length.positive()); }
inline auto sleep_until(time_point deadline) noexcept { return detail::sleep_wait(deadline, deadline <= now()); }

task<result<void>> sleep(context ctx, interval length);
task<result<void>> sleep_until(context ctx, time_point deadline);

inline auto yield() noexcept { return detail::yield_wait(); }

}  // namespace async
}  // namespace weft

#pragma GCC visibility pop
