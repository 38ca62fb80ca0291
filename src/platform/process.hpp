// The contract for what concerns the whole process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

/// The processors that the process may run on.
[[nodiscard]] int available_cpus() noexcept;

/// How many processors' worth of time the process's container allows, if it sets a limit. `root` is put before
/// every path that is read.
[[nodiscard]] std::optional<double> cpu_quota(const std::string& root = "");

/// The memory limit of the process's container in bytes, if it sets one. `root` is as for `cpu_quota`.
[[nodiscard]] std::optional<std::int64_t> get_container_memory_limit(const std::string& root = "");

/// The threads in the process, whoever started them. Takes no lock.
[[nodiscard]] std::optional<int> count_threads() noexcept;

/// Keeps the module that holds weft mapped, whatever the program unloads.
void pin_module() noexcept;

/// From now on, notes in the child of a `fork` that it is one, and makes its thread a plain thread.
void watch_for_fork() noexcept;
[[nodiscard]] bool is_forked_child() noexcept;
/// A fatal error in such a child, which has none of the runtime's threads.
void refuse_forked_child() noexcept;

}  // namespace weft::detail::platform

#pragma GCC visibility pop
