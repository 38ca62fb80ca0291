#pragma once

#include "sched/machine.hpp"

namespace weft::detail {

/// On the scheduler's stack: the next goroutine for the holder of `p`, from wherever there is one. Null once there is
/// none or the P must be released; the thread may then still count as spinning.
[[nodiscard]] goroutine* find_work(machine& m, processor& p) noexcept;

}  // namespace weft::detail
