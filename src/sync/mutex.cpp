// `has_waiters` is set and cleared only under the queue's lock, and only while the mutex is locked. So an unlock either
// sees it or comes first, in which case the would-be waiter's compare-and-swap fails.
//
// A hand-off leaves `locked` set, which keeps newcomers out. `starving` implies waiters, and never comes with `woken`.
//
// The next holder may destroy the mutex at once. An unlock touches it after the release only to drop the queue's lock,
// and then it has a waiter in hand that is still inside `lock`.
#include "weft/sync/mutex.hpp"

#include "sched/stackless.hpp"
#include "sync/contention.hpp"
#include "sync/spin.hpp"

namespace weft::detail {
namespace {

constexpr duration starvation = std::chrono::milliseconds(1);

time_point starvation_clock() noexcept { return in_seeded_bubble() ? now() : real_now(); }

struct lock_waiter : waiter {
  bool handed_over = false;
  time_point charged_until;  ///< For the first in the queue: how far the mutex profile has counted everyone's wait.
};

lock_waiter& waiter_of(const wait_node& node) noexcept { return static_cast<lock_waiter&>(*node.owner); }

}  // namespace

bool mutex_core::try_acquire(std::uint32_t own_flags) noexcept {
  std::uint32_t seen = state_.load(std::memory_order_relaxed);
  while ((seen & locked) == 0) {
    if (state_.compare_exchange_weak(seen, (seen | locked) & ~own_flags, std::memory_order_acquire,
                                     std::memory_order_relaxed)) {
      return true;
    }
  }
  return false;
}

class mutex_core::acquisition {
 public:
  using parked = queued<lock_waiter>;

  acquisition(mutex_core& wanted, lock_order order) noexcept : mutex_(wanted), barging_(order == lock_order::barging) {}

  [[nodiscard]] parking start(wait_slot<parked>& slot) noexcept {
    const auto acquire = [this] { return mutex_.try_acquire(own_flags_); };
    do {
      if (acquire() || (barging_ && (mutex_.state_.load(std::memory_order_relaxed) & starving) == 0 &&
                        !has_other_work() && spin_briefly(4, acquire))) {
        return {};
      }
    } while (!announce_waiter());
    parked& own = *std::construct_at(&slot.parked, lock_wait_stamp());
    if (own_flags_ != 0) {
      mutex_.waiters_.push_front(own.node);
    } else {
      mutex_.waiters_.push_back(own.node);
    }
    mutex_.queue_lock_.unlock();
    return {&own.self, wait_reason::mutex_lock};
  }

  [[nodiscard]] bool finish(const parked& own) noexcept {
    if (own.self.handed_over && barging_ && starvation_clock() - waiting_since_ <= starvation) {
      mutex_.state_.fetch_and(~starving, std::memory_order_relaxed);
    }
    own_flags_ = woken;
    return own.self.handed_over;
  }

 private:
  /// True with the queue's lock held. False if the state has changed, so that it is worth trying again.
  [[nodiscard]] bool announce_waiter() noexcept {
    const time_point time = barging_ ? starvation_clock() : time_point();
    waiting_since_ = std::min(waiting_since_, time);
    const bool insists = !barging_ || (own_flags_ != 0 && time - waiting_since_ > starvation);

    mutex_.queue_lock_.lock();
    std::uint32_t seen = mutex_.state_.load(std::memory_order_relaxed);
    if ((seen & locked) == 0 ||
        !mutex_.state_.compare_exchange_strong(seen, (seen | has_waiters | (insists ? starving : 0)) & ~own_flags_,
                                               std::memory_order_relaxed)) {
      mutex_.queue_lock_.unlock();
      return false;
    }
    return true;
  }

  mutex_core& mutex_;
  bool barging_;
  std::uint32_t own_flags_ = 0;  // `woken`, once this is the waiter that it stands for.
  time_point waiting_since_ = never;
};

[[gnu::flatten]] void mutex_core::lock_slowly(lock_order order) noexcept {
  const race_disable_scope hidden;
  complete(acquisition(*this, order));
  race_acquire(this);
}

bool mutex_core::poll_lock(lock_order order, queue_room& room, wait_stage stage) noexcept {
  const race_disable_scope hidden;
  return race_acquire_if(poll_wait<acquisition>(room, stage, *this, order), this);
}

void mutex_core::unlock_slowly() noexcept {
  std::uint32_t seen = state_.load(std::memory_order_relaxed);
  while (needs_no_wake(seen)) {
    if (state_.compare_exchange_weak(seen, seen - locked, std::memory_order_release, std::memory_order_relaxed)) {
      return;
    }
  }
  contention ended;
  queue_lock_.lock();
  seen = state_.load(std::memory_order_relaxed);
  wait_node* const first = waiters_.pop_front();
  if ((seen & locked) == 0 || first == nullptr) {
    fatal("sync: unlock of unlocked mutex");
  }
  // Nobody else changes the state now: it is locked, no waiter is awake, and the queue's lock is held.
  const bool hand_over = (seen & starving) != 0;
  waiter_of(*first).handed_over = hand_over;
  ended.add_woken(*first, waiter_of(*first).charged_until);
  if (observers.has(observer::mutex_profile) && !waiters_.empty()) [[unlikely]] {
    waiter_of(*waiters_.front()).charged_until = ended.add_waiting(waiters_, waiter_of(*first).charged_until);
  }
  const std::uint32_t queued = waiters_.empty() ? 0 : seen & (has_waiters | starving);
  state_.store(queued | (hand_over ? locked : woken), std::memory_order_release);
  queue_lock_.unlock();
  first->owner->wake();
}

}  // namespace weft::detail
