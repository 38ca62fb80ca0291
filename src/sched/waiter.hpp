// The one way to wait, for goroutines and threads alike.
//
//   1. The waiter puts a node in each queue that it waits on, under that queue's lock.
//   2. It unlocks, and parks. It need not hurry: a wake that comes first is remembered. But it may not park or yield
//      for any other reason in between, unless it is pinned: a wake names only the goroutine.
//   3. A waker takes a node out under the lock and *claims* its waiter. Exactly one claim succeeds, a timeout's
//      included. A waker that loses drops the node and tries the next.
//   4. The winner may fill in the payload, and then wakes the waiter. From there on it must not touch the node, the
//      waiter, or the object waited on: the woken side may destroy them all.
//   5. The waiter takes its other nodes out, each under its queue's lock. That also waits for any loser to let go.
//
// Nothing is allocated, and no lock is held across a switch.
#pragma once

#include <atomic>
#include <concepts>
#include <mutex>

#include "sched/dispatch.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Whether a waiter can be claimed under more than one lock: it is in several queues, or it has a deadline.
enum class waker_count : bool { one, multiple };

class waiter : immovable {
 public:
  /// For the calling goroutine or thread, and for one wait.
  explicit waiter(waker_count wakers = waker_count::one) noexcept : wakers_(wakers) {
    if (machine* const m = this_machine(); m != nullptr) [[likely]] {
      goroutine_ = m->current;
      blocks_thread_ = m->thread_lock_count != 0;
    }
  }

  /// True for the one caller that must then call `wake`. Relaxed: the queue's lock and the wake publish the rest.
  [[nodiscard]] bool claim(const void* claimant) noexcept {
    race_point();
    if (wakers_ == waker_count::one) {
      winner_.store(claimant, std::memory_order_relaxed);
      return true;
    }
    const void* nobody = nullptr;
    return winner_.compare_exchange_strong(nobody, claimant, std::memory_order_relaxed);
  }

  void wake() noexcept {
    race_point();
    if (!blocks_thread_) [[likely]] {
      ready(*goroutine_);
    } else {
      wake_thread();
    }
  }

  /// For a hidden waker: orders the waiter after the caller, as `wake` does for one that is seen.
  void order_before() const noexcept { race_release(token()); }

  void park(wait_reason reason) noexcept {
    if (!blocks_thread_) [[likely]] {
      goroutine_->reason = reason;
      detail::park(*this_machine());
    } else {
      block_thread(reason, never);
    }
    race_acquire(token());
  }

  /// `other.wake()` and then `park(reason)`, as one direct switch if both are goroutines.
  void wake_and_park(waiter& other, wait_reason reason) noexcept {
    if (!blocks_thread_ && !other.blocks_thread_) [[likely]] {
      goroutine_->reason = reason;
      switch_to(*this_machine(), *other.goroutine_);
      race_acquire(token());
    } else {
      other.wake();
      park(reason);
    }
  }

  /// False if the deadline won. It takes `waker_count::multiple`, unless the deadline is `never` or nobody else can
  /// claim.
  bool park_until(wait_reason reason, time_point deadline) noexcept;

  /// After the wait: what was given to the claim that won.
  [[nodiscard]] const void* winner() const noexcept { return winner_.load(std::memory_order_relaxed); }

 private:
  [[nodiscard]] const void* token() const noexcept {
    return !blocks_thread_ ? static_cast<const void*>(goroutine_) : this;
  }
  void wake_thread() noexcept;
  void block_thread(wait_reason reason, time_point deadline) noexcept;
  [[nodiscard]] bool sleep_until_woken(time_point deadline) noexcept;

  goroutine* goroutine_ = nullptr;  ///< Null on a plain thread.
  std::atomic<const void*> winner_{nullptr};
  platform::futex signal_{0};  ///< For a thread.
  waker_count wakers_;
  bool blocks_thread_ = true;
};

/// Claims and wakes a waiter at a deadline, with the waiter itself as the winner. It lives until the wait has ended.
class timeout final : timer_entry {
 public:
  timeout(waiter& target, time_point deadline) noexcept : target_(target) { arm_timer(*this, deadline); }
  ~timeout() override {
    if (target_.winner() != &target_) {
      disarm();
    }
  }

 private:
  time_point fire(time_point now) noexcept override;

  waiter& target_;
};

/// Under the queue's lock: takes nodes from the front until one's waiter is won. Null if there is none.
[[nodiscard]] inline wait_node* claim_first(wait_queue& queue) noexcept {
  wait_node* node = nullptr;
  do {
    node = queue.pop_front();
  } while (node != nullptr && !node->owner->claim(node));
  return node;
}

/// Under the queue's lock: empties it, and returns the nodes whose waiters were won.
[[nodiscard]] inline wait_queue claim_all(wait_queue& queue) noexcept {
  wait_queue won;
  while (wait_node* const node = claim_first(queue)) {
    won.push_back(*node);
  }
  return won;
}

/// Wakes every waiter of a queue that the caller has taken for itself, and whose waiters are all won or have one waker.
inline void wake_all(wait_queue queue) noexcept {
  for (wait_node* node = queue.front(); node != nullptr;) {
    std::exchange(node, node->next)->owner->wake();
  }
}

inline void order_before_all(const wait_queue& won) noexcept {
  if constexpr (race_detector) {
    for (const wait_node* node = won.front(); node != nullptr; node = node->next) {
      node->owner->order_before();
    }
  }
}

/// Steps 1, 2 and 5 for a single queue, whose lock the caller holds and this releases. False if the deadline won.
/// `once_queued` runs after the release.
template <std::invocable Action = void (*)()>
bool wait_in(
    wait_queue& queue, spin_lock& lock, wait_reason reason, time_point deadline = never, void* payload = nullptr,
    Action once_queued = [] {}) noexcept {
  waiter self(deadline == never ? waker_count::one : waker_count::multiple);
  wait_node node{{}, &self, payload};
  queue.push_back(node);
  lock.unlock();
  once_queued();
  if (deadline == never) {
    self.park(reason);
    return true;
  }
  if (self.park_until(reason, deadline)) {
    return true;
  }
  const std::scoped_lock guard(lock);
  if (node.linked()) {
    queue.erase(node);
  }
  return false;
}

}  // namespace weft::detail

#pragma GCC visibility pop
