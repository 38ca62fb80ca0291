#include "runtime/stop_signal.hpp"

#include "base/settings.hpp"
#include "sched/locked_scheduler.hpp"

namespace weft::detail {
namespace {

constinit bool are_signals_allowed = true;
constinit std::atomic<unsigned> postponed_stop_count{0};

/// The stop signal's handler. It may find the thread anywhere, and the signal may be stale.
void stop_this_thread() noexcept {
  race_release_if_seen(this_machine());  // ThreadSanitizer suspends `race_disable_scope` for a handler.
  const race_disable_scope hidden;
  machine* const m = this_machine();
  if (m == nullptr) {
    return;
  }
  const thread_state& thread = this_thread_state();
  const bool is_in_runtime = m->ownership.is_nonpreemptible() || thread.holds_lock.load(std::memory_order_relaxed) ||
                             (thread.heap != nullptr && thread.heap->in_section.load(std::memory_order_relaxed));
  const nonpreemptible_section scope;
  if (scope.p == nullptr) {
    if (is_in_runtime) {
      postponed_stop_count.fetch_add(1, std::memory_order_relaxed);
      return;  // The timer fires again.
    }
    // A blocking call gets itself a P when it returns.
    if (!m->in_blocking_call.load(std::memory_order_relaxed) || sched.is_frozen()) {
      regain_processor(*m);
      if (m->ownership.held() == nullptr) {
        return;  // sysmon has let it run without a P, and it will be stopped again.
      }
    }
  }
  // The section keeps a new revocation, and so a new arming, from coming first. But at exit the thread may yet give
  // its P up for a blocking call, and compute there.
  if (!sched.is_frozen()) {
    m->stop_timer.disarm();
  }
}

}  // namespace

void prepare_preemption() noexcept {
  are_signals_allowed = debug_setting("asyncpreemptoff", 0) == 0;
  if (are_signals_allowed) {
    platform::handle_stops(stop_this_thread);
  }
}

bool preemption_signals_allowed() noexcept { return are_signals_allowed; }

unsigned get_postponed_stop_count() noexcept { return postponed_stop_count.load(std::memory_order_relaxed); }

void stop_after(machine& m, duration cpu_time) noexcept {
  if (are_signals_allowed) {
    m.stop_timer.arm(cpu_time);
  }
}

}  // namespace weft::detail
