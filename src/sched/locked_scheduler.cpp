#include "sched/locked_scheduler.hpp"

#include <algorithm>
#include <span>

#include "base/check.hpp"
#include "sched/notify.hpp"
#include "sched/observe.hpp"

namespace weft::detail {
namespace {

/// The netpoll thread wakes for timers at most this often, so that neighbours fire together.
constexpr duration timer_spacing = std::chrono::microseconds(40);

/// What Ps leave behind goes to one shard, so that it stays in order.
constexpr std::size_t leftover_shard = 0;

}  // namespace

locked_scheduler::~locked_scheduler() {
  state.lock_.unlock();
  for (machine* const m : std::span(to_wake_).first(to_wake_count_)) {
    m->wakeup.notify();
  }
  if (to_interrupt_ != nullptr) {
    to_interrupt_->interrupt();
  }
  if (needs_thread_) {
    request_idle_thread();
  }
  if (took_idle_processor_ || needs_thread_) {  // If no thread can be had, sysmon does its work or reports it.
    sysmon::end_idle_sleep();
  }
}

void locked_scheduler::add_processor(processor& p) noexcept {
  const auto index = static_cast<std::size_t>(p.id);
  state.table_.at(index) = &p;
  state.table_size_.store(index + 1, std::memory_order_release);
}

void locked_scheduler::raise_cpu_count(int count) noexcept {
  if (count > state.get_cpu_count()) {
    state.cpu_count_.store(count, std::memory_order_relaxed);
  }
}

void locked_scheduler::set_processor_count(int count) noexcept {
  if (state.processor_count_.exchange(count) != count) {
    update_processor_states();
  }
}

bool locked_scheduler::set_frozen(bool is_frozen) noexcept {
  const bool has_changed = state.is_frozen_.exchange(is_frozen) != is_frozen;
  if (has_changed) {
    update_processor_states();
  }
  return has_changed;
}

void locked_scheduler::update_processor_states() noexcept {
  // Downward, so that the lowest P ends up first in the idle list.
  for (processor* const p : state.get_processors() | std::views::reverse) {
    if (p->state_ == processor_state::held) {
      p->request_checkpoint();
    } else if (p->state_ == processor_state::idle && state.is_disabled(*p)) {
      state.idle_processors_.erase(*p);
      make_idle(*p);
    } else if (p->state_ == processor_state::disabled && !state.is_disabled(*p)) {
      hand_off(*p);
    }
  }
  ensure_netpoll_thread();
}

machine* locked_scheduler::take_unused_machine() noexcept { return state.unused_machines_.pop_front(); }

void locked_scheduler::add_machine(machine& m) noexcept {
  m.next_machine = state.get_first_machine();
  state.first_machine_.store(&m, std::memory_order_release);
}

void locked_scheduler::retire_machine(machine& m) noexcept {
  set_state(m, machine_state::unused);
  state.unused_machines_.push_front(m);
}

void locked_scheduler::wake(machine& m) noexcept {
  if (&m == this_machine()) {
    return;
  }
  if (m.state == machine_state::netpoll_thread && state.netpoll_source_ != nullptr) {
    to_interrupt_ = state.netpoll_source_;
  } else if (to_wake_count_ < to_wake_.size()) {
    to_wake_[to_wake_count_++] = &m;
  } else {
    m.wakeup.notify();
  }
}

counted_list<machine>* locked_scheduler::get_list(machine_state member_state) noexcept {
  switch (member_state) {
    case machine_state::returning:
      return &state.returning_;
    case machine_state::preempted:
      return &state.preempted_;
    case machine_state::idle:
      return &state.idle_threads_;
    default:
      return nullptr;
  }
}

void locked_scheduler::set_state(machine& m, machine_state next, queue_end end) noexcept {
  if (counted_list<machine>* const from = get_list(m.state)) {
    from->erase(m);
  } else if (m.state == machine_state::netpoll_thread) {
    state.netpoll_thread_.store(nullptr, std::memory_order_relaxed);
  }
  m.state = next;
  if (counted_list<machine>* const to = get_list(next)) {
    to->insert(m, next == machine_state::idle ? queue_end::front : end);  // The warmest idle thread is reused.
  } else if (next == machine_state::netpoll_thread) {
    state.netpoll_thread_.store(&m, std::memory_order_relaxed);
  }
}

machine* locked_scheduler::get_idle_thread() noexcept {
  machine* const idle = state.idle_threads_.front();
  return idle != nullptr ? idle : state.netpoll_thread_.load(std::memory_order_relaxed);
}

void locked_scheduler::attach(machine& m, processor& p) noexcept {
  check(m.ownership.is_empty() && p.get_holder() == nullptr);
  trace({.argument = static_cast<std::uint64_t>(m.thread.load(std::memory_order_relaxed)),
         .processor = p.id,
         .kind = trace_kind::grant});
  p.holder_.store(&m, std::memory_order_release);
  m.ownership.grant(p);
}

void locked_scheduler::clear_holder(processor& p) noexcept {
  p.holder_.store(nullptr, std::memory_order_relaxed);
  trace({.processor = p.id, .kind = trace_kind::release});
}

void locked_scheduler::grant(machine& m, processor& p) noexcept {
  if (p.state_ == processor_state::idle) {
    state.idle_processors_.erase(p);
  }
  if (std::exchange(p.state_, processor_state::held) != processor_state::held) {
    took_idle_processor_ = true;
    state.held_mask_.set(p.id, true);
    state.timer_mask_.set(p.id, true);
  }
  const bool was_idle = m.state == machine_state::idle || m.state == machine_state::netpoll_thread;
  if (m.state == machine_state::returning) {
    state.return_count_.increment();
  }
  p.last_served_a_thread_ = !was_idle;
  const time_point time = real_now();
  p.turn.note_new_holder(time);
  if (const state_stamp stamp = state_stamp::waiting_since(time); sysmon::shared.clock.read() != stamp) {
    sysmon::shared.clock.write(stamp);
  }
  p.advisor.drop_sample();
  state.grant_count_.increment();
  attach(m, p);  // First, since the wake may be at once, and a thread that finds no P sleeps again.
  wake(m);
  set_state(m, machine_state::running);
  needs_thread_ = needs_thread_ || (was_idle && state.get_idle_thread_count() < state.get_target_idle_thread_count());
}

bool locked_scheduler::grant_idle_processor(machine& m) noexcept {
  processor* const p = state.idle_processors_.front();
  if (p != nullptr) {
    grant(m, *p);
  }
  return p != nullptr;
}

bool locked_scheduler::grant_to_idle_thread(processor& p) noexcept {
  machine* const m = get_idle_thread();
  if (m != nullptr) {
    grant(*m, p);
  } else {
    needs_thread_ = true;
  }
  return m != nullptr;
}

void locked_scheduler::grant_to_waiting_thread(machine& m, processor& p) noexcept {
  if (m.state == machine_state::preempted) {
    p.turn.begin_turn(real_now());
  }
  p.turn.end_temporary_handoff();
  p.request_checkpoint();  // The thread may make just one choice before the next temporary handoff.
  publish_private_work(p);
  grant(m, p);
}

bool locked_scheduler::grant_to_waiting_thread(processor& p) noexcept {
  machine* m = state.returning_.front();
  if (!state.preempted_.empty() && (m == nullptr || p.turn.is_preempted_thread_due(real_now()))) {
    m = state.preempted_.front();
  }
  if (m != nullptr) {
    grant_to_waiting_thread(*m, p);
  }
  return m != nullptr;
}

void locked_scheduler::wake_counted_thread() noexcept {
  machine* const m = get_idle_thread();
  if (m != nullptr && !state.idle_processors_.empty()) {
    m->spinning = true;
    grant_idle_processor(*m);
  } else {
    shared_state.spinning_count.fetch_sub(1);
    needs_thread_ = needs_thread_ || !state.idle_processors_.empty();
  }
}

void locked_scheduler::detach(machine& m, processor& p) noexcept {
  m.ownership.clear();
  clear_holder(p);
  if (std::exchange(m.spinning, false)) {
    shared_state.spinning_count.fetch_sub(1);
  }
}

bool locked_scheduler::complete_revocation(machine& m, processor& p) noexcept {
  const bool is_revoked = m.ownership.complete_revocation(p);
  if (is_revoked) {
    clear_holder(p);
  }
  return is_revoked;
}

void locked_scheduler::hand_off(processor& p) noexcept {
  if (!state.is_disabled(p)) {
    const bool has_work = p.has_work() || state.has_global_work();
    const bool threads_first =
        !p.last_served_a_thread_ &&
        (state.has_returning_threads() || (!state.preempted_.empty() && p.turn.is_preempted_thread_due(real_now())));
    if ((has_work && !threads_first && grant_to_idle_thread(p)) || grant_to_waiting_thread(p)) {
      return;
    }
  }
  make_idle(p);
  if (state.has_global_work() && state.needs_spinning_thread()) {
    shared_state.spinning_count.fetch_add(1);
    wake_counted_thread();
  }
  ensure_netpoll_thread();
}

void locked_scheduler::publish_private_work(processor& p) noexcept {
  if (goroutine* const next = p.run_next.load(std::memory_order_relaxed)) {
    p.run_next.store(nullptr, std::memory_order_relaxed);
    if (next->get_priority() != priority::normal) {
      goroutine_list single;
      single.push_back(*next);
      shared_state.global_queue.add(get_queue_class(*next, queue_class::normal), leftover_shard, single);
    } else if (!p.local_queue.push(*next)) {
      p.yielded.push_back(*next);
    }
  }
  p.overflow.append(p.yielded);
}

void locked_scheduler::move_work_to_global_queue(processor& p) noexcept {
  goroutine_list woken;
  goroutine_list oldest;  // These came from the front of an older queue, and would lose their position at its back.
  goroutine_list newest;
  while (goroutine* const g = p.local_queue.pop()) {
    const bool was_refilled = p.refill_end - p.local_queue.popped() < processor::local_queue_type::half;
    (g->has_started() ? woken : was_refilled ? oldest : newest).push_back(*g);
  }
  goroutine_list overflowed;
  p.overflow.take_all(overflowed);
  overflowed.take_all_from(newest);
  overflowed.take_all_from(p.yielded);
  shared_state.global_queue.add(queue_class::woken, leftover_shard, woken);
  shared_state.global_queue.add(queue_class::normal, leftover_shard, oldest, queue_end::front);
  shared_state.global_queue.add(queue_class::normal, leftover_shard, overflowed);
}

void locked_scheduler::make_idle(processor& p) noexcept {
  if (p.has_work()) {
    publish_private_work(p);
    move_work_to_global_queue(p);
  }
  p.turn.end_temporary_handoff();
  state.held_mask_.set(p.id, false);
  state.timer_mask_.set(p.id, p.timers.earliest() != never);
  p.state_ = state.is_disabled(p) ? processor_state::disabled : processor_state::idle;
  if (p.state_ == processor_state::idle) {
    state.idle_processors_.insert(p, queue_end::front);
  }
}

sleep_plan locked_scheduler::plan_sleep(machine& m, bool has_pending_events) noexcept {
  if (m.state != machine_state::idle) {
    set_state(m, machine_state::idle);
  }
  if (state.idle_processors_.empty()) {
    return {};
  }
  const bool can_poll = !state.has_netpoll_thread() && !state.is_source_in_use_.load(std::memory_order_acquire);
  const time_point earliest = can_poll ? state.get_earliest_timer() : never;
  const bool is_timer_due = earliest != never && earliest <= real_now();
  if (is_timer_due || has_pending_events || (state.has_global_work() && state.needs_spinning_thread())) {
    state.timers_last_served_ = is_timer_due ? real_now() : state.timers_last_served_;
    m.spinning = true;
    shared_state.spinning_count.fetch_add(1);
    grant_idle_processor(m);
    return {};
  }
  if (!can_poll) {
    ensure_netpoll_thread();
    return {};
  }
  event_source* const source = state.get_awaited_events();
  if (earliest == never && source == nullptr) {
    return {};
  }
  set_state(m, machine_state::netpoll_thread);
  state.netpoll_deadline_ = earliest;
  state.netpoll_source_ = source;
  state.is_source_in_use_.store(source != nullptr, std::memory_order_relaxed);
  return {.deadline = std::max(earliest, state.timers_last_served_ + timer_spacing), .source = source};
}

void locked_scheduler::leave_event_source() noexcept {
  race_point();
  state.is_source_in_use_.store(false, std::memory_order_release);  // Pairs with the next `plan_sleep`.
}

void locked_scheduler::ensure_netpoll_thread() noexcept {
  if (state.idle_processors_.empty()) {
    return;
  }
  const time_point earliest = state.get_earliest_timer();
  const bool is_awaited = state.get_awaited_events() != nullptr;
  if (machine* const polling = state.netpoll_thread_.load(std::memory_order_relaxed)) {
    if (earliest < state.netpoll_deadline_ ||
        (is_awaited && (state.netpoll_source_ == nullptr || state.netpoll_source_->is_dozing()))) {
      state.netpoll_deadline_ = std::min(earliest, state.netpoll_deadline_);
      wake(*polling);
    }
  } else if (earliest != never || is_awaited) {
    if (machine* const idle = state.idle_threads_.front()) {
      wake(*idle);  // It will see that it is needed.
    } else {
      needs_thread_ = true;
    }
  }
}

void locked_scheduler::watch_timers(const timer_queue& timers) noexcept {
  const std::span<processor* const> processors = state.get_processors();
  const auto owner = std::ranges::find(processors, &timers, [](const processor* p) { return &p->timers; });
  if (owner != processors.end()) {  // Or else they are a bubble's.
    state.timer_mask_.set(static_cast<int>(owner - processors.begin()), true);
  }
  ensure_netpoll_thread();
}

void wake_spinning_thread() noexcept {
  // Of all the threads that see the need at once, only one takes the lock.
  if (int none = 0; shared_state.spinning_count.compare_exchange_strong(none, 1)) {
    locked_scheduler().wake_counted_thread();
  }
}

void offer_work() noexcept {
  // This orders the caller's work before the loads, and pairs with a spinning thread that stops or backs off.
  shared_state.offers.fetch_add(1);
  race_point();
  if (shared_state.backoff_count.load() != 0) {
    platform::futex_wake(&shared_state.offers);
  } else if (sched.needs_spinning_thread()) {
    wake_spinning_thread();
  }
}

void release_processor(machine& m) noexcept {
  m.runs.increment();  // For sysmon, the goroutine's computation has ended.
  locked_scheduler locked;
  if (processor* const p = m.ownership.held()) {
    locked.detach(m, *p);
    locked.hand_off(*p);
  } else {
    locked.set_state(m, machine_state::running);  // It may have been queued for one.
  }
}

[[gnu::noinline]] void regain_processor(machine& m) noexcept {
  {
    locked_scheduler locked;
    if (m.ownership.held() != nullptr || locked.grant_idle_processor(m)) {
      return;
    }
    if (m.state == machine_state::running) {
      const bool is_high = m.current != nullptr && m.current->get_priority() == priority::high;
      locked.set_state(m, machine_state::returning, is_high ? queue_end::front : queue_end::back);
    }
    m.stopped.store(true, std::memory_order_relaxed);
  }
  sched.get_random_processor().request_checkpoint();
  offer_work();
  sysmon::expect_work();
  const unwind_context_scope here(&m, suspend_reason::no_processor, platform::caller_registers());
  while (m.ownership.held() == nullptr && m.stopped.load(std::memory_order_relaxed)) {
    m.wakeup.wait();
  }
  m.stopped.store(false, std::memory_order_relaxed);
}

}  // namespace weft::detail
