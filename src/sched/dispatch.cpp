// A P picks from `run_next`, then from its local queue, and only then from the other queues. So that those do not
// starve, it passes a *checkpoint* once in `fairness_period` ticks, and sooner if anybody has requested one.
#include "sched/dispatch.hpp"

#include <algorithm>

#include "platform/process.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/switch.hpp"
#include "weft/sched/detail/shard.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

constexpr global_run_queue& global_queue = shared_state.global_queue;
constexpr std::size_t max_batch_size = processor::local_queue_type::half;

/// Moves up to `max_count` goroutines of one class to `taken`, and leaves a share for each other P.
void take_global_share(processor& p, queue_class kind, goroutine_list& taken, std::size_t max_count) noexcept {
  global_queue.take_share(kind, p.checkpoints.shard_cursors[std::to_underlying(kind)], taken, max_count,
                          static_cast<std::size_t>(sched.get_processor_count()));
}

/// Whether goroutines of normal priority wait behind the local queue.
bool has_older_work(const processor& p) noexcept {
  return !p.overflow.items.empty() || !p.yielded.empty() || global_queue.has(queue_class::normal);
}

/// Takes from the global queue and the overflow queue in turn.
void take_older_work(processor& p, goroutine_list& taken, std::size_t max_count) noexcept {
  p.overflow.append(p.yielded);
  if (p.overflow.items.empty() || !std::exchange(p.checkpoints.prefers_overflow, false)) {
    take_global_share(p, queue_class::normal, taken, max_count);
  }
  if (taken.empty()) {
    p.overflow.take_share(taken, max_count, 1);
  } else {
    p.checkpoints.prefers_overflow = true;
  }
}

/// Has the first of `taken` run next, however much local work there is. The others go to the local queue.
void promote(processor& p, goroutine_list& taken) noexcept {
  if (goroutine* const first = taken.pop_front()) {
    while (goroutine* const g = taken.pop_front()) {
      enqueue(p, *g);
    }
    enqueue_next(p, *first);
  }
}

void promote_global_work(processor& p, queue_class kind, std::size_t max_count) noexcept {
  goroutine_list taken;
  take_global_share(p, kind, taken, max_count);
  promote(p, taken);
}

/// Events go to the local queue, and so overtake older work, which is served in bulk only once that is empty. A busy
/// server would never get there. So while there is older work, the more a poll has queued, the later the next one.
void poll_while_busy(processor& p, event_source& events, time_point time) noexcept {
  constexpr duration delay_per_goroutine = 40us;  // For a full local queue that makes Go's 10 ms.
  const auto queued_count = p.local_queue.size();
  events.poll(p.id);
  const bool overtakes = p.local_queue.size() != queued_count && has_older_work(p);
  p.checkpoints.polled_at = overtakes ? time + p.local_queue.size() * delay_per_goroutine : time;
}

void serve_clock(processor& p, event_source* events) noexcept {
  constexpr duration clock_interval = 20us;
  constexpr duration poll_interval = 250us;
  const time_point time = real_now();
  // The longer goroutines run between waits, the fewer of them pass before the next reading.
  const auto elapsed = static_cast<std::uint64_t>((time - std::exchange(p.checkpoints.clock_time, time)).count());
  const std::uint64_t tick_count = p.tick - std::exchange(p.checkpoints.clock_tick, p.tick);
  if (const std::uint64_t budget = tick_count * clock_interval.count(); budget < elapsed * fairness_period) {
    p.checkpoint_at.store(std::min(p.tick + budget / elapsed, p.checkpoint_at.load(std::memory_order_relaxed)),
                          std::memory_order_relaxed);
  }
  const batch_delivery in_order(p);
  if (p.timers.earliest() <= time) {
    p.timers.run(time);
  }
  if (events != nullptr && time - p.checkpoints.polled_at > poll_interval) {
    poll_while_busy(p, *events, time);
  }
}

/// Whether the P has picked only from `run_next` for `max_chain_time`.
bool has_chain_expired(processor& p) noexcept {
  checkpoint_state& state = p.checkpoints;
  if (std::exchange(state.observed_chain_start, p.chain_start) != p.chain_start) {
    state.chain_time = state.clock_time;
  }
  return state.clock_time - state.chain_time > max_chain_time;
}

/// True if a goroutine of high priority runs next. A chain of them gives way to the other levels when it expires.
bool promote_high_priority(processor& p, bool is_chain_expired) noexcept {
  const goroutine* const next = p.run_next.load(std::memory_order_relaxed);
  const bool is_next_high = next != nullptr && next->get_priority() == priority::high;
  if (!is_next_high && !global_queue.has(queue_class::high)) {
    return false;
  }
  p.request_checkpoint();
  if (is_chain_expired) {
    return false;
  }
  if (!is_next_high) {
    promote_global_work(p, queue_class::high, 1);
  }
  return true;
}

/// True if it is the turn of a queue that the local work would otherwise starve.
bool promote_older_work(processor& p) noexcept {
  constexpr duration max_low_interval = 10 * time_slice;
  checkpoint_state& state = p.checkpoints;
  if (p.turn.is_temporary()) {
    return false;
  }
  if (global_queue.has(queue_class::low) &&
      state.low_rotation.try_claim_turn(p.tick / 2, state.clock_time, max_low_interval)) {
    promote_global_work(p, queue_class::low, 1);
    return true;
  }
  if (has_older_work(p) && state.normal_rotation.try_claim_turn(p.tick, state.clock_time, max_chain_time)) {
    goroutine_list taken;
    take_older_work(p, taken, 1);
    promote(p, taken);
    return true;
  }
  return false;
}

void run_checkpoint(processor& p) noexcept {
  constexpr std::uint64_t min_chain_length = 8;  // A shorter chain is not worth reading the clock for.
  // While threads wait for a P, every tick is a checkpoint.
  p.checkpoint_at.store(sched.has_returning_threads() ? 0 : p.tick + fairness_period, std::memory_order_relaxed);

  p.stacks.discard_if_expired();

  event_source* const events = sched.get_awaited_events();
  const bool has_other_queues = sched.has_global_work() || has_older_work(p);
  const bool is_long_chain = p.tick - p.chain_start > min_chain_length && (has_other_queues || !p.local_queue.empty());
  if (p.timers.earliest() != never || events != nullptr || is_long_chain || has_other_queues) {
    serve_clock(p, events);
  }
  if (sched.get_preempted_count() == 0) {  // The thread that handed off may have parked, or got another P.
    p.turn.end_temporary_handoff();
  }
  const bool is_chain_expired = is_long_chain && has_chain_expired(p);
  if (promote_high_priority(p, is_chain_expired)) {
    return;
  }
  if (has_other_queues && promote_older_work(p)) {
    if (global_queue.has(queue_class::woken) || is_long_chain) {
      p.request_checkpoint();  // What follows would displace it, so that comes a tick later.
    }
    return;
  }
  if (global_queue.has(queue_class::woken)) {
    promote_global_work(p, queue_class::woken, max_batch_size);
  }
  // This comes last, since timers and events that are due at every checkpoint make a chain too.
  if (is_chain_expired && p.run_next.load(std::memory_order_relaxed) != nullptr) {
    enqueue(p, *p.run_next.exchange(nullptr, std::memory_order_relaxed));
  }
}

/// Go puts a goroutine that yields on the global queue. The local queue is as fair while no older work waits.
void requeue(processor& p, goroutine& g) noexcept {
  if (!has_older_work(p) || g.get_priority() != priority::normal) [[likely]] {
    enqueue(p, g);
  } else {
    p.yielded.push_back(g);
  }
}

[[gnu::always_inline]] inline void park_now(machine& m) noexcept {
  processor* const p = m.ownership.enter();
  note_waiting(*m.current, p);
  suspend(m, p, p != nullptr ? pick_next(*p) : nullptr);
}

[[gnu::noinline]] void park_observed(machine& m) noexcept {
  const timed_wait timed(m.current->reason);
  const member_wait in_bubble(m.current->reason);
  trace_park(*m.current);
  park_now(m);
}

void yield_locked_thread(machine& m, const processor* p) noexcept {
  if (p == nullptr || p->has_work() || sched.has_global_work() || sched.has_waiting_threads() ||
      sched.is_disabled(*p)) {
    release_processor(m);
    regain_processor(m);
  }
  m.runs.increment();
  m.ownership.leave();
}

}  // namespace

void enqueue_globally(processor* p, goroutine& g, queue_class kind) noexcept {
  platform::refuse_forked_child();
  sample_latency(*sched.get_processors().front(), g, 1);
  const queue_class chosen = get_queue_class(g, kind);
  goroutine_list single;
  single.push_back(g);
  const bool was_empty = global_queue.add(chosen, shard_hint(), single);
  if (was_empty) {
    offer_work();
  }
  if (chosen == queue_class::high && p != nullptr) {
    p->request_checkpoint();
  }
  if (sched.has_free_processor()) {
    return;
  }
  if (chosen == queue_class::high && p == nullptr && was_empty) {
    sched.for_each_held_processor([](processor& held) { held.request_checkpoint(); });
    sysmon::shared.wakeup.notify();
  }
  sysmon::expect_work();
}

void enqueue_slow(processor& p, goroutine& g) noexcept {
  if (g.get_priority() != priority::normal) {
    enqueue_globally(&p, g, queue_class::normal);
    return;
  }
  std::array<goroutine*, processor::local_queue_type::half> oldest;
  goroutine_list moved;
  for (goroutine* const older : std::span(oldest).first(p.local_queue.take_half(oldest))) {
    moved.push_back(*older);
  }
  moved.push_back(g);
  p.overflow.append(moved);
}

void request_stealing() noexcept {
  if (sched.has_cpu_for_stealing()) {
    wake_spinning_thread();
  } else {
    sysmon::expect_work();
  }
}

void deliver_slow(machine& m, processor& p, goroutine& g) noexcept {
  if (g.get_priority() != priority::normal &&
      (p.mode != delivery::hand_off || m.current->get_priority() != g.get_priority())) {
    enqueue_globally(&p, g, queue_class::normal);
    return;
  }
  if (p.mode != delivery::hand_off) {
    sample_latency(p, g, 1);
    if (std::exchange(p.mode, delivery::rest_of_batch) == delivery::first_of_batch) {
      enqueue_next(p, g);
    } else {
      enqueue(p, g);
    }
    return;
  }
  const closure_runner waker = m.current->run;
  if (p.advisor.wants_sample()) {
    sample_latency(p, g, p.advisor.period());
  }
  // With other work in the local queue, there is enough to steal.
  if (p.advisor.keeps_computing(waker) && g.get_priority() == priority::normal && !p.has_work() &&
      sched.get_processor_count() > 1 && !sched.has_waiting_threads()) {
    static_cast<void>(p.local_queue.push(g));
    if (sched.has_free_processor()) {
      offer_work();
    }
  } else {
    enqueue_next(p, g);
  }
  sysmon::expect_work();
  if (p.advisor.wants_sample()) {
    p.advisor.begin_sample(waker, real_now(), this_thread_state().locks_taken);
    p.request_checkpoint();
  }
}

bool must_release_processor(const processor& p) noexcept {
  return sched.is_disabled(p) ||
         (sched.has_waiting_threads() && p.turn.has_ended(real_now(), sched.has_returning_threads()));
}

bool try_defer(goroutine& g) noexcept {
  if (!shared_state.gate.defers(g.run, g.has_started())) [[likely]] {
    return false;
  }
  goroutine_list single;
  single.push_back(g);
  shared_state.deferred.append(single);
  return true;
}

goroutine* pick_at_checkpoint(processor& p) noexcept {
  if (p.advisor.is_sampling()) {
    p.advisor.end_sample(real_now(), this_thread_state().locks_taken);
  }
  if (must_release_processor(p)) {
    p.request_checkpoint();
    return nullptr;
  }
  run_checkpoint(p);
  goroutine* next = take_next(p);
  if (!shared_state.gate.is_open()) [[unlikely]] {
    p.request_checkpoint();
    while (next != nullptr && try_defer(*next)) {
      next = take_next(p);
    }
  }
  return next;
}

goroutine* adopt_batch(processor& p, goroutine_list& taken) noexcept {
  constexpr std::size_t prefetched_bytes = 6 * 64;
  goroutine* const first = taken.pop_front();
  while (goroutine* const g = taken.pop_front()) {
    // These goroutines are cold. Fetching their innermost frames now lets the cache misses overlap.
    const auto* const frames = static_cast<char*>(g->context.load(std::memory_order_relaxed));
    for (std::size_t offset = 0; frames != nullptr && offset < prefetched_bytes; offset += 64) {
      __builtin_prefetch(frames + offset, 1);
    }
    static_cast<void>(p.local_queue.push(*g));
  }
  p.refill_end = p.local_queue.pushed();
  return first;
}

goroutine* take_queued_work(processor& p) noexcept {
  processor* const overflowed = shared_state.most_overflowed.load(std::memory_order_relaxed);
  if (!sched.has_global_work() && p.yielded.empty() && p.overflow.items.empty() && overflowed == nullptr) {
    return nullptr;
  }
  goroutine_list taken;
  take_global_share(p, queue_class::high, taken, 1);
  if (taken.empty()) {
    take_global_share(p, queue_class::woken, taken, max_batch_size);
  }
  if (!p.turn.is_temporary()) {
    if (taken.empty()) {
      take_older_work(p, taken, max_batch_size);
    }
    // A P whose only goroutine yields in a loop never goes stealing.
    if (taken.empty() && overflowed != nullptr) {
      overflowed->overflow.take_share(taken, max_batch_size, 2);
    }
    if (taken.empty()) {
      take_global_share(p, queue_class::low, taken, 1);
    }
  }
  goroutine* const first = adopt_batch(p, taken);
  if (global_queue.has(queue_class::high)) {
    p.request_checkpoint();
  }
  if ((p.has_stealable_work() || sched.has_global_work()) && sched.needs_spinning_thread()) {
    wake_spinning_thread();
  }
  return first;
}

// When a plain thread starts goroutines as fast as this P ends them, taking each as it comes costs both sides several
// cache misses. So the P lets a batch build up first.
goroutine* refill_local_queue(processor& p) noexcept {
  constexpr std::size_t min_batch_size = 32;
  constexpr duration batching_delay = 3us;
  if (global_queue.has(queue_class::normal) && !global_queue.has(queue_class::woken) && !p.has_work() &&
      sched.get_cpu_count() > 1 && global_queue.get_size() < min_batch_size) {
    const std::uint32_t offers = shared_state.offers.load(std::memory_order_relaxed);
    if (std::exchange(p.checkpoints.offers_at_refill, offers) != offers) {
      for (const time_point end = real_now() + batching_delay; real_now() < end;) {
        cpu_relax();
      }
    }
  }
  return take_queued_work(p);
}

void ready(goroutine& g) noexcept {
  race_release_if_seen(&g);
  const nonpreemptible_section scope;
  note_runnable(g, trace_kind::wake);
  if (scope.p != nullptr) [[likely]] {
    deliver(*scope.m, *scope.p, g);
  } else {
    enqueue_globally(nullptr, g, queue_class::woken);
  }
}

void ready_last(goroutine& g) noexcept {
  const nonpreemptible_section scope;
  g.reason = wait_reason::none;
  g.stamp.write({});
  if (scope.p != nullptr && !sched.has_waiting_threads()) [[likely]] {
    requeue(*scope.p, g);
  } else {
    enqueue_globally(scope.p, g, queue_class::normal);
  }
}

void park(machine& m) noexcept {
  if (is_observed()) {
    park_observed(m);
  } else {
    park_now(m);
  }
}

void switch_to(machine& m, goroutine& next) noexcept {
  if (!race_detector && !is_observed()) [[likely]] {
    processor* const p = m.ownership.enter();
    if (p != nullptr && p->run_next.load(std::memory_order_relaxed) == nullptr &&
        ++p->tick < p->checkpoint_at.load(std::memory_order_relaxed)) [[likely]] {
      note_waiting(*m.current, p);
      next.stamp.write({});
      suspend(m, p, &next);
      return;
    }
    m.ownership.leave();
  }
  ready(next);
  park(m);
}

bool arm_real_timer(timer_entry& timer, time_point deadline) noexcept {
  if (this_machine() == nullptr) {
    ensure_started();
  }
  const nonpreemptible_section scope;
  timer_queue& preferred = (scope.p != nullptr ? *scope.p : sched.get_random_processor()).timers;
  const auto [was_pending, advanced] = timer.arm(preferred, deadline);
  if (advanced != nullptr) {
    // The holder of a P fires its timers, and tells the netpoll thread of them when it gives the P up.
    if (scope.p == nullptr || advanced != &preferred) {
      locked_scheduler().watch_timers(*advanced);
    }
    sysmon::expect_timer(deadline);
  }
  return was_pending;
}

void install_event_source(event_source& source) noexcept {
  ensure_started();
  shared_state.events.store(&source, std::memory_order_release);
}

void attend_to_events() noexcept {
  platform::refuse_forked_child();
  const nonpreemptible_section scope;
  locked_scheduler().ensure_netpoll_thread();
}

}  // namespace weft::detail

void weft::yield() noexcept {
  using namespace detail;
  machine* const m = this_machine();
  if (m == nullptr) [[unlikely]] {
    platform::yield_thread();
    return;
  }
  if (bubbles_exist() && try_yield_schedule_token(yield_reason::yield)) {
    return;
  }
  processor* const p = m->ownership.enter();
  goroutine& self = *m->current;
  self.stamp.write({});
  if (m->thread_lock_count != 0) [[unlikely]] {
    yield_locked_thread(*m, p);
    return;
  }
  if (p == nullptr) [[unlikely]] {
    enqueue_globally(p, self, queue_class::normal);
    suspend(*m, p, nullptr);
    return;
  }
  goroutine* const next = pick_next(*p);
  if (next == nullptr && !sched.has_waiting_threads() && !sched.is_disabled(*p)) {
    suspend(*m, p, &self);
  } else if (next == nullptr && !p->has_work()) {
    enqueue_globally(p, self, queue_class::normal);  // The P goes to a waiting thread.
    p->turn.expire();
    p->request_checkpoint();
    suspend(*m, p, nullptr);
  } else {
    requeue(*p, self);
    suspend(*m, p, next);
  }
}
