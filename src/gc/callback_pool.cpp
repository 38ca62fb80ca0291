#include "gc/callback_pool.hpp"

#include <algorithm>
#include <utility>

#include "gc/state.hpp"
#include "gc/wakeup.hpp"
#include "sched/bubble.hpp"
#include "sched/spawn.hpp"
#include "sched/waiter.hpp"
#include "weft/base/panic.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail::managed {

bool callback_pool::is_done(cycle_number cycle) noexcept {
  const std::scoped_lock lock_guard(lock_);
  return has_reached({.cycle = cycle});
}

void callback_pool::wait_for_cycle(cycle_number cycle, wait_mode mode) noexcept {
  wait_for({.cycle = cycle, .mode = mode});
}

void callback_pool::throttle(std::int64_t bytes) noexcept {
  const thread_lock stay_on_thread;
  wait_for({.completed_bytes = completed_bytes_.load() + bytes});
}

bool callback_pool::watch(time_point time) noexcept {
  std::unique_lock lock_guard(lock_);
  bool has_timely_worker = false;
  for (callback_worker* worker = workers_.front(); worker != nullptr; worker = worker->next) {
    const std::uint64_t call_count = worker->call_count.load(std::memory_order_relaxed);
    if (std::exchange(worker->seen_call_count, call_count) != call_count || worker->seen_at == never) {
      worker->seen_at = time;
    } else if (!worker->overdue && time - worker->seen_at >= stall_timeout_) {
      worker->overdue = requeue_rest(*worker);
    }
    has_timely_worker = has_timely_worker || !worker->overdue;
  }
  detect_stall(time);
  const bool watched = has_timely_worker || get_first_cycle() != no_job;
  watched_ = watched;
  start_worker_if_needed(lock_guard);
  return watched;
}

bool callback_pool::is_worker() const noexcept {
  const machine* const m = this_machine();
  return m != nullptr && m->current->run == entry_;
}

void callback_pool::notify_job(std::unique_lock<spin_lock>& lock_guard) noexcept {
  const bool was_watched = std::exchange(watched_, true);
  start_worker_if_needed(lock_guard);
  if (!was_watched && !is_leader_polling()) {
    wake_leader();
  }
}

bool callback_pool::should_take_job() noexcept {
  if (get_first_cycle() != no_job && busy_count_ - stalled_count_ < get_concurrency() + extra_concurrency_) {
    return true;
  }
  if (--goroutine_count_ == 0) {
    tolerated_backlog_ = 0;
    tolerance_step_ = 0;
    wait_timeout_ = min_wait_timeout;
  }
  return false;
}

void callback_pool::begin_job(callback_worker& worker, std::unique_lock<spin_lock>& lock_guard) noexcept {
  workers_.push_back(worker);
  ++busy_count_;
  start_worker_if_needed(lock_guard);
}

void callback_pool::end_job(callback_worker& worker, std::unique_lock<spin_lock>& lock_guard) noexcept {
  workers_.erase(worker);
  --busy_count_;
  stalled_count_ -= worker.stalled ? 1 : 0;
  extra_concurrency_ = std::min(extra_concurrency_, stalled_count_);
  finished_call_count_ += worker.call_count.load(std::memory_order_relaxed);
  wait_queue claimed;
  for (wait_node* next = waiters_.front(); next != nullptr;) {
    wait_node& node = *std::exchange(next, next->next);
    if (has_reached(*static_cast<const wait_target*>(node.payload))) {
      waiters_.erase(node);
      if (node.owner->claim(&node)) {
        claimed.push_back(node);
      }
    }
  }
  if (!claimed.empty()) {
    lock_guard.unlock();
    wake_all(claimed);
    lock_guard.lock();
  }
}

void callback_pool::replace_worker(std::unique_lock<spin_lock>& lock_guard) noexcept {
  --goroutine_count_;
  start_worker_if_needed(lock_guard);
}

bool callback_pool::has_reached(const wait_target& target) const noexcept {
  if (completed_bytes_.load() >= target.completed_bytes) {
    return true;
  }
  if (get_first_cycle() <= target.cycle) {
    return false;
  }
  for (const callback_worker* worker = workers_.front(); worker != nullptr; worker = worker->next) {
    if (worker->cycle <= target.cycle && (target.mode == wait_mode::until_done || !worker->overdue)) {
      return false;
    }
  }
  return true;
}

std::uint64_t callback_pool::count_calls() const noexcept {
  std::uint64_t call_count = finished_call_count_;
  for (const callback_worker* worker = workers_.front(); worker != nullptr; worker = worker->next) {
    call_count += worker->call_count.load(std::memory_order_relaxed);
  }
  return call_count;
}

void callback_pool::wait_for(wait_target target) noexcept {
  if (is_worker()) {
    return;
  }
  const bool has_timeout = target.mode == wait_mode::until_stalled;
  // A bubble's clock would not advance to the timeout during this wait, so the caller leaves its bubble temporarily.
  bubble_member* const member = has_timeout ? own_member() : nullptr;
  const auto set_member = [member](bubble_member* to) {
    if (member != nullptr) {
      this_machine()->current->extras->member = to;
    }
  };
  set_member(nullptr);
  const defer rejoin{[&] { set_member(member); }};
  for (lock_.lock(); !has_reached(target) && !(has_timeout && get_backlog() < tolerated_backlog_);) {
    const std::uint64_t call_count = count_calls();
    const time_point deadline = has_timeout ? real_now() + wait_timeout_ : never;
    if (wait_in(waiters_, lock_, wait_reason::garbage_collection, deadline, &target)) {
      return;
    }
    lock_.lock();
    record_wait_timeout(count_calls() != call_count);
  }
  lock_.unlock();
}

void callback_pool::record_wait_timeout(bool has_progress) noexcept {
  constexpr std::int64_t min_tolerance_step = std::int64_t{64} << 10U;
  if (has_progress) {
    // A callback returned while an allocator waited. So an earlier timeout was due to slow callbacks, not to its lock.
    if (std::exchange(tolerance_step_, 0) != 0) {
      wait_timeout_ = std::min(2 * wait_timeout_, max_wait_timeout);
    }
    tolerated_backlog_ = 0;
  } else if ((busy_count_ == goroutine_count_ || stalled_count_ != 0) && get_backlog() >= tolerated_backlog_) {
    tolerance_step_ = std::max(2 * tolerance_step_, min_tolerance_step);
    tolerated_backlog_ = get_backlog() + tolerance_step_;
  }
}

void callback_pool::start_worker_if_needed(std::unique_lock<spin_lock>& lock_guard) noexcept {
  const bool needed = get_first_cycle() != no_job && goroutine_count_ == busy_count_ &&
                      busy_count_ - stalled_count_ < get_concurrency() + extra_concurrency_;
  goroutine_count_ += needed ? 1 : 0;
  lock_guard.unlock();
  if (needed && !start_service_goroutine(entry_)) {
    fail_metadata_allocation();
  }
}

void callback_pool::detect_stall(time_point time) noexcept {
  const std::uint64_t call_count = count_calls();
  // A goroutine that has not started yet is not stalled.
  if (std::exchange(seen_call_count_, call_count) != call_count || get_first_cycle() == no_job ||
      busy_count_ != goroutine_count_ || busy_count_ == stalled_count_) {
    progress_at_ = time;
    return;
  }
  // With an idle processor the workers are blocked, and their number may grow geometrically. Otherwise they may be
  // computing, and more of them would only cost threads.
  const bool are_blocked = count_idle_processors() > 0;
  if (time - progress_at_ < stall_timeout_ * (are_blocked ? 1 : 1 + stalled_count_)) {
    return;
  }
  for (callback_worker* worker = workers_.front(); worker != nullptr; worker = worker->next) {
    if (worker->overdue && !std::exchange(worker->stalled, true)) {
      ++stalled_count_;
    }
  }
  extra_concurrency_ = are_blocked ? stalled_count_ / 2 : 0;
  progress_at_ = time;
}

}  // namespace weft::detail::managed
