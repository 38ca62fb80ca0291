// What a thread does between running out of work and going to sleep.
//
// Moving a goroutine to another core costs more than many goroutines take to run. So a spinning thread steals only what
// it has seen wait for `steal_delay`, or what was offered. While it keeps seeing work that the owners get to in time,
// it backs off instead of going idle: it still counts as spinning, so they do not pay to wake it again. A thread whose
// last goroutines each ran for longer than that delay expects the same of the next, and steals at once.
#include "sched/search.hpp"

#include <algorithm>

#include "platform/random.hpp"
#include "sched/dispatch.hpp"
#include "sched/locked_scheduler.hpp"

namespace weft::detail {
namespace {

constexpr duration steal_delay = std::chrono::microseconds(3);
constexpr duration min_eager_run_time = 2 * steal_delay;
constexpr duration max_spin_time = std::chrono::microseconds(50);
constexpr duration backoff_time = std::chrono::microseconds(100);

/// As in Go, at most half of the busy Ps spin; and no more than half of the CPUs, however many Ps there are.
bool start_spinning(machine& m) noexcept {
  if (!m.spinning) {
    if (2 * sched.get_spinning_count() >= std::min(sched.get_busy_processor_count(), sched.get_cpu_count())) {
      return false;
    }
    m.spinning = true;
    shared_state.spinning_count.fetch_add(1);
  }
  return true;
}

/// While this thread was spinning, nobody woke another. So it wakes one if there is more to find.
void stop_spinning(machine& m) noexcept {
  if (!std::exchange(m.spinning, false)) {
    return;
  }
  race_point();
  shared_state.spinning_count.fetch_sub(1);
  static_cast<void>(shared_state.offers.load());  // Orders the loads below after the work that was offered.
  if (!sched.needs_spinning_thread()) {
    return;
  }
  if (sched.has_global_work()) {
    wake_spinning_thread();
    return;
  }
  if (sched.has_stealable_work()) {
    request_stealing();
  }
  if (sched.needs_spinning_thread() && sched.get_awaited_events() != nullptr && !sched.has_netpoll_thread()) {
    locked_scheduler().ensure_netpoll_thread();
  }
}

class work_stealer {
 public:
  explicit work_stealer(processor& own) noexcept : own_(own) {}

  [[nodiscard]] bool has_seen_work() const noexcept { return victim_ != nullptr; }

  /// Steals half of a P's work, or else picks a P to watch until the next call.
  [[nodiscard]] goroutine* try_steal(bool is_eager) noexcept {
    if (victim_ != nullptr && static_cast<std::int32_t>(victim_->local_queue.popped() - watched_end_) < 0) {
      if (goroutine* const g = steal_local_queue()) {
        return g;
      }
    }
    const std::size_t first = random_below(static_cast<std::uint32_t>(sched.get_processors().size()));
    victim_ = sched.find_held_processor([](const processor& p) { return p.has_stealable_work(); }, first);
    if (victim_ == nullptr) {
      return nullptr;
    }
    if (!victim_->overflow.items.empty()) {
      goroutine_list taken;
      victim_->overflow.take_share(taken, processor::local_queue_type::half, 2);
      return adopt_batch(own_, taken);
    }
    watched_end_ = victim_->local_queue.pushed();
    return is_eager || victim_->local_queue.size() >= min_eager_length ? steal_local_queue() : nullptr;
  }

 private:
  static constexpr std::uint32_t min_eager_length = 64;

  goroutine* steal_local_queue() noexcept {
    std::array<goroutine*, processor::local_queue_type::half> stolen;
    const std::uint32_t count = victim_->local_queue.take_half(stolen);
    for (std::uint32_t index = 1; index < count; ++index) {
      __builtin_prefetch(stolen[index], 1);
      __builtin_prefetch(&stolen[index]->next, 1);
      static_cast<void>(own_.local_queue.push(*stolen[index]));
    }
    return count != 0 ? stolen[0] : nullptr;
  }

  processor& own_;
  processor* victim_ = nullptr;
  std::uint32_t watched_end_ = 0;
};

/// A goroutine of another priority goes to the global queue even if this thread has woken it.
goroutine* take_woken_work(processor& p) noexcept {
  goroutine* const local = take_local_work(p);
  return local != nullptr || !sched.has_global_work() ? local : take_queued_work(p);
}

/// Wakes onto `p` whatever is due, on any P.
goroutine* take_due_work(processor& p, time_point time) noexcept {
  const batch_delivery in_order(p);
  sched.for_each_processor_with_timers([time](processor& owner) {
    if (owner.timers.earliest() <= time) {
      owner.timers.run(time);
    }
  });
  if (event_source* const events = sched.get_awaited_events(); events != nullptr && !p.has_work()) {
    events->poll_all();
  }
  return take_woken_work(p);
}

/// Spins for `length`, or until an offer. Returns the time.
time_point spin_until_offer(const machine& m, time_point start, duration length) noexcept {
  time_point time = start;
  while (time - start < length && shared_state.offers.load(std::memory_order_relaxed) == m.offers_seen) {
    cpu_relax();
    time = real_now();
  }
  return time;
}

time_point back_off(const machine& m, time_point start) noexcept {
  race_point();
  shared_state.backoff_count.fetch_add(1);  // Pairs with `offer_work`.
  sysmon::note_idle_core();
  platform::futex_wait(shared_state.offers, m.offers_seen, std::min(start + backoff_time, sched.get_earliest_timer()));
  shared_state.backoff_count.fetch_sub(1);
  return real_now();
}

goroutine* spin(machine& m, processor& p) noexcept {
  work_stealer stealer(p);
  const time_point start = real_now();
  // With one CPU, whoever would bring work cannot run while this thread spins.
  const bool has_one_cpu = sched.get_cpu_count() == 1;
  const duration limit = m.work_comes_soon && !has_one_cpu ? max_spin_time : duration::zero();
  time_point last_seen_work = start - max_spin_time;
  time_point last_backoff = start;
  const auto run_count = static_cast<std::int64_t>(m.runs.read() - m.runs_before);
  const bool is_eager = run_count != 0 && start - m.busy_since > run_count * min_eager_run_time;
  for (time_point time = start; !sched.is_disabled(p) && !sched.has_waiting_threads();) {
    const std::uint32_t offers = shared_state.offers.load(std::memory_order_acquire);
    const bool was_offered = std::exchange(m.offers_seen, offers) != offers;
    goroutine* g = take_queued_work(p);
    if (g == nullptr) {
      g = take_due_work(p, time);
    }
    if (g == nullptr) {
      g = stealer.try_steal(was_offered || is_eager || has_one_cpu);
    }
    if (g != nullptr) {
      m.note_busy(time);
      return g;
    }
    if (stealer.has_seen_work()) {
      last_seen_work = time;
    }
    if (stealer.has_seen_work() && time - last_backoff > 4 * steal_delay && time - start > max_spin_time) {
      time = last_backoff = back_off(m, time);
    } else if (time - start < limit || time - last_seen_work < 4 * steal_delay) {
      time = spin_until_offer(m, time, is_eager ? steal_delay / 8 : steal_delay);
    } else {
      break;
    }
  }
  return nullptr;
}

goroutine* search(machine& m, processor& p) noexcept {
  if (goroutine* const g = pick_next(p)) {
    return g;
  }
  if (must_release_processor(p)) {
    return nullptr;
  }
  {
    const batch_delivery in_order(p);
    if (const time_point earliest = p.timers.earliest(); earliest != never && earliest <= real_now()) {
      p.timers.run(real_now());
    }
    if (event_source* const events = sched.get_awaited_events(); events != nullptr && !p.has_work()) {
      events->poll(p.id);
    }
  }
  if (goroutine* const g = take_woken_work(p)) {
    return g;
  }
  if (sched.has_waiting_threads()) {
    return nullptr;
  }
  p.turn.end_temporary_handoff();
  return start_spinning(m) ? spin(m, p) : take_due_work(p, real_now());
}

}  // namespace

goroutine* find_work(machine& m, processor& p) noexcept {
  goroutine* found = search(m, p);
  while (found != nullptr && try_defer(*found)) {
    p.request_checkpoint();
    found = search(m, p);
  }
  if (found != nullptr) {
    stop_spinning(m);
  }
  return found;
}

}  // namespace weft::detail
