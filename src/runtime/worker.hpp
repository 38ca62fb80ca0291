#pragma once

#include <cstdint>

namespace weft::detail {

enum class worker_start : std::uint8_t { started, at_limit, refused };

/// Starts a thread that runs goroutines, unless there are too many. It takes the C library's locks.
[[nodiscard]] worker_start start_worker() noexcept;

/// Starts one if too few are idle. False if one is needed and the system refused it.
bool ensure_idle_threads() noexcept;

/// The result of the last `ensure_idle_threads`.
[[nodiscard]] worker_start get_last_worker_start() noexcept;
[[nodiscard]] inline bool is_short_of_threads() noexcept { return get_last_worker_start() != worker_start::started; }

/// Workers that have been started and are not yet ready to be given a P.
[[nodiscard]] int get_starting_worker_count() noexcept;

/// Workers that are idle, are starting, or can still be started.
[[nodiscard]] int get_available_thread_count() noexcept;

[[nodiscard]] int get_max_threads() noexcept;
/// Returns the previous limit.
int exchange_max_threads(int max_threads) noexcept;

}  // namespace weft::detail
