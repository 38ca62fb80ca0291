#include "weft/sync/condition_variable.hpp"

#include <mutex>

#include "sched/waiter.hpp"
#include "weft/sched/go.hpp"
#include "weft/sched/thread.hpp"

namespace weft {

condition_variable::~condition_variable() {
  const detail::race_disable_scope hidden;
  // With waiters still queued this is a static, and they are goroutines that the exit has abandoned. The flag cannot
  // tell, since a waiter that timed out leaves it set.
  const auto is_abandoned = [this] {
    const std::scoped_lock hold(guard_);
    return !waiters_.empty();
  };
  while (timed_waiters_.load(std::memory_order_acquire) != 0 && !is_abandoned()) {
    yield();
  }
  guard_.await_release();
}

bool condition_variable::await(detail::callback unlock, time_point deadline) noexcept {
  detail::scheduling_point();
  const detail::race_disable_scope hidden;
  const bool timed = deadline != detail::never;
  if (timed) {
    timed_waiters_.fetch_add(1, std::memory_order_relaxed);
  }
  // The goroutine may be woken from here on. If `unlock` waits too, that must not be the wait that ends.
  const auto unlock_pinned = [unlock] {
    const thread_lock pinned;
    const detail::race_enable_scope seen;
    const detail::schedule_token_scope undivided;
    unlock();
  };
  guard_.lock();
  may_have_waiters_.store(true, std::memory_order_relaxed);
  const bool notified =
      detail::wait_in(waiters_, guard_, detail::wait_reason::condition_variable, deadline, nullptr, unlock_pinned);
  if (timed) {
    timed_waiters_.fetch_sub(1, std::memory_order_release);
  }
  return notified;
}

void condition_variable::notify_one() noexcept {
  detail::scheduling_point();
  const detail::race_disable_scope hidden;
  if (!may_have_waiters_.load(std::memory_order_relaxed)) {
    return;
  }
  guard_.lock();
  detail::wait_node* const first = detail::claim_first(waiters_);
  may_have_waiters_.store(!waiters_.empty(), std::memory_order_relaxed);
  guard_.unlock();
  if (first != nullptr) {
    first->owner->order_before();
    first->owner->wake();
  }
}

void condition_variable::notify_all() noexcept {
  detail::scheduling_point();
  const detail::race_disable_scope hidden;
  if (!may_have_waiters_.load(std::memory_order_relaxed)) {
    return;
  }
  guard_.lock();
  const detail::wait_queue won = detail::claim_all(waiters_);
  may_have_waiters_.store(false, std::memory_order_relaxed);
  guard_.unlock();
  detail::order_before_all(won);
  detail::wake_all(won);
}

}  // namespace weft
