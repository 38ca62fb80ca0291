#include "runtime/supervisor.hpp"

#include <algorithm>
#include <concepts>
#include <ranges>

#include "base/sanitizer.hpp"
#include "runtime/stop_signal.hpp"
#include "runtime/worker.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

/// The CPU time that a thread which was blocked may use without a P. Threads that mostly block seldom reach it.
constexpr duration unblocked_allowance = 1ms;

/// Walks the preempted threads' computations, under the scheduler's lock.
struct preempted_iterator {
  using value_type = computation;
  using difference_type = std::ptrdiff_t;

  const computation& operator*() const noexcept { return m->notes; }
  preempted_iterator& operator++() noexcept { return m = m->next, *this; }
  preempted_iterator operator++(int) noexcept { return {std::exchange(m, m->next)}; }
  bool operator==(const preempted_iterator&) const = default;

  machine* m = nullptr;
};

std::ranges::subrange<preempted_iterator> get_preempted(const locked_scheduler& locked) noexcept {
  return {preempted_iterator{locked.get_first_preempted_thread()}, preempted_iterator{}};
}

machine& get_machine(const computation& chosen) noexcept { return *static_cast<const run_notes&>(chosen).owner; }

bool is_scheduler_crowded() noexcept { return is_crowded(sched.get_preempted_count(), sched.get_processor_count()); }

bool has_thread_for_processor() noexcept { return sched.get_idle_thread_count() != 0 || sched.has_waiting_threads(); }

enum class revoke_condition : bool { always, if_thread_available };

/// Takes `p` from `m`, if `m` is still with the same goroutine, and has `use` dispose of it.
template <std::invocable<locked_scheduler&> Use>
bool revoke(processor& p, machine& m, revoke_condition condition, Use use) noexcept {
  if (!m.ownership.begin_revocation(p)) {
    return false;
  }
  locked_scheduler locked;
  if (m.runs.read() != m.notes.run ||
      (condition == revoke_condition::if_thread_available && !has_thread_for_processor())) {
    m.ownership.withdraw(p);
    return false;
  }
  if (!locked.complete_revocation(m, p)) {
    return false;
  }
  use(locked);
  return true;
}

/// Queues `m`, whose P has just been taken, for another.
void preempt(locked_scheduler& locked, machine& m, time_point time, queue_end end) noexcept {
  locked.set_state(m, machine_state::preempted, end);
  m.notes.preempted_at = time;
  m.notes.resumed_at = never;
}

/// A goroutine waits in `run_next` behind a waker that computes, while another P is free.
void expose_private_work(processor& p, machine& m) noexcept {
  const bool is_exposed = revoke(p, m, revoke_condition::always, [&](locked_scheduler& locked) {
    p.advisor.correct();
    locked.publish_private_work(p);
    locked.attach(m, p);
  });
  if (is_exposed) {
    offer_work();
  }
}

/// Lets every stopped thread run on without a P for a while: one of them holds a lock that the scheduler needs.
void release_stopped_threads() noexcept {
  locked_scheduler locked;
  for (machine* m = sched.get_first_machine(); m != nullptr; m = m->next_machine) {
    if (m->stopped.exchange(false, std::memory_order_relaxed)) {
      stop_after(*m, min_stop_delay);
      locked.wake(*m);
    }
  }
}

template <class T>
void store_if_changed(std::atomic<T>& hint, T value) noexcept {
  if (hint.load(std::memory_order_relaxed) != value) {
    hint.store(value, std::memory_order_relaxed);
  }
}

}  // namespace

duration supervisor::observe(machine& m) noexcept {
  if (const std::uint64_t run = m.runs.read(); run != m.notes.run || m.notes.owner == nullptr) {
    m.notes = {{.started_at = time_}, &m, run};
    has_progressed_ = true;
  }
  return time_ - m.notes.started_at;
}

void supervisor::observe_processors() noexcept {
  for (const held_processor& last : get_held_processors()) {
    if (last.p->get_holder() != last.holder) {
      observe(*last.holder);
    }
  }
  held_count_ = 0;
  processor* most_overflowed = nullptr;
  std::size_t max_overflow_size = 0;
  sched.for_each_held_processor([&](processor& p) {
    if (machine* const holder = p.get_holder()) {
      held_[held_count_++] = {&p, holder, observe(*holder)};
    }
    if (const std::size_t size = p.overflow.items.size(); size > max_overflow_size) {
      most_overflowed = &p;
      max_overflow_size = size;
    }
  });
  store_if_changed(shared_state.most_overflowed, most_overflowed);
}

// Busy Ps poll for their own events. Those of stuck and idle Ps fall to the netpoll thread, or else to sysmon.
void supervisor::poll_unattended_events(bool any_stuck) noexcept {
  event_source* const events = sched.get_awaited_events();
  if (events != nullptr && !sched.has_netpoll_thread() && !sched.is_frozen() &&
      (any_stuck || time_ - last_poll_ >= time_slice)) {
    last_poll_ = time_;
    events->poll_all();
  }
}

// A P that is moving will serve urgent work at its next checkpoint, so it gets one round to do that.
void supervisor::update_urgency(bool any_moving) noexcept {
  const global_run_queue& queue = sched.get_global_queue();
  std::optional<std::uint64_t> served_count;
  if (queue.has(queue_class::woken) || sched.has_returning_threads()) {
    served_count = queue.get_take_count(queue_class::woken) + sched.get_return_count();
  }
  const bool is_unserved = std::exchange(last_served_count_, served_count) == served_count;
  urgency_.reset();
  if (queue.has(queue_class::high)) {
    urgency_ = priority::high;
  } else if (served_count && (!any_moving || is_unserved)) {
    urgency_ = priority::normal;
  }
}

round_report supervisor::run_round(time_point time) noexcept {
  if (time - std::exchange(time_, time) > 1s) {
    has_progressed_ = true;  // sysmon slept, or the process was stopped, so nothing was seen to wait meanwhile.
  }
  observe_processors();
  const auto stuck_count = static_cast<std::size_t>(std::ranges::count_if(
      get_held_processors(), [](const held_processor& held) { return held.stuck_for != duration::zero(); }));
  store_if_changed(shared_state.has_stuck_processor,
                   stuck_count != 0 && sched.get_processor_count() > sched.get_cpu_count());
  poll_unattended_events(stuck_count != 0);
  shortage_.update_gate(time);
  update_urgency(stuck_count != held_count_);

  const bool is_global_work_waiting = sched.has_global_work() || sched.has_returning_threads();
  report_ = {.any_held = held_count_ != 0,
             .work_waits = is_global_work_waiting || sched.has_waiting_threads(),
             .private_work_waits = urgency_ == priority::high};
  for (const auto& [p, holder, stuck_for] : get_held_processors()) {
    const bool has_work = p->has_work();
    report_.work_waits = report_.work_waits || has_work;
    report_.private_work_waits = report_.private_work_waits || (has_work && p->has_private_work());
    if (is_global_work_waiting || has_work || !shared_state.gate.is_open()) {
      p->request_checkpoint();
    }
    if (stuck_for != duration::zero() && !holder->ownership.is_nonpreemptible()) {
      inspect(*p, *holder, stuck_for);
    }
  }
  if (report_.work_waits && sched.needs_spinning_thread() &&
      (sched.has_global_work() || (sched.has_cpu_for_stealing() && sched.has_stealable_work()))) {
    offer_work();
  }
  watch_progress();
  return report_;
}

void supervisor::inspect(processor& p, machine& m, duration stuck_for) noexcept {
  const bool is_disabled = sched.is_disabled(p);
  const bool work_waits = p.has_work() || sched.has_global_work() || sched.has_waiting_threads();
  if (!is_disabled && !work_waits && stuck_for < time_slice) {
    return;
  }
  if (platform::is_blocked(m.thread.load(std::memory_order_relaxed))) {
    retake_from_blocked(p, m, work_waits && !is_disabled);
  } else if (is_disabled) {
    revoke(p, m, revoke_condition::always, [&](locked_scheduler& locked) {
      stop_after(m, min_stop_delay);
      locked.hand_off(p);
    });
  } else {
    has_progressed_ = true;
    if (!sched.has_free_processor()) {
      inspect_computation(p, m, stuck_for, work_waits);
    } else if (p.has_private_work()) {
      expose_private_work(p, m);
    }
  }
}

void supervisor::inspect_computation(processor& p, machine& m, duration stuck_for, bool work_waits) noexcept {
  run_notes& notes = m.notes;
  const duration cpu_time = platform::cpu_time(m.thread.load(std::memory_order_relaxed));
  if (!notes.slice_start) {
    // It ran unobserved for `stuck_for`, but only a goroutine that has been stuck for a whole slice is charged that.
    notes.slice_start =
        cpu_time - std::min(stuck_for, stuck_for < time_slice ? urgent_delay : time_slice - urgent_delay);
  }
  notes.resumed_at = std::min(notes.resumed_at, time_);
  if (shared_state.has_priorities.load(std::memory_order_relaxed)) {
    const race_blind blind;
    const goroutine* const g = peek(m.current);
    notes.level = g != nullptr ? g->get_priority() : priority::normal;
  }
  if (work_waits &&
      notes.has_used_slice(cpu_time - *notes.slice_start, time_ - notes.resumed_at, is_scheduler_crowded())) {
    const run_notes previous = notes;
    notes.slice_start = cpu_time;
    notes.resumed_at = never;
    ++notes.finished_slice_count;
    if (!end_slice(p, m) && has_thread_for_processor()) {
      notes = previous;  // The thread was inside the runtime and kept its P, so the next round tries again.
    }
    urgency_.reset();
    return;
  }
  std::optional<priority> woken = urgency_;
  if (const goroutine* const next = p.run_next.load(std::memory_order_relaxed);
      next != nullptr && next->context.load(std::memory_order_relaxed) != nullptr) {
    woken = std::max(woken.value_or(priority::low), next->get_priority());
  }
  if (woken && get_policy(p).allows_handoff(notes, *woken, stuck_for, time_) && hand_off_temporarily(p, m, *woken)) {
    urgency_.reset();
  }
}

void supervisor::retake_from_blocked(processor& p, machine& m, bool work_waits) noexcept {
  const auto condition = work_waits ? revoke_condition::if_thread_available : revoke_condition::always;
  const bool is_revoked = revoke(p, m, condition, [&](locked_scheduler& locked) {
    stop_after(m, sched.is_frozen() ? min_stop_delay : unblocked_allowance);
    locked.hand_off(p);
  });
  m.notes.slice_start.reset();
  m.notes.resumed_at = never;
  m.notes.finished_slice_count = 0;
  if (work_waits) {
    report_.unblocked = report_.unblocked || is_revoked || get_starting_worker_count() != 0;
    if (is_revoked) {
      urgency_.reset();
    }
  }
}

bool supervisor::hand_off_temporarily(processor& p, machine& m, priority woken) noexcept {
  slice_policy& policy = get_policy(p);
  bool is_handed_off = false;
  revoke(p, m, revoke_condition::if_thread_available, [&](locked_scheduler& locked) {
    if (p.turn.is_temporary() && is_scheduler_crowded() && woken != priority::high) {
      policy.suspend_handoffs(time_);
      locked.attach(m, p);
      return;
    }
    is_handed_off = true;
    preempt(locked, m, time_, queue_end::front);
    stop_after(m, min_stop_delay);
    if (const computation* const overdue = policy.find_overdue_thread(get_preempted(locked), time_)) {
      // It goes on after this handoff, so that no woken goroutine waits for it.
      locked.set_state(get_machine(*overdue), machine_state::preempted, queue_end::front);
    }
    p.turn.begin_temporary_handoff(time_);
    p.request_checkpoint();
    locked.move_work_to_global_queue(p);
    const global_run_queue& queue = sched.get_global_queue();
    const bool has_woken_goroutine =
        queue.has(queue_class::high) || queue.has(queue_class::woken) || p.has_private_work();
    if (!has_woken_goroutine || !locked.grant_to_idle_thread(p)) {
      locked.grant_to_waiting_thread(p);
    }
  });
  shortage_.update_gate(time_);
  return is_handed_off;
}

bool supervisor::end_slice(processor& p, machine& m) noexcept {
  shortage_.update_gate(time_);
  const bool is_revoked = revoke(p, m, revoke_condition::if_thread_available, [&](locked_scheduler& locked) {
    const bool crowded = is_scheduler_crowded();
    preempt(locked, m, time_, m.notes.level == priority::high ? queue_end::front : queue_end::back);
    locked.publish_private_work(p);
    locked.move_work_to_global_queue(p);
    const bool can_run_queue = sched.has_global_work() && sched.get_idle_thread_count() != 0;
    const queued_demand demand{.has_goroutines = can_run_queue || sched.has_returning_threads(),
                               .has_high_goroutines = can_run_queue && sched.get_global_queue().has(queue_class::high),
                               .crowded = crowded};
    const computation* const next = get_policy(p).choose_next_turn(m.notes, get_preempted(locked), demand, time_);
    if (next != &m.notes) {
      stop_after(m, min_stop_delay);
    }
    p.turn.begin_turn(time_);
    p.request_checkpoint();
    if (next != nullptr) {
      if (crowded) {
        p.turn.allow_extension();
      }
      locked.grant_to_waiting_thread(get_machine(*next), p);
    } else if (!can_run_queue || !locked.grant_to_idle_thread(p)) {
      locked.grant_to_waiting_thread(p);
    }
  });
  shortage_.update_gate(time_);
  return is_revoked;
}

void supervisor::watch_progress() noexcept {
  constexpr duration max_stall = 50ms;
  shortage_.watch_waiting_goroutines(time_);
  if (std::exchange(has_progressed_, false) || !report_.work_waits || sched.is_frozen()) {
    last_progress_ = time_;
    return;
  }
  if (time_ - std::max(last_progress_, last_release_) >= max_stall) {
    last_release_ = time_;
    release_stopped_threads();
    request_idle_thread();
  }
  if (time_ - last_progress_ >= max_stall && is_short_of_threads()) {
    report_.work_waits = report_.private_work_waits = false;  // More frequent rounds will not help it.
    if (time_ - last_progress_ >= thread_shortage::max_wait) {
      thread_shortage::report_exhaustion();
    }
  }
}

}  // namespace weft::detail
