#include "runtime/maintenance.hpp"

#include <algorithm>

#include "runtime/exit.hpp"
#include "runtime/procs.hpp"
#include "runtime/stack_trim.hpp"
#include "runtime/worker.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "traceback/scheduler_trace.hpp"

namespace weft::detail {
namespace {

void flush_unused_processors() noexcept {
  for (processor* const p : sched.get_processors()) {
    stack_cache stacks;
    descriptor_cache descriptors;
    if (const locked_scheduler locked; p->get_state() != processor_state::held) {
      stacks = std::exchange(p->stacks, {});
      descriptors = std::exchange(p->descriptors, {});
    }
    stacks.flush();
    descriptors.flush();
  }
}

/// True if there will be more to do.
bool run_periodic_tasks() noexcept {
  refresh_default_procs();
  flush_unused_processors();
  bool more = age_free_stacks();
  for (const std::atomic<periodic_task>& slot : maintenance.tasks) {
    const periodic_task added = slot.load();
    more = (added != nullptr && added()) || more;
  }
  while (discard_surplus_stacks()) {
    ensure_idle_threads();
  }
  auto start_needed_thread = [] { ensure_idle_threads(); };
  more = trim_parked_stacks(callback(start_needed_thread)) || more;
  return trim_descriptors() || more;
}

}  // namespace

void maintenance_main() {
  const race_disable_scope hidden;
  using namespace std::chrono_literals;
  scheduler_trace trace;
  for (time_point tasks_due_at = never;;) {
    probe_exit_watch();
    const time_point retry_at = ensure_idle_threads() ? never : real_now() + 100ms;
    if (real_now() >= tasks_due_at) {
      maintenance.tasks_requested.store(false);
      tasks_due_at = run_periodic_tasks() ? real_now() + 1s : never;
    }
    if (tasks_due_at == never && maintenance.tasks_requested.load()) {
      tasks_due_at = real_now() + 1s;
    }
    maintenance.wakeup.wait(std::min({retry_at, tasks_due_at, trace.print_if_due()}));
  }
}

}  // namespace weft::detail
