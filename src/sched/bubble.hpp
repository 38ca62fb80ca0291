// How `synctest` follows the goroutines of a bubble. Each has a `bubble_member`, which hears of its every wait and
// wake, is its clock, and gives its children members too. The scheduler itself runs them like any others.
#pragma once

#include <atomic>
#include <exception>

#include "sched/machine.hpp"
#include "weft/sched/detail/bubble.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

enum class yield_reason : bool { operation, yield };

/// All but `woken` is for its goroutine, outside any non-preemptible section.
class bubble_member : public completion {
 public:
  [[nodiscard]] virtual time_point now() const noexcept = 0;
  /// Replaces `arm_timer`.
  virtual bool arm(timer_entry& timer, time_point deadline) noexcept = 0;
  /// `child` is about to be launched.
  virtual void adopt(goroutine& child) noexcept = 0;
  /// Fails the bubble, for an exception that would otherwise end the process.
  virtual void fail(const std::exception_ptr& exception) noexcept = 0;

  /// Only with a seed. Returns when this goroutine has the schedule token again, with `random_below` seeded for one
  /// operation.
  virtual void yield_schedule_token(yield_reason offer) noexcept = 0;

  // Around every wait. `woken` comes from the waker, before the goroutine can go on, and may be the first of the three.
  virtual void about_to_wait(wait_reason reason) noexcept = 0;
  virtual void woken() noexcept = 0;
  virtual void resumed() noexcept = 0;

  const bubble_id bubble;
  const bool seeded;
  bool involves_outside = false;  ///< Its latest operation was on a channel or a group that is not the bubble's.
  bool holds_schedule_token = false;

 protected:
  bubble_member(bubble_id id, bool has_seed) noexcept : bubble(id), seeded(has_seed) {}
  ~bubble_member() = default;
};

[[nodiscard]] inline bubble_member* member_of(const goroutine& g) noexcept {
  return g.extras != nullptr ? g.extras->member : nullptr;
}

[[nodiscard, gnu::cold]] bubble_member* find_own_member() noexcept;

/// Null outside a bubble. Null in a non-preemptible section too, where the thread works for the scheduler and not for
/// its goroutine.
[[nodiscard, gnu::always_inline]] inline bubble_member* own_member() noexcept {
  if (bubbles_exist()) [[unlikely]] {
    return find_own_member();
  }
  return nullptr;
}

/// There, no choice may depend on real time or on the P.
[[nodiscard]] inline bool in_seeded_bubble() noexcept {
  const bubble_member* const member = own_member();
  return member != nullptr && member->seeded;
}

/// False, with nothing done, unless the caller is in a seeded bubble and may wait here.
[[gnu::cold]] bool try_yield_schedule_token(yield_reason offer) noexcept;

/// Whether the caller is on the same side as something made in `owner`. If that is a bubble that still runs and the
/// caller is not in it, this is a fatal error: the bubble could not tell when its goroutines are blocked for good.
[[gnu::cold]] bool check_ownership(bubble_id owner, const char* error_message) noexcept;

/// A `scheduling_point` that may be followed by a wait, on things that `all_own` says are the bubble's or not.
[[gnu::cold]] void begin_operation(bool all_own) noexcept;

/// A scope with no scheduling point, for a goroutine that is queued for a wait already.
class schedule_token_scope : immovable {
 public:
  schedule_token_scope() noexcept
      : member_(own_member()), kept_(member_ != nullptr && std::exchange(member_->holds_schedule_token, true)) {}
  ~schedule_token_scope() {
    if (member_ != nullptr) {
      member_->holds_schedule_token = kept_;
    }
  }

 private:
  bubble_member* member_;
  bool kept_;
};

/// Tells the caller's bubble, if it has one, of a wait that lasts as long as this.
class member_wait : immovable {
 public:
  explicit member_wait(wait_reason reason) noexcept
      : member_(reason != wait_reason::synctest_turn ? own_member() : nullptr) {
    if (member_ != nullptr) {
      member_->about_to_wait(reason);
    }
  }
  ~member_wait() {
    if (member_ != nullptr) {
      member_->resumed();
    }
  }

 private:
  bubble_member* member_;
};

/// Before `g` is let go on from a wait.
inline void tell_bubble_of_wake(const goroutine& g) noexcept {
  if (bubble_member* const member = member_of(g)) {
    member->woken();
  }
}

/// While one lives its bubble runs, and the hooks are on.
class bubble_registration : public list_link<bubble_registration>, immovable {
 public:
  bubble_registration() noexcept;
  ~bubble_registration();

  [[nodiscard]] bubble_id id() const noexcept { return id_; }

 private:
  bubble_id id_ = 0;
};

}  // namespace weft::detail

#pragma GCC visibility pop
