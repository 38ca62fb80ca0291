#include "sched/notify.hpp"

#include <algorithm>

#include "platform/process.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail {
namespace sysmon {
namespace {

// Any other model may allocate when it is read, once a library has been loaded.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool on_sysmon = false;

}  // namespace

void mark_this_thread() noexcept { on_sysmon = true; }

bool is_this_thread() noexcept { return on_sysmon; }

// While no core is idle, each round takes one from the program. A spinning thread soon finds work or sleeps, and then
// it calls `note_idle_core`.
duration get_short_interval() noexcept {
  const int processor_count = sched.get_processor_count();
  const int active_count = sched.get_busy_processor_count() - sched.get_backoff_count();
  const bool has_idle_core = active_count < std::min(processor_count, sched.get_cpu_count());
  return processor_count > 1 && has_idle_core ? idle_core_interval : urgent_delay;
}

void request_early_round() noexcept {
  if (!shared.work_expected.load()) {
    shared.work_expected.store(true);
  }
  if (shared.next_round.load() > real_now() + get_short_interval() + timer_grace_period) {
    shared.wakeup.notify();
  }
}

}  // namespace sysmon

void note_thread_waiting() noexcept {
  plain_threads.waiting_count.fetch_add(1);
  sysmon::shared.wakeup.notify();
}

void note_thread_woken() noexcept {
  plain_threads.waiting_count.fetch_sub(1);
  plain_threads.wake_count.fetch_add(1);
}

void note_thread_exit() noexcept {
  // The kernel goes on counting the main thread until the process ends.
  if (platform::is_main_thread()) {
    ensure_started();
    plain_threads.has_main_thread_ended.store(true);
    sysmon::shared.wakeup.notify();
  }
}

}  // namespace weft::detail
