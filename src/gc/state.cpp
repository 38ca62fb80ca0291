#include "gc/state.hpp"

#include <algorithm>

#include "sched/scheduler.hpp"

namespace weft::detail::managed {

constinit shared_state shared;
constinit span_heap heap;
constinit mark_work work;
constinit pacer pace;
constinit debug_options debug;

int parallelism() noexcept { return std::min(sched.get_processor_count(), sched.get_cpu_count()); }

int count_idle_processors() noexcept { return parallelism() - sched.get_busy_processor_count(); }

}  // namespace weft::detail::managed
