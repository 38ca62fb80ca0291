// Moves a thread from one goroutine to another, with all that C++ keeps per thread but that belongs to the goroutine:
// the exceptions in flight and `errno`. (The floating-point mode is part of the context itself.)
//
// Everything here runs inside a non-preemptible section, which the goroutine that is switched to leaves.
#pragma once

#include "platform/context.hpp"
#include "sched/machine.hpp"
#include "sched/observe.hpp"
#include "sched/sanitizers.hpp"
#include "stack/guards.hpp"

namespace weft::detail {

/// Whether AddressSanitizer or ThreadSanitizer must be told of each switch. Constant once the runtime has started.
inline constinit bool sanitizer_follows_switches = false;

/// The first frame of every goroutine stack. The argument is the machine.
[[noreturn]] void goroutine_main(void* thread) noexcept;

[[noreturn]] void fail_for_lack_of_stack() noexcept;

/// Where to go: a suspended context, or else the top of the stack of the machine's current goroutine, which had none.
using resume_point = void*;

/// Makes `g`, whose context is withdrawn, the goroutine that `m` runs.
[[gnu::always_inline]] inline void begin_run(machine& m, goroutine& g) noexcept {
  m.current = &g;
  m.runs.increment();
  note_run(m, g);
}

/// Makes `next` the machine's goroutine, and says where it goes on. False, with nothing done, if it is still on its
/// way off another thread.
[[nodiscard, gnu::always_inline]] inline bool prepare_resume(machine& m, processor& p, goroutine& next,
                                                             resume_point& target) noexcept {
  target = next.context.load(std::memory_order_acquire);  // Pairs with the store in the switch.
  if (target != nullptr && !is_stackless(target)) [[likely]] {
    next.context.store(nullptr, std::memory_order_relaxed);
  } else if (target == nullptr && next.has_started()) {
    return false;
  } else {
    target = nullptr;
    next.context.store(nullptr, std::memory_order_relaxed);
    next.running_on = p.stacks.take(next.stack_kind);
    if (next.running_on == nullptr) [[unlikely]] {
      fail_for_lack_of_stack();
    }
  }
  enter_stack(*next.running_on);
  begin_run(m, next);
  return true;
}

[[nodiscard]] inline resume_point head_for_scheduler(machine& m) noexcept {
  m.current = nullptr;
  return m.scheduler_context.load(std::memory_order_relaxed);
}

[[gnu::always_inline]] inline machine* jump(machine& m, platform::context_slot& save, resume_point target) noexcept {
  return static_cast<machine*>(
      target != nullptr ? platform::weft_switch_context(&save, target, &m)
                        : platform::weft_start_context(&save, m.current->running_on->top(), &m, goroutine_main));
}

/// Returns when the caller is resumed, with the machine that it then runs on.
[[gnu::always_inline]] inline machine& switch_context(machine& m, platform::context_slot& save,
                                                      resume_point target) noexcept {
  // Member by member: one wide load cannot be forwarded from the two stores of the previous switch.
  void* const caught = m.exceptions->caught;
  const unsigned int uncaught = m.exceptions->uncaught;
  const int error_number = *m.error_number;
  machine& resumed_on =
      sanitizer_follows_switches ? *sanitized_jump(m, save, target, goroutine_main) : *jump(m, save, target);
  resumed_on.exceptions->caught = caught;
  resumed_on.exceptions->uncaught = uncaught;
  *resumed_on.error_number = error_number;
  return resumed_on;
}

/// Suspends the running goroutine in favour of `next`, or of the scheduler if that is null, and leaves the
/// non-preemptible section when it is resumed.
[[gnu::always_inline]] inline void suspend(machine& m, processor* p, goroutine* next) noexcept {
  goroutine& self = *m.current;
  if (next != nullptr && next == &self) [[unlikely]] {
    begin_run(m, self);
    m.ownership.leave();
    return;
  }
  resume_point target = nullptr;
  if (next == nullptr || !prepare_resume(m, *p, *next, target)) [[unlikely]] {
    // Waiting here for `next` could deadlock: its thread may be waiting for this goroutine in just the same way.
    m.unready = next;
    target = head_for_scheduler(m);
  }
  race_point();
  leave_stack(*self.running_on);
  switch_context(m, self.context, target).ownership.leave();
}

}  // namespace weft::detail
