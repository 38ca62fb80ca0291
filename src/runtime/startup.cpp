#include <mutex>

#include "base/sanitizer.hpp"
#include "platform/process.hpp"
#include "runtime/exit.hpp"
#include "runtime/maintenance.hpp"
#include "runtime/procs.hpp"
#include "runtime/stop_signal.hpp"
#include "runtime/sysmon.hpp"
#include "runtime/worker.hpp"
#include "sched/scheduler.hpp"
#include "sched/segment.hpp"
#include "sched/switch.hpp"
#include "traceback/crash.hpp"
#include "traceback/debugger.hpp"

namespace weft::detail {
namespace {

void start() noexcept {
  tell_sanitizers_of_runtime();
  const race_disable_scope hidden;
  publish_debugger_facts();
  platform::watch_for_fork();
  platform::pin_module();
  platform::prepare_heavy_fence();
  platform::remember_signal_mask();
  sanitizer_follows_switches = race_detector || under_asan();
  choose_guards();
  prepare_stacks();
  prepare_crash_reports();
  prepare_preemption();
  prepare_exit();
  choose_procs();
  // The first worker is started here, since the maintenance thread may have to wait for the dynamic loader.
  if (!platform::start_thread(platform::thread_role::service, "weft-maintain", maintenance_main) ||
      start_worker() == worker_start::refused ||
      !platform::start_thread(platform::thread_role::service, "weft-sysmon", sysmon::main)) {
    fatal("cannot start weft's threads: the process is at its limit of threads or of memory");
  }
}

}  // namespace

void ensure_started() noexcept {
  constinit static std::once_flag once;
  platform::refuse_forked_child();
  if (!sysmon::is_this_thread() && this_machine() == nullptr) {
    const race_enable_scope seen;  // Or no goroutine would be ordered after the static constructors.
    std::call_once(once, start);
  }
}

}  // namespace weft::detail
