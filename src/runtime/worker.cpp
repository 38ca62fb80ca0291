// The life of a thread that runs goroutines. Goroutines switch to each other directly, so a worker comes back to its
// own stack only to look for work and to sleep. There it is always inside a non-preemptible section.
#include "runtime/worker.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <new>

#include "base/check.hpp"
#include "runtime/exit.hpp"
#include "sched/dispatch.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/search.hpp"
#include "sched/spawn.hpp"
#include "sched/switch.hpp"

#ifdef _LIBCPPABI_VERSION  // The Itanium ABI requires this, and libc++abi has it but does not declare it.
namespace __cxxabiv1 {
extern "C" void* __cxa_get_globals();
}
#endif

namespace weft::detail {
namespace {

/// How long a thread that is not needed stays.
constexpr duration idle_thread_timeout = std::chrono::seconds(5);
/// After a sleep shorter than this, spinning for longer would have paid.
constexpr duration short_sleep = std::chrono::microseconds(100);

constinit std::atomic<int> worker_count{0};
constinit std::atomic<int> starting_count{0};
constinit std::atomic<int> max_worker_count{10'000};
constinit std::atomic<bool> has_registration_failed{false};  // A thread started, but had no memory to become a worker.
constinit std::atomic<worker_start> last_start{worker_start::started};

/// Null if there is no memory.
machine* register_worker() noexcept {
  machine* m = locked_scheduler().take_unused_machine();
  const bool is_new = m == nullptr;
  if (is_new && (m = new (std::nothrow) machine) == nullptr) {
    return nullptr;
  }
  m->exceptions = reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
  m->error_number = &errno;
  m->float_mode = platform::weft_get_float_mode();
  m->own_stack = platform::this_thread_stack();
  tell_sanitizers_of_thread(*m);
  m->thread_lock_count = 0;
  m->thread.store(platform::this_thread_id(), std::memory_order_relaxed);
  platform::stop_timer timer;
  timer.open();
  static_cast<void>(m->ownership.enter());
  this_thread_state().worker = m;

  locked_scheduler locked;
  m->stop_timer = timer;
  if (is_new) {
    locked.add_machine(*m);
  }
  locked.set_state(*m, machine_state::idle);
  return m;
}

/// The machine is in no list and has no P.
void unregister_worker(machine& m) noexcept {
  tell_sanitizers_of_thread_end(m);
  this_thread_state().worker = nullptr;
  m.ownership.leave();
  locked_scheduler locked;
  m.stop_timer.close();
  locked.retire_machine(m);
}

/// Gives the P up, unless work has come for it. Deciding that under the lock is what loses no wake-up.
void release_processor_if_idle(machine& m, processor& p) noexcept {
  locked_scheduler locked;
  const bool is_disabled = sched.is_disabled(p);
  if (!is_disabled && !sched.has_waiting_threads() && (p.has_work() || sched.has_global_work())) {
    return;
  }
  locked.detach(m, p);
  locked.set_state(m, machine_state::idle);
  if (is_disabled) {
    locked.hand_off(p);
  } else if (!locked.grant_to_waiting_thread(p)) {
    locked.make_idle(p);
  } else if (p.has_work() || sched.has_global_work()) {
    sysmon::expect_work();
  }
}

/// Sleeps until the thread has a P. False if it should retire instead.
bool wait_for_processor(machine& m) noexcept {
  sysmon::note_idle_core();
  const time_point since = real_now();
  bool has_pending_events = false;
  while (m.ownership.held() == nullptr) {
    sleep_plan plan;
    {
      locked_scheduler locked;
      if (m.ownership.held() == nullptr) {
        plan = locked.plan_sleep(m, has_pending_events);
      }
      if (m.ownership.held() != nullptr) {
        break;
      }
      const int max_idle_count =
          std::max(std::min(sched.get_processor_count(), sched.get_cpu_count()), sched.get_target_idle_thread_count()) +
          1;
      if (m.state == machine_state::idle && sched.get_idle_thread_count() > max_idle_count) {
        if (real_now() - since >= idle_thread_timeout) {
          locked.set_state(m, machine_state::running);
          return false;
        }
        plan.deadline = since + idle_thread_timeout;
      }
    }
    has_pending_events = plan.source != nullptr && plan.source->wait(plan.deadline);
    if (plan.source == nullptr) {
      m.wakeup.wait(plan.deadline);
    } else {
      locked_scheduler::leave_event_source();
    }
  }
  m.note_busy(real_now());
  m.work_comes_soon = m.busy_since - since < short_sleep;
  return true;
}

/// Runs goroutines, starting with `g`, until one of them comes back to this stack.
void execute(machine& m, processor& p, goroutine& g) noexcept {
  constexpr int max_try_count = 100;
  this_thread_state().processor = static_cast<std::uint8_t>(p.id);
  let_inspector_finish(nullptr);  // A thread that is too young to have been halted by a crash.
  resume_point target = nullptr;
  for (int try_count = 0; !prepare_resume(m, p, g, target); ++try_count) {
    if (try_count == max_try_count) {  // Its thread is descheduled or stopped, and may even need this P.
      enqueue(p, g);
      p.request_checkpoint();
      platform::yield_thread();
      return;
    }
    cpu_relax();
  }
  switch_context(m, m.scheduler_context, target);
  race_acquire(&m);  // Signal handlers and the destructors of `thread_local`s use what the goroutines did.
  trace({.kind = trace_kind::idle});
}

void run_goroutines(machine& m) noexcept {
  while (m.thread_lock_count == 0) {
    processor* const p = m.ownership.held();
    if (m.ended != nullptr) {
      tell_sanitizers_of_end(m, *m.ended);
      free_goroutine(m, p, *std::exchange(m.ended, nullptr));
    }
    if (p == nullptr) {
      if (!wait_for_processor(m)) {
        return;
      }
    } else if (goroutine* const g = m.unready != nullptr ? std::exchange(m.unready, nullptr) : find_work(m, *p)) {
      execute(m, *p, *g);
    } else {
      release_processor_if_idle(m, *p);
    }
  }
  // A goroutine ended under a thread_lock, so the thread may be in a state that no other should inherit.
  tell_sanitizers_of_end(m, *m.ended);
  free_goroutine(m, m.ownership.held(), *std::exchange(m.ended, nullptr));
  release_processor(m);
}

void worker_main() {
  const race_disable_scope hidden;
  const platform::alternate_stack signal_stack;
  platform::request_precise_sleeps();
  const exit_watch watch;
  machine* const m = signal_stack.ready() ? register_worker() : nullptr;
  has_registration_failed.store(m == nullptr);
  starting_count.fetch_sub(1);
  request_idle_thread();
  if (m != nullptr) {
    run_goroutines(*m);
    unregister_worker(*m);
  }
  worker_count.fetch_sub(1);
}

}  // namespace

worker_start start_worker() noexcept {
  if (has_registration_failed.exchange(false)) {
    return worker_start::refused;
  }
  const bool allowed = worker_count.fetch_add(1) < get_max_threads();
  starting_count.fetch_add(1);
  if (allowed && platform::start_thread(platform::thread_role::worker, "weft", worker_main)) {
    return worker_start::started;
  }
  starting_count.fetch_sub(1);
  worker_count.fetch_sub(1);
  return allowed ? worker_start::refused : worker_start::at_limit;
}

bool ensure_idle_threads() noexcept {
  // Read in this order, a thread that becomes idle meanwhile is not missed. It requests another call when it has.
  if (get_starting_worker_count() != 0) {
    return true;
  }
  const bool has_enough = [] {
    const locked_scheduler locked;
    return sched.get_idle_thread_count() >= sched.get_target_idle_thread_count();
  }();
  const worker_start outcome = has_enough ? worker_start::started : start_worker();
  last_start.store(outcome, std::memory_order_relaxed);
  return outcome != worker_start::refused;
}

worker_start get_last_worker_start() noexcept { return last_start.load(std::memory_order_relaxed); }

int get_starting_worker_count() noexcept { return starting_count.load(); }

int get_available_thread_count() noexcept {
  const int startable_count =
      get_last_worker_start() == worker_start::refused ? 0 : std::max(get_max_threads() - worker_count.load(), 0);
  return sched.get_idle_thread_count() + get_starting_worker_count() + startable_count;
}

int get_max_threads() noexcept { return max_worker_count.load(); }

int exchange_max_threads(int max_threads) noexcept { return max_worker_count.exchange(max_threads); }

}  // namespace weft::detail
