#include "sched/waiter.hpp"

#include <algorithm>

#include "platform/process.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "sched/observe.hpp"
#include "sched/switch.hpp"

namespace weft::detail {
namespace {

// The states of a waiting thread's `signal_`.
constexpr std::uint32_t awake = 0;
constexpr std::uint32_t asleep = 1;
constexpr std::uint32_t counted_asleep = 2;  // The deadlock detector knows of it.
constexpr std::uint32_t woken = 3;

/// A wait that lasts this long is shown to the deadlock detector. Shorter ones touch nothing shared.
constexpr duration long_wait = std::chrono::milliseconds(20);

/// Spins for about what a sleep and a wake would cost, for as long as that has been paying on this thread.
bool spin_until_woken(const platform::futex& signal, time_point start, time_point deadline) noexcept {
  constexpr duration spin_length = std::chrono::microseconds(20);
  constexpr unsigned give_up_after = 4;
  constexpr unsigned try_again_every = 32;
  constinit thread_local unsigned failures = 0;
  static const bool has_other_cores = platform::available_cpus() > 1;

  if (has_other_cores && (failures < give_up_after || failures % try_again_every == 0)) {
    for (const time_point end = std::min(start + spin_length, deadline); real_now() < end; cpu_relax()) {
      if (signal.load(std::memory_order_acquire) == woken) {
        failures = 0;
        return true;
      }
    }
  }
  ++failures;
  return false;
}

}  // namespace

time_point timeout::fire(time_point /*now*/) noexcept {
  if (target_.claim(&target_)) {
    target_.wake();
  }
  return never;
}

bool waiter::park_until(wait_reason reason, time_point deadline) noexcept {
  if (blocks_thread_ && own_member() == nullptr) {
    block_thread(reason, deadline);
    race_acquire(this);
  } else if (deadline == never) {
    park(reason);
  } else {
    const timeout timer(*this, deadline);
    park(reason);
  }
  return winner() != this;
}

void waiter::wake_thread() noexcept {
  race_release_if_seen(this);
  const race_disable_scope hidden;
  if (bubbles_exist() && goroutine_ != nullptr) {
    tell_bubble_of_wake(*goroutine_);
  }
  const platform::futex* const address = &signal_;
  std::uint32_t before = awake;
  // The release pairs with the waiter's loads. Only this thread can change `counted_asleep`, and it takes the count
  // back first: once woken, the waiter may end or be counted again.
  race_point();
  while (!signal_.compare_exchange_strong(before, woken, std::memory_order_release, std::memory_order_relaxed)) {
    if (before == counted_asleep) {
      note_thread_woken();
    }
  }
  if (before != awake) {
    race_point();
    platform::futex_wake(address);
  }
}

bool waiter::sleep_until_woken(time_point deadline) noexcept {
  const time_point start = real_now();
  if (spin_until_woken(signal_, start, deadline)) {
    return true;
  }
  std::uint32_t state = awake;
  race_point();
  if (signal_.compare_exchange_strong(state, asleep, std::memory_order_acquire)) {
    state = asleep;
  }
  for (; state != woken; state = signal_.load(std::memory_order_acquire)) {
    const bool to_count = deadline == never && state == asleep;
    if (platform::futex_wait(signal_, state, to_count ? start + long_wait : deadline)) {
      continue;
    }
    if (!to_count) {
      return false;
    }
    ensure_started();
    // Marked first and counted second, so the count is never too high.
    if (signal_.compare_exchange_strong(state, counted_asleep, std::memory_order_relaxed)) {
      race_point();
      note_thread_waiting();
    }
  }
  return true;
}

[[gnu::noinline]] void waiter::block_thread(wait_reason reason, time_point deadline) noexcept {
  platform::refuse_forked_child();
  const exit_wait_scope during_exit(reason);
  const timed_wait timed(reason);
  const member_wait in_bubble(reason);
  const nonpreemptible_section scope;
  const bool needs_processor = scope.m != nullptr && !scope.m->in_blocking_call.load(std::memory_order_relaxed);
  if (scope.m != nullptr) {
    race_release(scope.m);
    scope.m->current->reason = reason;
    note_waiting(*scope.m->current, nullptr);
    if (needs_processor) {
      trace_park(*scope.m->current);
    }
    release_processor(*scope.m);
  }
  const unwind_context_scope here(scope.m, suspend_reason::wait, platform::caller_registers());
  if (!sleep_until_woken(deadline) && !claim(this)) {
    static_cast<void>(sleep_until_woken(never));  // The winner is on its way.
  }
  if (needs_processor) {
    scope.m->runs.increment();  // sysmon must not take the wait for part of a computation.
    regain_processor(*scope.m);
    begin_run(*scope.m, *scope.m->current);
  }
}

}  // namespace weft::detail
