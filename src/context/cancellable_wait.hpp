#pragma once

#include <mutex>

#include "sched/waiter.hpp"
#include "weft/context/context.hpp"

namespace weft::detail {

/// A waiter in one queue that is also woken when a context is cancelled.
class cancellable_waiter : immovable {
 public:
  cancellable_waiter(const context& ctx, wait_queue& queue, spin_lock& lock, void* payload) noexcept
      : done_(chan_access::core(ctx.done()).get()), queue_(queue), lock_(lock), node_{{}, &self, payload} {}

  /// Joins the queue, whose lock the caller holds and this releases. False if there is no need to park.
  [[nodiscard]] bool enter() noexcept {
    queue_.push_back(node_);
    lock_.unlock();
    if (done_ == nullptr || done_->watch_close(watch_)) {
      return true;
    }
    done_ = nullptr;
    return !self.claim(&watch_);  // The queue may have been quicker.
  }

  /// After the wait. True only if it was woken through the queue.
  bool leave() noexcept {
    if (done_ != nullptr && self.winner() != &watch_) {
      done_->unwatch(watch_);
    }
    if (self.winner() == &node_) {
      return true;
    }
    const std::scoped_lock hold(lock_);
    if (node_.linked()) {
      queue_.erase(node_);
    }
    return false;
  }

  waiter self{waker_count::multiple};

 private:
  channel* done_;  ///< Null if it is not watched.
  wait_queue& queue_;
  spin_lock& lock_;
  wait_node node_;
  wait_node watch_{{}, &self, nullptr};
};

/// As `wait_in`, but the wait also ends when `ctx` is cancelled. True only if it was woken through the queue. After
/// false the node is out of the queue, and the lock is free.
[[nodiscard]] inline bool wait_in(const context& ctx, wait_queue& queue, spin_lock& lock, wait_reason reason,
                                  time_point deadline = never, void* payload = nullptr) noexcept {
  if (!ctx.done()) {
    return wait_in(queue, lock, reason, deadline, payload);
  }
  cancellable_waiter waiting(ctx, queue, lock, payload);
  if (waiting.enter()) {
    waiting.self.park_until(reason, deadline);
  }
  return waiting.leave();
}

}  // namespace weft::detail
