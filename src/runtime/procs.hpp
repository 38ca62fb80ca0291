#pragma once

#include <optional>

namespace weft::detail {

/// Go's default number of Ps, for a process that may run on `cpus` processors under this quota.
[[nodiscard]] int default_procs(int cpus, std::optional<double> quota) noexcept;

/// Makes the first Ps, as `GOMAXPROCS` says.
void choose_procs() noexcept;

/// Follows changes of affinity and quota, unless the program has chosen a number.
void refresh_default_procs() noexcept;

}  // namespace weft::detail
