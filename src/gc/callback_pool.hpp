// The service goroutines that run destructors, finalizers or cleanups. They exist only while there are jobs.
//
// A callback is the program's code: it may run for any time, block forever, or end its goroutine. So:
//
//  - If no callback returns within the pool's stall timeout, its workers count as *stalled* and others are started.
//  - A callback that runs for longer than that timeout is *overdue*, and the rest of its job is queued again.
//  - An allocator waits for a backlog only while callbacks return, since they may be blocked on a lock that it holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "heap/span.hpp"
#include "weft/base/clock.hpp"
#include "weft/base/detail/list.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/wait_queue.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail::managed {

/// One goroutine's work on one job. The pool's lock guards all but `call_count`.
struct callback_worker : list_link<callback_worker> {
  cycle_number cycle = 0;                    ///< The cycle that queued the job.
  std::atomic<std::uint64_t> call_count{0};  ///< Callbacks that have returned. Only the worker writes it.
  std::uint64_t seen_call_count = 0;
  time_point seen_at = never;
  bool overdue = false;
  bool stalled = false;
};

enum class wait_mode : bool { until_done, until_stalled };

/// A derived class owns the queue of jobs, which `lock_` guards too. The backlog is measured in bytes.
class alignas(cache_line) callback_pool : immovable {
 public:
  [[nodiscard]] std::int64_t get_backlog() const noexcept {
    const std::int64_t completed = completed_bytes_.load();
    return queued_bytes_.load() - completed;
  }

  /// Whether every job up to `cycle` has finished or is overdue.
  [[nodiscard]] bool is_done(cycle_number cycle) noexcept;

  // These two return at once on a worker of this pool.

  /// Waits for the jobs up to `cycle`, which must be complete.
  void wait_for_cycle(cycle_number cycle, wait_mode mode) noexcept;
  /// Blocks the thread until `bytes` of the backlog are completed, or the callbacks stall.
  void throttle(std::int64_t bytes) noexcept;

  /// Detects overdue and stalled callbacks. The leader thread calls it every few milliseconds while it returns true.
  [[nodiscard]] bool watch(time_point time) noexcept;

  [[nodiscard]] bool is_worker() const noexcept;

 protected:
  static constexpr cycle_number no_job = ~cycle_number{0};

  /// `entry` is the body of each worker goroutine.
  constexpr callback_pool(closure_runner entry, duration stall_timeout) noexcept
      : entry_(entry), stall_timeout_(stall_timeout) {}
  ~callback_pool() = default;

  /// The cycle of the first queued job, or `no_job`.
  [[nodiscard]] virtual cycle_number get_first_cycle() const noexcept = 0;
  /// The number of workers that may run at once while none is stalled.
  [[nodiscard]] virtual int get_concurrency() const noexcept = 0;
  /// Called under the lock. Returns false if the worker is between two callbacks.
  [[nodiscard]] virtual bool requeue_rest(callback_worker& overdue) noexcept = 0;

  // The following are called with `lock_guard` locked.

  /// After a job was queued. Unlocks.
  void notify_job(std::unique_lock<spin_lock>& lock_guard) noexcept;
  /// Whether the calling goroutine should take the first job. If not, it must return.
  [[nodiscard]] bool should_take_job() noexcept;
  /// After taking a job. Unlocks.
  void begin_job(callback_worker& worker, std::unique_lock<spin_lock>& lock_guard) noexcept;
  /// May unlock temporarily.
  void end_job(callback_worker& worker, std::unique_lock<spin_lock>& lock_guard) noexcept;
  /// Replaces the calling goroutine, which a callback is ending with `goexit`. Unlocks.
  void replace_worker(std::unique_lock<spin_lock>& lock_guard) noexcept;

  spin_lock lock_;
  list<callback_worker> workers_;                                  ///< Those that have a job.
  alignas(cache_line) std::atomic<std::int64_t> queued_bytes_{0};  ///< Since the process started, as is the next.
  std::atomic<std::int64_t> completed_bytes_{0};

 private:
  /// A wait ends when either bound is reached.
  struct wait_target {
    cycle_number cycle = no_job - 1;
    std::int64_t completed_bytes = INT64_MAX;
    wait_mode mode = wait_mode::until_stalled;
  };

  [[nodiscard]] bool has_reached(const wait_target& target) const noexcept;
  [[nodiscard]] std::uint64_t count_calls() const noexcept;
  void wait_for(wait_target target) noexcept;
  void record_wait_timeout(bool has_progress) noexcept;
  void start_worker_if_needed(std::unique_lock<spin_lock>& lock_guard) noexcept;
  void detect_stall(time_point time) noexcept;

  static constexpr duration min_wait_timeout = std::chrono::milliseconds(50);
  static constexpr duration max_wait_timeout = std::chrono::milliseconds(1600);

  alignas(cache_line) closure_runner entry_;
  duration stall_timeout_;
  wait_queue waiters_;
  int goroutine_count_ = 0;
  int busy_count_ = 0;     // The size of `workers_`.
  int stalled_count_ = 0;  // Of those.
  int extra_concurrency_ = 0;
  bool watched_ = false;
  std::uint64_t finished_call_count_ = 0;  // Of the jobs that have ended.
  std::uint64_t seen_call_count_ = 0;
  time_point progress_at_;

  duration wait_timeout_ = min_wait_timeout;
  std::int64_t tolerated_backlog_ = 0;  // After a wait has timed out, allocators do not wait below this backlog.
  std::int64_t tolerance_step_ = 0;     // Doubles with each consecutive timeout.
};

}  // namespace weft::detail::managed
