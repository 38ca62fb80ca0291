#include "synctest/bubble.hpp"

#include <algorithm>

#include "weft/sched/go.hpp"

namespace weft::detail {
namespace {

/// Patience is counted in looks, so that a process that was stopped as a whole has not used it up.
constexpr int looks_in_patience = 20;
/// How long a bubble that has failed may go on without a step, before its failure ends the process.
constexpr int looks_after_failure = 10 * looks_in_patience;

}  // namespace

bubble_state::bubble_state(const synctest::options& options, bubble_id id, timer_queue& alarms) noexcept
    : id_(id), limits_(options.limits), alarms_(alarms), order_(options.seed), clock_(*this) {}

bubble_state::~bubble_state() { free_ended(); }

void bubble_state::free_ended() noexcept {
  const race_disable_scope hidden;
  list<contender> gone;
  {
    const std::scoped_lock hold(lock_);
    gone = std::exchange(ended_, {});
  }
  while (contender* const one = gone.pop_front()) {
    delete static_cast<participant*>(one);
  }
}

bool bubble_state::alarm_is_due() const noexcept {
  return !has_failed() && alarms_.earliest() <= now_.load(std::memory_order_relaxed);
}

bool bubble_state::is_still() const noexcept {
  return out_of_steps_ ? turns_ == 0 : running_ == 0 && (wakeable_ == 0 || has_failed());
}

void bubble_state::start_contending(participant& member) noexcept {
  others_.erase(member);
  contenders_.push_back(member);
}

void bubble_state::take_turn_from(participant& member) noexcept {
  turns_ -= std::exchange(member.has_turn_, false) ? 1U : 0U;
  if (holder_ == &member) {
    holder_ = nullptr;
  }
}

waiter* bubble_state::give_turn() noexcept {
  const bool clock_contends = alarm_is_due();
  if (!order_ || holder_ != nullptr || out_of_steps_ || (contenders_.empty() && !clock_contends)) {
    return nullptr;
  }
  if (++steps_ > limits_.steps) {
    out_of_steps_ = true;
    return nullptr;
  }
  if (clock_contends) {
    contenders_.push_back(clock_);
  }
  auto& chosen = static_cast<participant&>(order_->choose(contenders_));
  if (clock_contends) {
    contenders_.erase(clock_);
  }
  holder_ = &chosen;
  if (&chosen != &clock_) {
    contenders_.erase(chosen);
    others_.push_back(chosen);
    chosen.has_turn_ = true;
    ++turns_;
  }
  return std::exchange(chosen.turn_waiter_, nullptr);
}

void bubble_state::pass_on(guard hold) noexcept {
  waiter* const chosen = give_turn();
  const bool needs_supervisor = is_still() || clock_may_act() || (needs_watching() && !supervisor_watches_);
  const wait_node* const supervisor = needs_supervisor ? claim_first(supervisor_) : nullptr;
  hold.unlock();
  if (supervisor != nullptr) {
    supervisor->owner->wake();
  }
  if (chosen != nullptr) {
    chosen->wake();
  }
}

void bubble_state::act_inside(callback action) {
  goroutine_extras& own = *this_machine()->current->extras;
  own.member = &clock_;
  const defer leave{[&] { own.member = nullptr; }};
  action();
}

void bubble_state::fire_alarms(guard hold) {
  const std::uint64_t choice = order_ ? order_->below(UINT32_MAX) : 0;
  hold.unlock();
  auto fire = [&] {
    if (order_) {
      alarms_.run_one(clock_.now(), choice);
    } else {
      alarms_.run(clock_.now());
    }
  };
  act_inside(callback(fire));
  hold.lock();
  holder_ = nullptr;
  pass_on(std::move(hold));
}

void bubble_state::doze(guard hold) {
  supervisor_watches_ = needs_watching();
  const time_point next_look =
      supervisor_watches_ ? std::min(interval(limits_.patience / looks_in_patience).from_now(), latest) : never;
  if (wait_in(supervisor_, *hold.release(), wait_reason::synctest_run, next_look)) {
    return;
  }
  hold = guard(lock_);
  vain_looks_ = std::exchange(steps_seen_, steps_) == steps_ ? vain_looks_ + 1 : 0;
  if (!has_failed()) {
    vain_looks_ = std::min(vain_looks_, looks_in_patience);
  } else if (vain_looks_ > looks_after_failure && !is_still()) {
    hold.unlock();
    if (exception_) {
      die_of_panic(exception_);
    }
    fatal("synctest: the limit of steps is reached, and a goroutine does not stop");
  }
  // The holder may be waiting for a contender in a way that weft cannot see, such as a `std::mutex`.
  if (vain_looks_ >= looks_in_patience && holder_ != &clock_ && (!contenders_.empty() || alarm_is_due())) {
    disturbed_ = true;
    holder_ = nullptr;
    pass_on(std::move(hold));
  }
}

void bubble_state::abandon(guard hold) noexcept {
  abandoned_ = true;
  const auto all_rest = [](const list<contender>& members) {
    const contender* one = members.front();
    while (one != nullptr && static_cast<const participant*>(one)->is_at_rest()) {
      one = one->next;
    }
    return one == nullptr;
  };
  while (!all_rest(contenders_) || !all_rest(others_)) {
    hold.unlock();
    waiter().park_until(wait_reason::synctest_run, real_now() + std::chrono::microseconds(50));
    hold.lock();
  }
}

std::optional<synctest::problem> bubble_state::supervise(callback start) {
  using synctest::problem;
  act_inside(start);
  const race_disable_scope hidden;
  const defer order_after_members{[this] { race_acquire(this); }};
  for (;;) {
    guard hold(lock_);
    if (clock_may_act()) {
      fire_alarms(std::move(hold));
    } else if (!is_still()) {
      doze(std::move(hold));
    } else if (has_failed()) {
      abandon(std::move(hold));
      return exception_ ? problem::exception : problem::livelock;
    } else if (waiter* const quiet = std::exchange(quiet_waiter_, nullptr)) {
      hold.unlock();
      quiet->wake();
    } else if (members_ == 0) {
      return std::nullopt;
    } else if (const time_point due = alarms_.earliest(); root_ != nullptr && due < latest) {
      now_.store(std::max(due, clock_.now()), std::memory_order_relaxed);
      if (order_) {
        order_->rank_afresh(clock_);
      }
      pass_on(std::move(hold));
    } else {
      const problem found = root_ != nullptr ? problem::deadlock : problem::leak;
      abandon(std::move(hold));
      return found;
    }
  }
}

}  // namespace weft::detail
