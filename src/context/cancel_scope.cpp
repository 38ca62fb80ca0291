#include "context/cancel_scope.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <span>

#include "sched/spawn.hpp"
#include "sched/waiter.hpp"
#include "weft/sched/detail/shard.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail {

cancel_scope::cancel_scope(time_point deadline, error&& timeout_cause) noexcept
    : channel(element_traits<unit>::type, 0, nullptr), deadline_(deadline), cause_(std::move(timeout_cause)) {}

cancel_scope::~cancel_scope() { delete[] shards_.load(std::memory_order_relaxed); }

bool cancel_scope::claim(phase next) noexcept {
  phase expected = phase::live;
  return phase_.compare_exchange_strong(expected, next);
}

cancel_scope::brood& cancel_scope::brood_for_new_child() noexcept {
  constexpr std::uint8_t many = 200;
  if (shard* const all = shards_.load(std::memory_order_acquire)) {
    return all[shard_hint() & (shard_count() - 1)];
  }
  if (!had_children_.load()) {
    had_children_.store(true);
  }
  const auto births = static_cast<std::uint8_t>(births_.load(std::memory_order_relaxed) + 1);
  births_.store(births, std::memory_order_relaxed);
  if (births == many && !in_seeded_bubble()) {
    auto* made = new (std::nothrow) shard[shard_count()];
    if (const std::scoped_lock hold(first_brood_.lock); shards_.load(std::memory_order_relaxed) == nullptr) {
      shards_.store(std::exchange(made, nullptr), std::memory_order_release);
    }
    delete[] made;
  }
  return first_brood_;
}

template <std::invocable<cancel_scope::brood&> Visit>
void cancel_scope::for_each_brood(Visit visit) noexcept {
  if (!had_children_.load()) {
    return;
  }
  const auto visit_locked = [&](brood& one) {
    const std::scoped_lock hold(one.lock);
    visit(one);
  };
  visit_locked(first_brood_);
  if (shard* const all = shards_.load(std::memory_order_acquire)) {
    std::for_each(all, all + shard_count(), visit_locked);
  }
}

void cancel_scope::attach(cancel_scope* parent, bool deadline_is_past) noexcept {
  const bool has_own_deadline = deadline_ < (parent != nullptr ? parent->deadline_ : never);
  has_timer_ = has_own_deadline && !deadline_is_past;
  if (parent != nullptr) {
    deadline_ = std::min(deadline_, parent->deadline_);
  }
  // The cause of a timeout is taken first: once this is linked, the parent's canceller may overwrite it.
  const error timeout_cause = has_own_deadline && deadline_is_past ? cause_ : error();
  if (parent != nullptr) {
    parent_ = parent;
    place_ = &parent->brood_for_new_child();
    {
      const std::scoped_lock hold(place_->lock);
      place_->members.push_back(*this);
      ++place_->size;
    }
    if (parent->phase_.load() != phase::live) {
      parent->await_cancellation();
      cancel(parent->reason_, parent->cause_);
      return;
    }
  }
  if (has_timer_) {
    race_release(&deadline_);
    arm_timer(*this, deadline_);
  } else if (has_own_deadline) {
    cancel(errc::deadline_exceeded, timeout_cause);
  }
}

time_point cancel_scope::fire(time_point /*now*/) noexcept {
  // Cancelling frees memory and runs stop callbacks, so it takes a goroutine.
  if (pins_.add_unless_zero()) {
    start_goroutine(
        [](closure_storage& storage) {
          auto* const self = started_with<cancel_scope>(storage);
          race_acquire(&self->deadline_);
          if (self->claim(phase::spreading)) {
            self->spread(phase::spreading, errc::deadline_exceeded, error(self->cause_));
          } else {
            self->unpin();
          }
        },
        this);
  }
  return never;
}

void cancel_scope::await_cancellation() const noexcept {
  for (backoff pace; phase_.load(std::memory_order_acquire) == phase::spreading;) {
    pace.wait();
  }
}

void cancel_scope::cancel(errc reason, const error& cause) noexcept {
  if (phase_.load(std::memory_order_acquire) == phase::cancelled) {
    return;
  }
  pin();  // A goroutine that this wakes may destroy the very handle that it was called on.
  if (claim(phase::spreading)) {
    spread(phase::spreading, reason, cause);
  } else {
    await_cancellation();
    unpin();
  }
}

void cancel_scope::spread(phase fate, errc reason, const error& cause) noexcept {
  const bool cancelling = fate == phase::spreading;
  cancel_scope* last = this;
  wait_queue waiters;
  for (cancel_scope* one = this; one != nullptr; one = one->next_claimed_) {
    if (cancelling) {
      one->reason_ = reason;
      one->cause_ = one == this ? cause : cause_;
      one->shut(&waiters);
      if (one->has_timer_) {
        one->disarm();
      }
    }
    one->for_each_brood([&](brood& children) {
      for (child_link* link = children.members.front(); link != nullptr; link = link->next) {
        auto& child = static_cast<cancel_scope&>(*link);
        // A child that is being freed waits for this lock, and is whole until then.
        const bool affected = cancelling || (!child.is_reachable() && !child.has_own_trigger());
        if (affected && child.claim(fate) && child.pins_.add_unless_zero()) {
          last = last->next_claimed_ = &child;
        } else if (cancelling && child.pins_.is_held()) {
          child.await_cancellation();  // Its canceller takes only locks that are further down.
        }
      }
    });
  }
  for (cancel_scope* one = this; cancelling && one != nullptr; one = one->next_claimed_) {
    one->phase_.store(phase::cancelled, std::memory_order_release);
  }
  if (const race_disable_scope hidden; !waiters.empty()) {
    wake_all(waiters);
  }
  for (cancel_scope* one = this; one != nullptr; one = one->next_claimed_) {
    one->settled(cancelling ? phase::cancelled : phase::inert);
  }
  // The program's code runs last, when nobody is waiting for this any more.
  for (cancel_scope* one = this; one != nullptr;) {
    race_acquire(&one->stop_source_);  // `shut` took the lock hidden.
    if (cancelling && one->stop_source_.stop_possible()) {
      // `~stop_callback` waits for a running callback only if it is called on another thread than `request_stop`.
      const thread_lock stay_on_thread;
      one->stop_source_.request_stop();
    }
    std::exchange(one, one->next_claimed_)->unpin();
  }
}

std::stop_token cancel_scope::stop_token() {
  std::stop_source fresh;
  const std::scoped_lock hold(lock_);
  if (is_closed()) {  // The canceller may not have come to `stop_source_` yet.
    fresh.request_stop();
    return fresh.get_token();
  }
  if (!stop_source_.stop_possible()) {
    stop_source_ = std::move(fresh);
  }
  race_release(&stop_source_);
  return stop_source_.get_token();
}

bool cancel_scope::is_observable(const cancel_context& ctx) noexcept {
  const auto& scope = static_cast<const cancel_scope&>(*chan_access::core(ctx.done()));
  return !scope.is_unique() || scope.had_children_.load() || scope.stop_source_.stop_possible();
}

bool cancel_scope::has_parent_that_can_be_cancelled() const noexcept {
  return parent_ != nullptr && parent_->phase_.load() != phase::inert;
}

void cancel_scope::unreferenced() noexcept {
  if (!had_children_.load()) [[likely]] {
    unpin();
    return;
  }
  for_each_brood([this](brood& children) {
    children.counted = true;
    pins_.add(children.size);
  });
  // Callbacks below would wait for ever, and keep all this alive, unless they are told that nothing can happen.
  orphaned_.store(true);
  if (!has_own_trigger() && !has_parent_that_can_be_cancelled() && claim(phase::inert)) {
    spread(phase::inert, reason_, {});
  } else {
    unpin();
  }
}

void cancel_scope::unpin() noexcept {
  for (cancel_scope* one = this; one != nullptr && one->pins_.drop();) {
    if (one->has_timer_) {
      one->disarm();
    }
    cancel_scope* pinned_parent = nullptr;
    if (brood* const place = one->place_) {
      const std::scoped_lock hold(place->lock);
      place->members.erase(*one);
      --place->size;
      pinned_parent = place->counted ? one->parent_ : nullptr;
    }
    delete std::exchange(one, pinned_parent);
  }
}

}  // namespace weft::detail
