#include "weft/time/timer.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <new>

#include "base/head_and_tail.hpp"
#include "sched/dispatch.hpp"
#include "sched/spawn.hpp"

namespace weft {
namespace detail {
namespace {

// A timer follows the caller's clock if the two are in the same bubble, and otherwise the real one.

bool is_on_own_clock(bubble_id maker) noexcept { return !bubbles_exist() || maker == find_own_bubble(); }

bool arm_timer_for(bubble_id maker, timer_entry& alarm, time_point deadline) noexcept {
  return is_on_own_clock(maker) ? arm_timer(alarm, deadline) : arm_real_timer(alarm, deadline);
}

bool stop_timer(timer_control& control) noexcept {
  if (bubbles_exist()) {
    begin_operation(check_ownership(control.bubble, "stop of synctest timer from outside bubble"));
  }
  return control.stop();
}

bool reset_timer(timer_control& control, time_point when, duration period) noexcept {
  if (bubbles_exist()) {
    const bool own = check_ownership(control.bubble, "reset of synctest timer from outside bubble");
    when = own ? when : interval(when - now()).after(real_now());
    begin_operation(own);
  }
  return control.reset(when, period);
}

/// The channel of a timer or a ticker. Whoever looks at it fills it if the time has come, so it needs an alarm only
/// while a receiver waits. An abandoned one therefore costs nothing, and does not hide a deadlock.
///
/// The channel's lock comes before a timer queue's. Firing holds the latter, so it only tries the former.
class clock_channel final : public channel, timer_entry {
 public:
  clock_channel(time_point when, duration period) noexcept
      : channel(element_traits<time_point>::type, 1, &value_, channel_state::clocked),
        when_(std::min(when, latest)),
        period_(period) {
    const race_disable_scope hidden;
    note_timer_set();
  }

  /// Stops it if `when` is `never`.
  bool reschedule(time_point when, duration period) noexcept {
    const race_disable_scope hidden;
    const std::scoped_lock hold(lock_);
    const bool undelivered = when_ != never || state().count() != 0;
    when_ = when;
    period_ = period;
    note_timer_set();
    publish(0);
    receivers_changed();
    return undelivered;
  }

 private:
  ~clock_channel() override { disarm(); }

  void advance(time_point time) noexcept {
    when_ =
        period_ > duration::zero() ? std::min(interval(period_).after(time - (time - when_) % period_), latest) : never;
  }

  void consult_clock() noexcept override {
    if (when_ == never || state().count() != 0) {
      return;
    }
    if (const time_point time = is_on_own_clock(bubble_) ? now() : real_now();
        when_ <= time) {  // The caller takes the value before it unlocks.
      value_ = when_;
      advance(time);
      publish(1);
      receivers_changed();
    }
  }

  void receivers_changed() noexcept override {
    const time_point wanted = receivers_.empty() ? never : when_;
    if (std::exchange(armed_for_, wanted) == wanted) {
      return;
    }
    if (wanted == never) {
      disarm();
    } else {
      arm_timer_for(bubble_, *this, wanted);
    }
  }

  time_point fire(time_point time) noexcept override {
    if (!lock_.try_lock()) {
      return time;
    }
    // Assume that a receiver is won, since the lock is gone by the time that this is known.
    time_point due = when_;
    advance(time);
    const bool more_receivers = !receivers_.empty() && receivers_.front()->next != nullptr;
    const time_point again = armed_for_ = more_receivers ? when_ : never;
    if (give_to_receiver(&due)) {
      return again;
    }
    when_ = due;
    armed_for_ = never;
    lock_.unlock();
    return never;
  }

  // Under the channel's lock.
  time_point value_;
  time_point when_;
  duration period_;
  time_point armed_for_ = never;
};

receiver<time_point> make_clock(time_point when, duration period) {
  return chan_access::adopt<receiver<time_point>>(new clock_channel(when, period));
}

class channel_timer final : public timer_control {
 public:
  channel_timer(time_point when, duration period) : ticks_(make_clock(when, period)) {}

  [[nodiscard]] const receiver<time_point>& ticks() const noexcept override { return ticks_; }
  bool stop() noexcept override { return clock().reschedule(never, {}); }
  bool reset(time_point when, duration period) noexcept override {
    return clock().reschedule(std::min(when, latest), period);
  }

 private:
  ~channel_timer() override { stop(); }

  clock_channel& clock() noexcept { return static_cast<clock_channel&>(*chan_access::core(ticks_)); }

  receiver<time_point> ticks_;
};

/// While pending it holds a reference to itself, which passes to the goroutine that it starts.
class function_timer final : public timer_control, timer_entry {
 public:
  /// The function follows the timer, at the first address that suits it.
  [[nodiscard]] static function_timer* make(const function_recipe& recipe, const void* source) {
    head_and_tail<function_timer> memory(recipe.size, recipe.alignment);
    recipe.make(memory.tail, source);
    const auto offset = static_cast<char*>(memory.tail) - static_cast<char*>(memory.head.get());
    return ::new (memory.head.release()) function_timer(static_cast<std::uint32_t>(offset));
  }

  bool stop() noexcept override {
    const bool was_pending = disarm();
    if (was_pending) {
      release();
    }
    return was_pending;
  }

  bool reset(time_point when, duration /*period*/) noexcept override {
    race_release(this);
    return arm_timer_for(bubble, *this, when);
  }

 private:
  explicit function_timer(std::uint32_t offset) noexcept { function_offset_ = offset; }
  ~function_timer() override {
    disarm();  // Only to wait for `fire` to return.
    std::destroy_at(&function());
  }

  void unreferenced() noexcept override {
    this->~function_timer();
    ::operator delete(this);
  }

  [[nodiscard]] repeatable& function() noexcept {
    return *std::launder(reinterpret_cast<repeatable*>(reinterpret_cast<char*>(this) + function_offset_));
  }

  void became_pending() noexcept override { retain(); }

  time_point fire(time_point /*now*/) noexcept override {
    start_goroutine(
        [](closure_storage& s) {
          const ref self(started_with<function_timer>(s));
          race_acquire(self.get());
          self->function().call();
        },
        this);
    return never;
  }
};

const receiver<time_point>& no_ticks() noexcept {
  static const receiver<time_point> nil;
  return nil;
}

time_point due_after(interval delay) noexcept { return delay.positive() ? delay.from_now() : now(); }

duration checked_period(interval period, const char* complaint) {
  if (!period.positive()) {
    throw_panic(complaint);
  }
  return period.length();
}

}  // namespace

const receiver<time_point>& timer_control::ticks() const noexcept { return no_ticks(); }

const receiver<time_point>& timer_handle::channel() const& noexcept {
  return control_ ? control_->ticks() : no_ticks();
}

timer start_function_timer(interval delay, const function_recipe& recipe, const void* source) {
  timer started(function_timer::make(recipe, source));
  started.reset(delay);
  return started;
}

}  // namespace detail

timer::timer(interval delay) : timer_handle(new detail::channel_timer(detail::due_after(delay), {})) {}

bool timer::stop() const {
  if (!control_) {
    detail::throw_panic("time: Stop called on uninitialized Timer");
  }
  return detail::stop_timer(*control_);
}

bool timer::reset(interval delay) const {
  if (!control_) {
    detail::throw_panic("time: Reset called on uninitialized Timer");
  }
  // The timer is often cold. Fetch it while the clock is read.
  __builtin_prefetch(control_.get(), 1);
  __builtin_prefetch(reinterpret_cast<const char*>(control_.get()) + 64, 1);
  const time_point when = detail::due_after(delay);
  return detail::reset_timer(*control_, when, {});
}

ticker::ticker(interval period)
    : timer_handle(new detail::channel_timer(period.from_now(),
                                             detail::checked_period(period, "non-positive interval for NewTicker"))) {}

void ticker::stop() const noexcept {
  if (control_) {
    detail::stop_timer(*control_);
  }
}

void ticker::reset(interval period) const {
  const duration length = detail::checked_period(period, "non-positive interval for Ticker.Reset");
  if (!control_) {
    detail::throw_panic("time: Reset called on uninitialized Ticker");
  }
  detail::reset_timer(*control_, period.from_now(), length);
}

receiver<time_point> after(interval delay) { return detail::make_clock(detail::due_after(delay), {}); }

receiver<time_point> tick(interval period) {
  return period.positive() ? detail::make_clock(period.from_now(), period.length()) : nullptr;
}

}  // namespace weft
