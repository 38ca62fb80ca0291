// What the scheduler's hot paths do for diagnostics: a plain store, and a test of `observers`.
//
// An inspector reads the stack of a goroutine that does not run, and keeps it from running meanwhile:
//   - It counts itself among the observers and fences the other threads. Then, for each goroutine, it takes the one
//     *pin* and looks for registers to unwind from: a saved context, or the *unwind context* of a thread that stays
//     with its goroutine.
//   - A thread withdraws that context before the stack changes, and then tests `observers`. If it sees an inspector, it
//     fences and waits while its goroutine is pinned.
// So either the inspector finds no context, or the thread finds the pin. A goroutine's name is withdrawn likewise.
#pragma once

#include <atomic>
#include <cstdint>

#include "events/observers.hpp"
#include "events/stack_table.hpp"
#include "events/trace_log.hpp"
#include "sched/machine.hpp"
#include "sched/notify.hpp"
#include "unwind/call_stack.hpp"

namespace weft::detail {

/// The goroutine that an inspector is reading.
inline constinit std::atomic<const goroutine*> pinned_goroutine{nullptr};

/// Holds the pin. The caller cannot be stopped meanwhile, since a non-preemptible thread may be waiting for it.
class goroutine_pin : immovable {
 public:
  goroutine_pin(const goroutine& g, bool crashing) noexcept {
    const goroutine* expected = nullptr;
    for (backoff pace; !crashing && !pinned_goroutine.compare_exchange_weak(expected, &g); expected = nullptr) {
      pace.wait();
    }
  }
  ~goroutine_pin() { pinned_goroutine.store(nullptr, std::memory_order_release); }

 private:
  const nonpreemptible_section scope_;
};

/// The block and the mutex profile. Their values are a count and a time.
struct contention_profile {
  /// Adds to the caller's stack.
  void record(std::int64_t count, duration delay) noexcept;

  std::atomic<std::int64_t> rate{0};
  std::atomic<time_point> enabled_at{};
  std::atomic<stack_table*> table{nullptr};  ///< Immortal once it is made, which is before the rate is set.
};
inline constinit contention_profile block_profile;
inline constinit contention_profile mutex_profile;

// The halves that are out of line.
[[gnu::cold]] void wait_for_inspector(const goroutine* g) noexcept;
void observe_run(machine& m, goroutine& g) noexcept;
void observe_delivery(trace_kind kind, const goroutine& g) noexcept;

/// Records an event if a trace is being made. It needs no non-preemptible section.
void trace(const trace_event& event, std::string_view text = {}) noexcept;

[[gnu::always_inline]] inline bool is_observed() noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return __builtin_expect(static_cast<long>(observers.any()), 0) != 0;
}

/// After withdrawing something of `g`'s that an inspector may be reading.
inline void let_inspector_finish(const goroutine* g) noexcept {
  if (is_observed()) {
    wait_for_inspector(g);
  }
}

/// In a non-preemptible section: `g`, whose context is withdrawn, has become the machine's goroutine.
[[gnu::always_inline]] inline void note_run(machine& m, goroutine& g) noexcept {
  if (is_observed() || g.stamp.read().is_timed()) [[unlikely]] {
    observe_run(m, g);
  }
}

/// In a non-preemptible section: `g`, which is new or was waiting, is about to be queued.
[[gnu::always_inline]] inline void note_runnable(goroutine& g, trace_kind kind) noexcept {
  g.stamp.write({});
  if (is_observed()) {
    observe_delivery(kind, g);
  }
}

/// In a non-preemptible section: `g` is about to wait. With no P, sysmon may have been asleep, and its clock with it.
[[gnu::always_inline]] inline void note_waiting(goroutine& g, const processor* p) noexcept {
  g.stamp.write(p != nullptr ? sysmon::shared.clock.read() : state_stamp::waiting_since(real_now()));
}

inline void trace_park(const goroutine& g) noexcept {
  trace({.goroutine = g.id, .argument = static_cast<std::uint64_t>(g.reason), .kind = trace_kind::park});
}

/// In a non-preemptible section: the task `g` leaves its stack, to wait or, with no reason, to yield.
[[gnu::always_inline]] inline void note_stack_release(goroutine& g, const processor* p) noexcept {
  if (g.reason != wait_reason::none) {
    note_waiting(g, p);
    if (is_observed()) {
      trace_park(g);
    }
  }
}

/// On a slow path that queues `g`, and that stands for `deliveries` in all: perhaps times its wait for a thread.
void sample_latency(const processor& p, goroutine& g, int deliveries) noexcept;

/// Counts the time from its making to its end in the block profile, if that is on and covers the reason.
class timed_wait : immovable {
 public:
  explicit timed_wait(wait_reason reason) noexcept;
  ~timed_wait();

 private:
  time_point start_ = never;
};

/// A task that holds no stack shows the `co_await` that each of its coroutines is in.
void list_awaits(const await_link& innermost, call_stack& frames) noexcept;

/// As `timed_wait`, for a task that is about to release its stack. The time ends when it next runs.
void time_task_wait(const await_link& innermost) noexcept;

/// Shows an inspector where the stack of a thread's goroutine stays still. `registers` are of a function that does not
/// return before `withdraw_unwind_context`. False, with nothing done, if one is published already.
[[gnu::always_inline]] inline bool publish_unwind_context(machine& m, suspend_reason reason,
                                                          const platform::frame_registers& registers) noexcept {
  if (m.unwind_context.reason.load(std::memory_order_relaxed) != suspend_reason::none) [[unlikely]] {
    return false;
  }
  m.unwind_context.reason.store(suspend_reason::updating,
                                std::memory_order_relaxed);  // A signal handler now leaves it alone.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  m.unwind_context.registers = registers;
  m.unwind_context.reason.store(reason, std::memory_order_release);
  return true;
}

[[gnu::always_inline]] inline void withdraw_unwind_context(machine& m) noexcept {
  m.unwind_context.reason.store(suspend_reason::none, std::memory_order_relaxed);
  let_inspector_finish(m.current);
}

/// The two as a scope. The machine may be null.
class unwind_context_scope : immovable {
 public:
  unwind_context_scope(machine* m, suspend_reason reason, const platform::frame_registers& registers) noexcept
      : m_(m != nullptr && publish_unwind_context(*m, reason, registers) ? m : nullptr) {}
  ~unwind_context_scope() {
    if (m_ != nullptr) {
      withdraw_unwind_context(*m_);
    }
  }

 private:
  machine* m_;
};

/// For a thread that must not go on because another is reporting a crash.
[[noreturn]] void halt_for_crash() noexcept;

}  // namespace weft::detail
