// `has_waiters` is set under the guard while the counter is above zero, and cleared under the guard by whoever brought
// the counter to zero. While it is set nobody returns from `wait`, so the group is still there for that second step.
#include "weft/sync/wait_group.hpp"

#include <mutex>

#include "sched/stackless.hpp"
#include "weft/sched/go.hpp"

namespace weft {

class wait_group::zero_wait {
 public:
  using parked = detail::queued<>;

  /// What to do if the counter is above zero again after the wake.
  enum class on_reuse : bool { panic, wait_again };

  zero_wait(wait_group& group, on_reuse policy) noexcept : group_(group), policy_(policy) {}

  [[nodiscard]] detail::parking start(detail::wait_slot<parked>& slot) const noexcept {
    if (group_.must_wait()) {
      return park_in_queue(slot, group_.waiters_, group_.guard_, detail::wait_reason::wait_group);
    }
    detail::race_acquire(&group_.waiters_);
    return {};
  }

  [[nodiscard]] bool finish(const parked& /*own*/) const {
    detail::race_acquire(&group_.waiters_);
    const bool is_zero = group_.state_.load(std::memory_order_acquire) == 0;
    group_.inside_.fetch_sub(1, std::memory_order_release);
    if (!is_zero && policy_ == on_reuse::panic) {
      const detail::race_enable_scope seen;
      detail::throw_panic("sync: WaitGroup is reused before previous Wait has returned");
    }
    return is_zero;
  }

 private:
  wait_group& group_;
  on_reuse policy_;
};

wait_group::~wait_group() {
  const detail::race_disable_scope hidden;
  detail::complete(zero_wait(*this, zero_wait::on_reuse::wait_again));
  while (inside_.load(std::memory_order_acquire) != 0) {
    yield();
  }
  guard_.await_release();
}

void wait_group::begin_add_beside_bubbles(std::int64_t delta) noexcept {
  constexpr const char* mixed = "sync: WaitGroup.Add called from inside and outside synctest bubble";
  const detail::race_disable_scope hidden;
  detail::reach_scheduling_point();
  if (delta <= 0) {
    return;
  }
  if (state_.load(std::memory_order_acquire) < one) {
    bubble_.store(detail::own_bubble(), std::memory_order_relaxed);
  } else if (!detail::check_ownership(bubble_.load(std::memory_order_relaxed), mixed) && detail::own_bubble() != 0) {
    detail::fatal(mixed);
  }
}

void wait_group::settle(std::int64_t after, std::int64_t delta) {
  if (after < 0 || delta > 0) {
    state_.fetch_sub(delta * one, std::memory_order_relaxed);
    detail::throw_panic(after < 0 ? "sync: negative WaitGroup counter"
                                  : "sync: WaitGroup misuse: Add called concurrently with Wait");
  }
  if (delta == 0) {
    return;  // Whoever reached zero is doing the rest.
  }
  guard_.lock();
  const detail::wait_queue released = std::exchange(waiters_, {});
  state_.fetch_and(~has_waiters, std::memory_order_release);
  guard_.unlock();
  detail::wake_all(released);
}

void wait_group::goroutines_have_ended(std::int64_t count) noexcept {
  try {
    add(-count);
  } catch (...) {
    detail::die_of_panic(std::current_exception());
  }
}

bool wait_group::must_wait() noexcept {
  detail::scheduling_point();
  if (state_.load(std::memory_order_acquire) == 0) {
    return false;
  }
  if (detail::bubble_member* const member = detail::own_member()) {
    member->involves_outside = bubble_.load(std::memory_order_relaxed) != member->bubble;
  }
  guard_.lock();
  std::int64_t seen = state_.load(std::memory_order_acquire);
  while (seen != 0 && !state_.compare_exchange_weak(seen, seen | has_waiters, std::memory_order_acquire)) {
  }
  if (seen == 0) {
    guard_.unlock();
    return false;
  }
  inside_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

bool wait_group::poll_completion(detail::queue_room& room, detail::wait_stage stage) {
  const detail::race_disable_scope hidden;
  return detail::poll_wait<zero_wait>(room, stage, *this, zero_wait::on_reuse::panic);
}

void wait_group::wait() {
  const detail::race_disable_scope hidden;
  detail::complete(zero_wait(*this, zero_wait::on_reuse::panic));
}

}  // namespace weft
