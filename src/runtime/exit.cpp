#include "runtime/exit.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "base/crash.hpp"
#include "platform/process.hpp"
#include "runtime/stop_signal.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "sched/sanitizers.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {
namespace {

enum class exit_phase : std::uint8_t {
  none,
  freezing,     // The exiting thread is waiting for the others to stop.
  destructors,  // It runs the program's code. sysmon unfreezes the runtime if that code needs a goroutine.
  waiting,      // It waits in weft, and has unfrozen the runtime itself.
};

constinit std::atomic<bool> runtime_started{false};
constinit std::atomic<exit_phase> phase{exit_phase::none};  // Leaves `destructors` under the scheduler's lock.
constinit std::atomic<platform::thread_id> exiting_thread{};
constinit std::atomic<bool> is_in_weft_sleep{false};  // Of the exiting thread. To the kernel it looks like a lock wait.
constinit thread_local bool is_exiting_thread = false;
constinit platform::futex is_loader_unlocked{0};

void set_frozen(locked_scheduler& locked, bool frozen) noexcept {
  if (!locked.set_frozen(frozen)) {
    return;
  }
  for (machine* m = sched.get_first_machine(); frozen && m != nullptr; m = m->next_machine) {
    if (m->state != machine_state::unused) {
      stop_after(*m, duration(1000));
    }
  }
}

enum class worker_activity : std::uint8_t {
  none,     // Every worker is idle or stopped.
  blocked,  // Some are blocked in the kernel, perhaps only on a lock or a page fault.
  running,  // Some hold a P or compute, if only inside the runtime.
};

worker_activity get_worker_activity() noexcept {
  machine* machines = nullptr;
  {
    const locked_scheduler locked;
    const auto processors = sched.get_processors();
    if (std::any_of(processors.begin(), processors.end(),
                    [](const processor* p) { return p->get_state() == processor_state::held; })) {
      return worker_activity::running;
    }
    machines = sched.get_first_machine();
  }
  worker_activity found = worker_activity::none;
  for (machine* m = machines; m != nullptr; m = m->next_machine) {
    const platform::thread_id thread = m->thread.load(std::memory_order_relaxed);
    if (const locked_scheduler locked; m->stopped.load(std::memory_order_relaxed) || thread == exiting_thread.load() ||
                                       m->state == machine_state::unused || m->state == machine_state::idle ||
                                       m->state == machine_state::netpoll_thread) {
      continue;
    }
    if (!platform::is_blocked(thread)) {
      return worker_activity::running;
    }
    found = worker_activity::blocked;
  }
  return found;
}

bool has_running_workers() noexcept {
  const worker_activity found = get_worker_activity();
  if (found != worker_activity::blocked) {
    return found == worker_activity::running;
  }
  platform::sleep_thread(std::chrono::milliseconds(2));  // Longer than any one sleep of a `backoff`.
  return get_worker_activity() == worker_activity::running;
}

/// A thread may have the stop signal masked, so the wait has a deadline. But one that is mostly inside the runtime
/// needs many signals, which on a loaded machine take long, so each that is postponed extends the deadline.
void wait_for_workers_to_stop() noexcept {
  const duration timeout = std::chrono::seconds(preemption_signals_allowed() ? 1 : 0);
  const time_point last_deadline = real_now() + 10 * timeout;
  time_point deadline = real_now() + timeout;
  for (unsigned count = get_postponed_stop_count(); has_running_workers() && real_now() < deadline;) {
    platform::sleep_thread(std::chrono::microseconds(50));
    if (const unsigned latest_count = get_postponed_stop_count(); std::exchange(count, latest_count) != latest_count) {
      deadline = std::min(real_now() + timeout, last_deadline);
    }
  }
}

void freeze() noexcept {
  const race_disable_scope race_disabled;
  {
    locked_scheduler locked;
    phase.store(exit_phase::freezing);
    set_frozen(locked, true);
  }
  offer_work();
  sysmon::shared.wakeup.notify();
  wait_for_workers_to_stop();
  if constexpr (race_detector) {
    // What the goroutines did before they were stopped does not race with the destructors.
    const locked_scheduler locked;
    for (const machine* m = sched.get_first_machine(); m != nullptr; m = m->next_machine) {
      race_acquire(m);
    }
  }
  phase.store(exit_phase::destructors);
}

void begin_exit() noexcept {
  yield_to_crash();
  platform::thread_id no_thread{};
  if (!runtime_started.load() || platform::is_forked_child() ||
      !exiting_thread.compare_exchange_strong(no_thread, platform::this_thread_id())) {
    return;
  }
  // A slow reader could otherwise block the last flush until goroutines resume, with their statics destroyed.
  static_cast<void>(std::fflush(stdout));
  if (const nonpreemptible_section scope; scope.m != nullptr) {
    release_processor(*scope.m);
    this_thread_state().worker = nullptr;  // From here on it is a plain thread.
  }
  is_exiting_thread = true;
  freeze();
  show_stacks_to_leak_check();
}

/// Decides from sysmon's samples of the exiting thread whether it waits for a goroutine, outside weft.
class exit_monitor {
 public:
  void reset(time_point time) noexcept {
    last_sample_time_ = lock_wait_start_ = time;
    blocked_time_ = {};
  }

  /// True if goroutines should run until the next sample.
  [[nodiscard]] bool sample(time_point time) noexcept {
    const platform::thread_id thread = exiting_thread.load();
    // A gap between samples may be a stop of the whole process.
    const duration elapsed = std::min(time - std::exchange(last_sample_time_, time), lock_timeout);
    const duration cpu_time = platform::cpu_time(thread);
    const bool is_blocked =
        cpu_time - std::exchange(last_cpu_time_, cpu_time) <= max_polling_cpu_time && platform::is_blocked(thread);
    if (is_blocked) {
      blocked_time_ += elapsed;
      cpu_time_when_blocked_ = cpu_time;
    } else if (cpu_time - cpu_time_when_blocked_ > min_progress_cpu_time) {
      blocked_time_ = {};
    }
    if (!is_blocked || is_in_weft_sleep.load() || !platform::is_waiting_for_lock(thread)) {
      lock_wait_start_ = time;
    }
    return time - lock_wait_start_ >= lock_timeout || (is_blocked && blocked_time_ >= last_resort_timeout);
  }

 private:
  /// A shorter wait is probably for a plain thread.
  static constexpr duration lock_timeout = std::chrono::milliseconds(20);
  /// For sleeps and I/O, with which a destructor may be polling a goroutine or filling its pipe.
  static constexpr duration last_resort_timeout = std::chrono::seconds(3);
  /// A thread that uses no more than this between two samples counts as blocked throughout.
  static constexpr duration max_polling_cpu_time = std::chrono::microseconds(100);
  /// Computing for this long without blocking restarts `last_resort_timeout`.
  static constexpr duration min_progress_cpu_time = std::chrono::milliseconds(10);

  time_point last_sample_time_;
  time_point lock_wait_start_;
  duration last_cpu_time_{};
  duration cpu_time_when_blocked_{};
  duration blocked_time_{};
};

struct exit_hook : immovable {
  exit_hook() noexcept = default;
  ~exit_hook() {
    if (is_armed) {
      begin_exit();
    }
  }

  bool is_armed = false;
};

/// The C library aborts if it has no memory to register a `thread_local`'s destructor, so a new thread tests `calloc`.
bool has_memory_for_hook() noexcept {
  void* volatile const block = std::calloc(1, 64);
  const bool is_allocated = block != nullptr;
  std::free(block);
  return is_allocated;
}

exit_hook& get_thread_hook() noexcept {
  thread_local exit_hook hook;
  return hook;
}

constinit thread_local bool worker_is_hooked = false;

[[gnu::constructor]] void hook_main_thread() noexcept {
  if (platform::is_main_thread()) {
    get_thread_hook().is_armed = true;
  }
}

}  // namespace

void prepare_exit() noexcept {
  runtime_started.store(true);
  static_cast<void>(std::atexit(begin_exit));
}

void probe_exit_watch() noexcept {
  if (is_loader_unlocked.load() != 0 || !has_memory_for_hook()) {
    return;
  }
  get_thread_hook();
  is_loader_unlocked.store(1);
  platform::futex_wake(&is_loader_unlocked);
}

exit_watch::exit_watch() noexcept {
  if (is_loader_unlocked.load() == 0) {
    platform::futex_wait(is_loader_unlocked, 0, real_now() + std::chrono::milliseconds(50));
  }
  worker_is_hooked = is_loader_unlocked.load() != 0 && has_memory_for_hook();
  if (worker_is_hooked) {
    get_thread_hook().is_armed = true;
  }
}

exit_watch::~exit_watch() {
  if (worker_is_hooked) {
    get_thread_hook().is_armed = false;
  }
}

exit_wait_scope::exit_wait_scope(wait_reason reason) noexcept {
  if (!is_exiting_thread) {
    return;
  }
  if (reason == wait_reason::sleep) {
    is_in_weft_sleep.store(true);
    return;
  }
  locked_scheduler locked;
  phase.store(exit_phase::waiting);
  set_frozen(locked, false);
}

exit_wait_scope::~exit_wait_scope() {
  if (is_exiting_thread && !is_in_weft_sleep.exchange(false)) {
    freeze();
  }
}

bool is_exiting() noexcept {
  const exit_phase current = phase.load();
  return current == exit_phase::freezing || current == exit_phase::destructors;
}

void watch_exit(time_point time) noexcept {
  constinit static exit_monitor monitor;
  if (phase.load() != exit_phase::destructors) {
    monitor.reset(time);
    return;
  }
  const bool needs_goroutines = monitor.sample(time);
  locked_scheduler locked;
  if (phase.load() == exit_phase::destructors) {
    set_frozen(locked, !needs_goroutines);
  }
}

}  // namespace weft::detail

void weft::exit(int status) noexcept {
  detail::yield_to_crash();
  std::cout.flush();
  std::clog.flush();
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fflush(stderr));
  std::_Exit(status);
}
