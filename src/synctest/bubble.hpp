// One bubble. A *supervisor*, a goroutine that is not in it, moves its clock, fires its alarms and judges its end.
//
// A member counts as running from the moment that it is started or woken, and its waker does that while still counted
// itself. So when the count is zero, nothing inside can happen any more until the supervisor acts.
//
// With a seed, one member at a time holds the *turn*. The others that could run are contenders: the scheduler runs them
// as usual, but each parks again before it reaches the program's code. The holder's actions are thus the only ones that
// change the list of contenders, which is why the choices repeat. While an alarm is due the clock contends too, so
// a timeout can win or lose against what else happens at that instant.
//
// All this is hidden from ThreadSanitizer. It is told only that whatever has come to rest in the bubble happens before
// the next turn, the next move of the clock, the return of `wait`, and the end.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>

#include "sched/bubble.hpp"
#include "sched/waiter.hpp"
#include "synctest/turn_order.hpp"
#include "weft/synctest/bubble.hpp"

namespace weft::detail {

class bubble_state;

/// It stands between its goroutine and that one's own runner and listener.
class participant final : public bubble_member, public contender {
 public:
  explicit participant(bubble_state& home) noexcept;

  [[nodiscard]] time_point now() const noexcept override;
  bool arm(timer_entry& alarm, time_point deadline) noexcept override;
  void adopt(goroutine& child) noexcept override;
  void fail(const std::exception_ptr& exception) noexcept override;
  void yield_schedule_token(yield_reason offer) noexcept override;
  void about_to_wait(wait_reason reason) noexcept override;
  void woken() noexcept override;
  void resumed() noexcept override;

  /// `synctest::wait`.
  void await_quiet();

 private:
  friend bubble_state;
  enum class phase : std::uint8_t { running, blocked_durably, blocked };

  static void run(closure_storage& storage);
  void goroutine_failed(const std::exception_ptr& exception) noexcept override;
  void goroutine_ended() noexcept override;

  [[nodiscard]] bool is_durable(wait_reason reason) const noexcept;
  /// Whether the wait that it has announced has come about, as a traceback would see it.
  [[nodiscard]] bool is_at_rest() const noexcept;

  bubble_state& home_;
  goroutine* goroutine_ = nullptr;
  closure_runner runner_ = nullptr;
  completion* listener_ = nullptr;
  time_point last_seen_ = synctest::epoch;  ///< The time when it last went on from a wait.

  // Under the bubble's lock.
  phase phase_ = phase::running;
  int early_wakes_ = 0;
  bool has_turn_ = false;          ///< It may run the program's code. It stays so if the turn is taken from it.
  bool awaits_turn_ = false;       ///< The next wake is the bubble's own.
  waiter* turn_waiter_ = nullptr;  ///< Null once that wake is on its way.
  const machine* pinned_to_ = nullptr;
};

/// The functions are for the supervisor.
class bubble_state : public list_link<bubble_state>, immovable {
 public:
  bubble_state(const synctest::options& options, bubble_id id, timer_queue& alarms) noexcept;
  ~bubble_state();

  /// Calls `start`, and returns when the bubble can go no further. Any goroutine that is left then never runs again.
  [[nodiscard]] std::optional<synctest::problem> supervise(callback start);

  [[nodiscard]] bool has_goroutines() const noexcept { return members_ != 0; }
  [[nodiscard]] const std::exception_ptr& exception() const noexcept { return exception_; }
  /// Whether real time or another thread has had a say in the order.
  [[nodiscard]] bool was_disturbed() const noexcept { return disturbed_; }

 private:
  friend participant;
  using guard = std::unique_lock<spin_lock>;

  // Under the lock.
  [[nodiscard]] bool alarm_is_due() const noexcept;
  [[nodiscard]] bool has_failed() const noexcept { return exception_ || out_of_steps_; }
  [[nodiscard]] bool is_still() const noexcept;
  [[nodiscard]] bool needs_watching() const noexcept { return running_ != 0 && (order_ || has_failed()); }
  [[nodiscard]] bool clock_may_act() const noexcept { return order_ ? holder_ == &clock_ : alarm_is_due(); }
  void start_contending(participant& member) noexcept;
  void take_turn_from(participant& member) noexcept;
  [[nodiscard]] waiter* give_turn() noexcept;

  // These take the lock held, and release it.
  /// Wakes whoever must act next. After the release it touches nothing but their waiters.
  void pass_on(guard hold) noexcept;
  void fire_alarms(guard hold);
  void doze(guard hold);
  void abandon(guard hold) noexcept;

  /// Has the calling goroutine, the supervisor, start goroutines and read the clock as a member does.
  void act_inside(callback action);
  void free_ended() noexcept;

  const bubble_id id_;
  const synctest::limits limits_;
  timer_queue& alarms_;
  std::atomic<time_point> now_{synctest::epoch};  ///< Changes only while no member runs.

  spin_lock lock_;  ///< Guards all that follows.
  std::optional<turn_order> order_;
  participant clock_;
  list<contender> contenders_;
  list<contender> others_;
  list<contender> ended_;  ///< A goroutine ends inside the scheduler, which may not free.
  const participant* holder_ = nullptr;
  const participant* root_ = nullptr;  ///< Null once it has ended.
  std::size_t members_ = 0;
  std::size_t running_ = 0;
  std::size_t turns_ = 0;     ///< The members that have `has_turn_`.
  std::size_t wakeable_ = 0;  ///< Those that are blocked on something outside.
  std::uint64_t steps_ = 0;
  std::uint64_t steps_seen_ = 0;
  int vain_looks_ = 0;  ///< Since the supervisor last saw a step taken.
  waiter* quiet_waiter_ = nullptr;
  wait_queue supervisor_;
  bool is_new_ = true;  ///< No goroutine has been started.
  bool supervisor_watches_ = false;
  bool out_of_steps_ = false;
  bool disturbed_ = false;
  bool abandoned_ = false;
  std::exception_ptr exception_;
};

}  // namespace weft::detail
