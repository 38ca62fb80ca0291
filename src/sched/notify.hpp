// How the scheduler notifies the runtime's background threads, which are in the `runtime` layer: sysmon, the
// maintenance thread and the deadlock detector. Nothing here allocates or takes a lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "platform/futex.hpp"
#include "sched/slice_policy.hpp"
#include "sched/state_stamp.hpp"
#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/cpu.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

enum class wait_reason : std::uint8_t;

namespace sysmon {

/// The interval between rounds while a goroutine may be left in `run_next` beside an idle core.
inline constexpr duration idle_core_interval = std::chrono::microseconds(200);
/// How late a timer may be before sysmon fires it.
inline constexpr duration timer_grace_period = std::chrono::microseconds(50);

/// What sysmon shares with the hot paths. Each field changes only a few times in a round.
struct alignas(cache_line) signals {
  std::atomic<bool> work_expected{false};  ///< Cleared by each round that finds no goroutine that cannot be stolen.
  std::atomic<time_point> next_round{};    ///< `never` while no P is held.
  platform::wake_event wakeup;
  shared_stamp clock;  ///< For a goroutine that begins to wait. Whoever ends sysmon's long sleep sets it too.
};
inline constinit signals shared;

void mark_this_thread() noexcept;
[[nodiscard]] bool is_this_thread() noexcept;

/// The interval between rounds that is short enough for a goroutine in a P's `run_next`.
[[nodiscard]] duration get_short_interval() noexcept;

/// Has the next round start within `get_short_interval()`.
void request_early_round() noexcept;

/// A goroutine was queued that may need sysmon's help, so sysmon should not sleep for long.
inline void expect_work() noexcept {
  if (!shared.work_expected.load(std::memory_order_relaxed)) [[unlikely]] {
    request_early_round();
  }
}

/// The caller is about to sleep, so a goroutine that is left in another P's `run_next` would now have a core.
inline void note_idle_core() noexcept {
  if (shared.work_expected.load(std::memory_order_relaxed)) {
    request_early_round();
  }
}

/// A timer was set. Its P may be running one long goroutine when it is due.
inline void expect_timer(time_point deadline) noexcept {
  const time_point next_round = shared.next_round.load(std::memory_order_relaxed);
  if (next_round != never && deadline < next_round - urgent_delay) {
    shared.wakeup.notify();
  }
}

/// Ends sysmon's long sleep. Call it after taking an idle P: sysmon begins that sleep under the scheduler's lock.
inline void end_idle_sleep() noexcept {
  if (shared.next_round.load(std::memory_order_relaxed) == never) {
    shared.wakeup.notify();
  }
}

}  // namespace sysmon

/// Returns true if it will have more to do. It may allocate, but not wait.
using periodic_task = bool (*)() noexcept;

struct maintenance_signals {
  platform::wake_event wakeup;
  std::atomic<bool> tasks_requested{false};
  std::array<std::atomic<periodic_task>, 8> tasks{};
  std::atomic<std::size_t> task_count{0};
};
inline constinit maintenance_signals maintenance;

/// Has the maintenance thread make sure that there is an idle thread.
inline void request_idle_thread() noexcept { maintenance.wakeup.notify(); }

/// Has it run the periodic tasks within a second, and again each second while they find something to do.
inline void request_periodic_tasks() noexcept {
  if (!maintenance.tasks_requested.exchange(true)) {
    maintenance.wakeup.notify();
  }
}

inline void add_periodic_task(periodic_task task) noexcept {
  maintenance.tasks.at(maintenance.task_count.fetch_add(1)).store(task);
}

/// What the deadlock detector knows of plain threads.
struct plain_thread_signals {
  std::atomic<int> waiting_count{0};
  std::atomic<std::uint64_t> wake_count{0};
  std::atomic<bool> has_main_thread_ended{false};
};
inline constinit plain_thread_signals plain_threads;

/// The calling thread has waited in weft for a while, with no deadline. Its waker calls `note_thread_woken`.
void note_thread_waiting() noexcept;
void note_thread_woken() noexcept;

/// The calling plain thread is about to end.
void note_thread_exit() noexcept;

// The `runtime` layer defines the following. They are needed before any code could install a hook.

/// Starts the runtime, unless it is running.
void ensure_started() noexcept;

/// Surrounds a thread's wait in weft. If the thread is exiting, goroutines run during any wait but a sleep.
class exit_wait_scope : immovable {
 public:
  explicit exit_wait_scope(wait_reason reason) noexcept;
  ~exit_wait_scope();
};

}  // namespace weft::detail

#pragma GCC visibility pop
