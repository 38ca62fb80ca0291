#include "runtime/sysmon.hpp"

#include <algorithm>

#include "runtime/deadlock.hpp"
#include "runtime/exit.hpp"
#include "runtime/supervisor.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"

namespace weft::detail::sysmon {
namespace {

using namespace std::chrono_literals;

// Go's back-off: after taking a P from a blocked thread, the shortest pause for 50 rounds, then doubling.
constexpr duration min_interval = 20us;
constexpr duration max_interval = 10ms;
constexpr int rounds_before_backoff = 50;

/// How long every P must be idle before sysmon sleeps for good.
constexpr duration idle_before_sleep = 10ms;

class monitor {
 public:
  [[noreturn]] void run() noexcept {
    for (;;) {
      const time_point time = real_now();
      const bool expected = shared.work_expected.exchange(false);
      shared.clock.write(state_stamp::waiting_since(time));
      serve_neglected_events(time);
      const round_report report = supervisor_.run_round(time);
      watch_exit(time);
      adapt_interval(report, expected);
      if (const std::uint64_t count = sched.get_grant_count();
          std::exchange(grant_count_, count) != count || report.any_held) {
        last_busy_ = time;
      }
      if (time - last_tasks_ > 1s) {
        last_tasks_ = time;
        request_periodic_tasks();
      }
      if (time - last_busy_ < idle_before_sleep || !sleep_while_idle()) {
        sleep_until_next_round(real_now());
      }
    }
  }

 private:
  /// Fires what no P has got to. The goroutines that this wakes are urgent work for the round that follows.
  static void serve_neglected_events(time_point time) noexcept {
    if (sched.is_frozen()) {
      return;
    }
    sched.for_each_processor_with_timers([time](processor& p) {
      const bool is_watched = sched.has_netpoll_thread() && p.get_holder() == nullptr;
      if (p.timers.earliest() <= time - (is_watched ? urgent_delay : timer_grace_period)) {
        p.timers.run(time);
      }
    });
  }

  void adapt_interval(const round_report& report, bool expected) noexcept {
    if (report.unblocked) {
      interval_ = min_interval;
      rounds_at_interval_ = rounds_before_backoff;
    } else if (rounds_at_interval_ > 1) {
      --rounds_at_interval_;
    } else {
      interval_ = std::min(2 * interval_, max_interval);
    }
    const bool unattended = sched.get_awaited_events() != nullptr && !sched.has_netpoll_thread();
    if (report.private_work_waits) {
      shared.work_expected.store(true);
    }
    if (expected || report.private_work_waits || is_exiting()) {
      limit_interval(get_short_interval(), 2);
    } else if (report.work_waits || (unattended && report.any_held)) {
      limit_interval(urgent_delay, 2);
    }
  }

  /// A pause that is shorter already goes on growing. Otherwise a busy program would keep its shortest for ever.
  void limit_interval(duration max_allowed, int rounds) noexcept {
    if (interval_ >= max_allowed) {
      interval_ = max_allowed;
      rounds_at_interval_ = rounds;
    }
  }

  void sleep_until_next_round(time_point time) noexcept {
    // The netpoll thread, if there is one, will probably see to the next timer.
    const duration grace = sched.has_netpoll_thread() ? urgent_delay : timer_grace_period;
    const time_point timer = std::min(sched.get_earliest_timer(), time + max_interval) + grace;
    time_point until = std::min(time + interval_, std::max(timer, time + idle_core_interval));
    race_point();
    shared.next_round.store(until);  // Pairs with `request_early_round`: one of the two sees the other's store.
    if (shared.work_expected.load()) {
      until = std::min(until, time + get_short_interval());
    }
    if (shared.wakeup.wait(until)) {
      limit_interval(urgent_delay, 4);
    }
  }

  /// Sleeps until a P is taken, waking only to look for a deadlock. False if there is reason to stay awake.
  bool sleep_while_idle() noexcept {
    {
      const locked_scheduler locked;
      const bool unattended =
          !sched.has_netpoll_thread() && (sched.get_earliest_timer() != never || sched.get_awaited_events() != nullptr);
      if (!sched.is_idle() || unattended || is_exiting()) {
        return false;
      }
      shared.next_round.store(never);
    }
    request_periodic_tasks();
    // A plain thread that could have woken somebody may end at any time, and does not say so.
    for (duration recheck = 10ms; !shared.wakeup.wait(check_for_deadlock() ? real_now() + recheck : never);) {
      recheck = std::min<duration>(2 * recheck, 2s);
    }
    shared.next_round.store(real_now());
    interval_ = idle_core_interval;
    return true;
  }

  supervisor supervisor_;
  duration interval_ = idle_core_interval;
  int rounds_at_interval_ = 0;
  std::uint64_t grant_count_ = 0;
  time_point last_busy_ = real_now();
  time_point last_tasks_ = real_now();
};

}  // namespace

void main() {
  const race_disable_scope hidden;
  mark_this_thread();
  platform::request_precise_sleeps();
  platform::request_prompt_wakeups();
  monitor().run();
}

}  // namespace weft::detail::sysmon
