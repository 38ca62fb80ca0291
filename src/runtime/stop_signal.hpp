// Stops a thread that computes without a P, with a signal from its own CPU-time timer. That arrives only on the way
// back to user code, so no system call fails with `EINTR`. The thread sleeps in the handler until it has a P again.
#pragma once

#include "sched/machine.hpp"

namespace weft::detail {

/// For `stop_after`: at the kernel's next tick.
inline constexpr duration min_stop_delay = std::chrono::microseconds(1);

/// Installs the stop signal's handler, unless `GODEBUG` says not to.
void prepare_preemption() noexcept;

[[nodiscard]] bool preemption_signals_allowed() noexcept;

/// Counts the signals that found their thread inside the runtime, where it cannot be stopped.
[[nodiscard]] unsigned get_postponed_stop_count() noexcept;

/// Under the scheduler's lock: has a thread that runs without a P stop once it has used `cpu_time`.
void stop_after(machine& m, duration cpu_time) noexcept;

}  // namespace weft::detail
