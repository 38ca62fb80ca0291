#pragma once

#pragma GCC visibility push(default)

namespace weft {

/// The processors that the process could run on when weft started.
[[nodiscard]] int num_cpus() noexcept;

/// How many goroutines may compute at once.
[[nodiscard]] int max_procs() noexcept;

/// Sets that number, up to 1024, and returns the old one. Below 1 it only reads.
int set_max_procs(int procs) noexcept;

/// Returns to the default, which follows the process's affinity and its container's CPU quota.
void set_default_max_procs() noexcept;

/// Limits the threads that run goroutines, and returns the old limit, at first 10,000. Below 1 it only reads.
///
/// A goroutine that is blocked outside weft, preempted or under a `thread_lock` has a thread to itself. At the limit
/// other goroutines wait. If none could run for 10 seconds, that is the fatal error `thread exhaustion`.
int set_max_threads(int threads) noexcept;

}  // namespace weft

#pragma GCC visibility pop
