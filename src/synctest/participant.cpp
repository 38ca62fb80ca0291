#include "synctest/bubble.hpp"

namespace weft::detail {

participant::participant(bubble_state& home) noexcept : bubble_member(home.id_, home.order_.has_value()), home_(home) {}

time_point participant::now() const noexcept {
  const race_disable_scope hidden;
  return home_.now_.load(std::memory_order_relaxed);
}

bool participant::arm(timer_entry& alarm, time_point deadline) noexcept {
  const race_disable_scope hidden;
  const bool was_pending = alarm.arm(home_.alarms_, deadline).was_pending;
  if (deadline <= now()) {
    home_.pass_on(bubble_state::guard(home_.lock_));
  }
  return was_pending;
}

void participant::adopt(goroutine& child) noexcept {
  const race_disable_scope hidden;
  if (this != &home_.clock_) {
    home_.free_ended();
  }
  // NOLINTBEGIN(bugprone-unhandled-exception-at-new): starting a goroutine cannot fail.
  auto& member = *new participant(home_);
  if (child.extras == nullptr) {
    child.extras = new goroutine_extras;
  }
  // NOLINTEND(bugprone-unhandled-exception-at-new)
  child.extras->member = &member;
  child.extras->bubble = bubble;
  member.goroutine_ = &child;
  member.last_seen_ = last_seen_;
  member.runner_ = std::exchange(child.run, run);
  member.listener_ = std::atomic_ref(child.listener).exchange(&member, std::memory_order_relaxed);

  bubble_state::guard hold(home_.lock_);
  if (std::exchange(home_.is_new_, false)) {
    home_.root_ = &member;
  }
  ++home_.members_;
  ++home_.running_;
  home_.others_.push_back(member);
  if (seeded) {
    home_.order_->rank_afresh(member);
    home_.start_contending(member);
  }
  home_.pass_on(std::move(hold));
}

void participant::run(closure_storage& storage) {
  auto& self = static_cast<participant&>(*member_of(static_cast<goroutine&>(storage)));
  self.resumed();
  self.runner_(storage);
  if (const machine* const m = this_machine(); m != nullptr && m->releases_stack_at != nullptr) {
    self.about_to_wait(self.goroutine_->reason);
  }
}

void participant::goroutine_failed(const std::exception_ptr& exception) noexcept {
  if (listener_ != nullptr) {
    listener_->goroutine_failed(exception);
  } else {
    fail(exception);
  }
}

void participant::fail(const std::exception_ptr& exception) noexcept {
  race_release(&home_);
  const race_disable_scope hidden;
  bubble_state::guard hold(home_.lock_);
  if (!home_.has_failed()) {
    home_.exception_ = exception;
  }
  home_.pass_on(std::move(hold));
}

void participant::goroutine_ended() noexcept {
  if (listener_ != nullptr) {
    listener_->goroutine_ended();
  }
  race_release(&home_);
  const race_disable_scope hidden;
  bubble_state::guard hold(home_.lock_);
  if (home_.root_ == this) {
    home_.root_ = nullptr;
  }
  --home_.members_;
  --home_.running_;
  home_.take_turn_from(*this);
  home_.others_.erase(*this);
  home_.ended_.push_back(*this);
  home_.pass_on(std::move(hold));
}

void participant::yield_schedule_token(yield_reason offer) noexcept {
  race_release(&home_);
  const race_disable_scope hidden;
  if (this == &home_.clock_) {
    return;
  }
  bubble_state::guard hold(home_.lock_);
  if (offer == yield_reason::yield) {
    home_.order_->note_yield(*this);
  }
  const auto randomness = static_cast<std::uint32_t>(1 + home_.order_->below(UINT32_MAX));
  home_.take_turn_from(*this);
  home_.start_contending(*this);
  home_.pass_on(std::move(hold));
  resumed();
  this_thread_state().random = randomness;
}

bool participant::is_durable(wait_reason reason) const noexcept {
  switch (reason) {
    case wait_reason::chan_send:
    case wait_reason::chan_receive:
    case wait_reason::select:
    case wait_reason::wait_group:
      return !involves_outside;
    case wait_reason::chan_send_nil:
    case wait_reason::chan_receive_nil:
    case wait_reason::select_no_cases:
    case wait_reason::sleep:
    case wait_reason::semaphore:
    case wait_reason::condition_variable:
    case wait_reason::pull:
    case wait_reason::run:
    case wait_reason::synctest_wait:
      return true;
    case wait_reason::mutex_lock:
    case wait_reason::shared_mutex_lock:
    case wait_reason::shared_mutex_lock_shared:
      return seeded;  // An order can repeat only if no outsider holds the lock.
    default:
      return false;
  }
}

void participant::about_to_wait(wait_reason reason) noexcept {
  race_release(&home_);
  const race_disable_scope hidden;
  const bool durable = is_durable(reason);
  const machine* const m = this_machine();
  bubble_state::guard hold(home_.lock_);
  if (early_wakes_ != 0) {
    --early_wakes_;
    return;
  }
  goroutine_->extras->waits_durably.store(durable, std::memory_order_relaxed);
  phase_ = durable ? phase::blocked_durably : phase::blocked;
  pinned_to_ = m->thread_lock_count != 0 ? m : nullptr;
  --home_.running_;
  home_.wakeable_ += durable ? 0 : 1;
  home_.disturbed_ = home_.disturbed_ || !durable;
  home_.take_turn_from(*this);
  home_.pass_on(std::move(hold));
}

void participant::woken() noexcept {
  const race_disable_scope hidden;
  bubble_state::guard hold(home_.lock_);
  if (std::exchange(awaits_turn_, false) || home_.abandoned_) {
    return;
  }
  if (phase_ == phase::running) {
    ++early_wakes_;
    return;
  }
  goroutine_->extras->waits_durably.store(false, std::memory_order_relaxed);
  home_.wakeable_ -= std::exchange(phase_, phase::running) == phase::blocked ? 1U : 0U;
  ++home_.running_;
  if (seeded) {
    home_.start_contending(*this);
  }
  home_.pass_on(std::move(hold));
}

void participant::resumed() noexcept {
  const race_disable_scope hidden;
  bubble_state::guard hold(home_.lock_);
  if (home_.abandoned_ || (seeded && !has_turn_)) {
    waiter self;
    turn_waiter_ = &self;
    awaits_turn_ = true;
    pinned_to_ = this_machine()->thread_lock_count != 0 ? this_machine() : nullptr;
    hold.unlock();
    self.park(wait_reason::synctest_turn);
  }
  if (const time_point time = now(); std::exchange(last_seen_, time) != time || seeded) {
    race_acquire(&home_);
  }
}

void participant::await_quiet() {
  const race_disable_scope hidden;
  waiter self;
  bubble_state::guard hold(home_.lock_);
  if (home_.quiet_waiter_ != nullptr) {
    hold.unlock();
    throw_panic("wait already in progress");
  }
  home_.quiet_waiter_ = &self;
  hold.unlock();
  self.park(wait_reason::synctest_wait);
  race_acquire(&home_);
}

bool participant::is_at_rest() const noexcept {
  return goroutine_->context.load(std::memory_order_acquire) != nullptr ||
         (pinned_to_ != nullptr &&
          pinned_to_->unwind_context.reason.load(std::memory_order_acquire) != suspend_reason::none);
}

}  // namespace weft::detail
