#pragma once

#include <concepts>

#include "sched/scheduler.hpp"
#include "weft/sched/procs.hpp"

namespace weft::detail {

/// Whether the holder of a lock may be running on another core.
[[nodiscard]] inline bool holder_may_be_running() noexcept {
  if (this_machine() == nullptr) {
    return num_cpus() > 1;
  }
  const int busy = sched.get_busy_processor_count() - sched.get_spinning_count();
  return sched.get_cpu_count() > 1 && busy > 1;
}

/// Whether the caller's P could run something else instead.
[[nodiscard]] inline bool has_other_work() noexcept {
  const nonpreemptible_section scope;
  return scope.p != nullptr && scope.p->has_work();
}

/// Spins for about as long as a short critical section takes, asking `done` so many times. Returns its last answer.
template <std::predicate Done>
bool spin_briefly(int looks, Done done) noexcept {
  constexpr int pauses = 120;
  for (int look = holder_may_be_running() ? 0 : looks; look < looks; ++look) {
    for (int i = 0; i < pauses / looks; ++i) {
      cpu_relax();
    }
    if (done()) {
      return true;
    }
  }
  return false;
}

}  // namespace weft::detail
