// The scheduler's hot paths: queueing a goroutine and picking the next. They touch no cache line that another P writes.
#pragma once

#include "sched/bubble.hpp"
#include "sched/notify.hpp"
#include "sched/scheduler.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Makes a parked goroutine runnable, from any thread. It may not have left its stack yet.
void ready(goroutine& g) noexcept;

/// Suspends the machine's goroutine until somebody calls `ready` for it, which may have happened already.
void park(machine& m) noexcept;

/// `ready(next)` and then `park(m)`. It switches directly, with no queue, unless the P has something else to do.
void switch_to(machine& m, goroutine& next) noexcept;

/// Queues the running goroutine behind the others, for a task that yields by releasing its stack.
void ready_last(goroutine& g) noexcept;

/// Arms a timer from any thread, and makes sure that it is fired. True if it was pending.
bool arm_real_timer(timer_entry& timer, time_point deadline) noexcept;

/// The same on the caller's clock, which in a bubble is not the real one.
inline bool arm_timer(timer_entry& timer, time_point deadline) noexcept {
  bubble_member* const member = own_member();
  return member != nullptr ? member->arm(timer, deadline) : arm_real_timer(timer, deadline);
}

void install_event_source(event_source& source) noexcept;

/// Makes sure that, if a P is idle, some thread waits for timers and events.
void attend_to_events() noexcept;

// All that follows is for use inside a non-preemptible section.

/// `kind` applies if `g` has normal priority. `p` is the caller's P, or null.
void enqueue_globally(processor* p, goroutine& g, queue_class kind) noexcept;

void enqueue_slow(processor& p, goroutine& g) noexcept;
void deliver_slow(machine& m, processor& p, goroutine& g) noexcept;

/// For work on a P. It wakes a thread to steal unless that would only take another thread's CPU; then sysmon watches.
void request_stealing() noexcept;

/// Queues `g` last on `p`, from where it can be stolen.
inline void enqueue(processor& p, goroutine& g) noexcept {
  if (g.get_priority() != priority::normal || !p.local_queue.push(g)) [[unlikely]] {
    enqueue_slow(p, g);
  }
  if (sched.needs_spinning_thread(std::memory_order_relaxed)) [[unlikely]] {
    request_stealing();
  }
}

/// Has `g` run next on `p`. It cannot be stolen from there, so this needs no locked instruction, and wakes nobody.
inline void enqueue_next(processor& p, goroutine& g) noexcept {
  goroutine* const displaced = p.run_next.load(std::memory_order_relaxed);
  p.run_next.store(&g, std::memory_order_relaxed);
  if (displaced != nullptr) {
    enqueue(p, *displaced);
  }
}

/// Queues a goroutine that this thread has just woken or started.
inline void deliver(machine& m, processor& p, goroutine& g) noexcept {
  if (p.mode == delivery::hand_off && g.get_priority() == priority::normal && p.advisor.is_routine()) [[likely]] {
    enqueue_next(p, g);
    sysmon::expect_work();
  } else {
    deliver_slow(m, p, g);
  }
}

/// While it lives, the goroutines that the thread wakes keep their order.
class batch_delivery : immovable {
 public:
  explicit batch_delivery(processor& p) noexcept : p_(p) { p_.mode = delivery::first_of_batch; }
  ~batch_delivery() { p_.mode = delivery::hand_off; }

 private:
  processor& p_;
};

/// Whether the holder should give `p` up rather than run another goroutine.
[[nodiscard]] bool must_release_processor(const processor& p) noexcept;

/// Moves `g` to the deferred queue if the admission gate turns it away.
[[nodiscard]] bool try_defer(goroutine& g) noexcept;

/// Moves `taken`, which must fit, to the empty local queue of `p`. Returns the first, or null.
[[nodiscard]] goroutine* adopt_batch(processor& p, goroutine_list& taken) noexcept;

/// For a P whose local queue is empty: a goroutine from its overflow queue or the global queue, or null.
[[nodiscard]] goroutine* take_queued_work(processor& p) noexcept;

/// The same, for a P that has only just run out of local work.
[[nodiscard]] goroutine* refill_local_queue(processor& p) noexcept;

[[nodiscard]] inline goroutine* take_local_work(processor& p) noexcept {
  if (goroutine* const next = p.run_next.load(std::memory_order_relaxed)) {
    p.run_next.store(nullptr, std::memory_order_relaxed);
    return next;
  }
  p.chain_start = p.tick;
  return p.local_queue.pop();
}

[[nodiscard, gnu::always_inline]] inline goroutine* take_next(processor& p) noexcept {
  goroutine* const next = take_local_work(p);
  return next != nullptr ? next : refill_local_queue(p);
}

/// `take_next`, after the periodic duties: timers, events, priorities, fairness and admission.
[[nodiscard]] goroutine* pick_at_checkpoint(processor& p) noexcept;

/// The goroutine to run now. Null if the thread must go to the scheduler: to look for work, or to give up the P.
[[nodiscard, gnu::always_inline]] inline goroutine* pick_next(processor& p) noexcept {
  if (++p.tick >= p.checkpoint_at.load(std::memory_order_relaxed)) [[unlikely]] {
    return pick_at_checkpoint(p);
  }
  return take_next(p);
}

}  // namespace weft::detail

#pragma GCC visibility pop
