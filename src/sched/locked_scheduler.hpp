// The operations that move a P from one thread to another.
//
// No wake-up is lost, by this argument:
//   - Work on a P's own queues has a thread, the P's holder. If that thread stalls, sysmon takes the P. So waking a
//     thread to steal is only an optimisation, and needs no fence.
//   - Whoever makes a shard of the global queue non-empty then wakes a thread, unless one is spinning or no P is idle.
//     A thread that stops spinning or makes a P idle then looks at the global queue. All these accesses are
//     sequentially consistent, so one of the two sees the other. Whoever leaves work in a shard does the same.
//   - If there is no thread to wake, one is being started, and it looks at the queues before it sleeps.
//   - A P goes idle only when no thread is queued for one, and then some idle thread is told to wait for its timers.
//   - There is no new netpoll thread until the last has left the event source, or it could take the interrupt meant for
//     that one. The last is then on its way to a P, and finds a netpoll thread or becomes one like any other holder.
#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <ranges>

#include "sched/scheduler.hpp"

namespace weft::detail {

/// What an idle thread is about to sleep on.
struct sleep_plan {
  time_point deadline = never;
  event_source* source = nullptr;
};

/// Holds the scheduler's lock. Threads are woken only once it is released.
class locked_scheduler : immovable {
 public:
  locked_scheduler() noexcept { state.lock_.lock(); }
  ~locked_scheduler();

  [[nodiscard]] static constexpr lock_free_state& get_lock_free_state() noexcept {
    return scheduler::instance_.shared_;
  }

  // These take no lock. The caller keeps two from running at once.
  static void add_processor(processor& p) noexcept;
  /// It never falls, since a program may narrow the affinity mask of its main thread alone.
  static void raise_cpu_count(int count) noexcept;

  /// Ps that are now disabled leave at their holders' next checkpoints, or when sysmon takes them.
  void set_processor_count(int count) noexcept;
  /// False if it was so already.
  bool set_frozen(bool is_frozen) noexcept;

  /// Null if there is none to reuse.
  [[nodiscard]] machine* take_unused_machine() noexcept;
  void add_machine(machine& m) noexcept;
  void retire_machine(machine& m) noexcept;

  /// Takes `m` out of whatever list it is in, and gives it `p`, which has no holder.
  void grant(machine& m, processor& p) noexcept;
  /// Gives `m` an idle P, if there is one.
  bool grant_idle_processor(machine& m) noexcept;
  /// Gives `p`, which has no holder, to an idle thread. False if there is none.
  bool grant_to_idle_thread(processor& p) noexcept;
  /// Gives `p`, which has no holder, to `m`, which is preempted or returning.
  void grant_to_waiting_thread(machine& m, processor& p) noexcept;
  /// The same for the thread whose turn it is. False if there is none.
  bool grant_to_waiting_thread(processor& p) noexcept;
  /// The caller has counted a spinning thread. This wakes one with an idle P, or else takes the count back.
  void wake_counted_thread() noexcept;

  /// For `m` itself: gives up `p`, which then has no holder.
  void detach(machine& m, processor& p) noexcept;
  /// For sysmon, after `begin_revocation`. False if `m` has kept `p`.
  [[nodiscard]] bool complete_revocation(machine& m, processor& p) noexcept;
  /// Makes `m` the holder of `p`, which has none. By itself it undoes a revocation.
  void attach(machine& m, processor& p) noexcept;

  /// Finds the best use for a P that has no holder: a waiting thread, its queued work, or idleness.
  void hand_off(processor& p) noexcept;
  /// Makes idle or disables a P that has no holder. Its queued work moves to the global queue.
  void make_idle(processor& p) noexcept;

  /// For a P that has no holder: lets its private work be stolen.
  void publish_private_work(processor& p) noexcept;
  /// For a P that has no holder: moves its work but `run_next` to the global queue, where every P finds it in order.
  void move_work_to_global_queue(processor& p) noexcept;

  /// A waiting thread joins its queue at `end`.
  void set_state(machine& m, machine_state next, queue_end end = queue_end::back) noexcept;
  [[nodiscard]] machine* get_first_preempted_thread() const noexcept { return state.preempted_.front(); }
  void wake(machine& m) noexcept;

  /// For the idle thread `m`: takes an idle P if there is a use for one; or else becomes the netpoll thread if one is
  /// needed.
  [[nodiscard]] sleep_plan plan_sleep(machine& m, bool has_pending_events) noexcept;
  /// Without the lock, once the thread has left its plan's source.
  static void leave_event_source() noexcept;
  /// If a P is idle, makes sure that a thread will wake for the earliest timer and for events.
  void ensure_netpoll_thread() noexcept;
  /// The same, after a thread that does not hold the P of `timers` has armed their earliest.
  void watch_timers(const timer_queue& timers) noexcept;

 private:
  static constexpr scheduler& state = scheduler::instance_;

  [[nodiscard]] static machine* get_idle_thread() noexcept;
  [[nodiscard]] static counted_list<machine>* get_list(machine_state member_state) noexcept;
  static void clear_holder(processor& p) noexcept;
  void update_processor_states() noexcept;

  [[no_unique_address]] race_disable_scope hidden_;
  std::array<machine*, 4> to_wake_{};
  std::size_t to_wake_count_ = 0;
  event_source* to_interrupt_ = nullptr;
  bool needs_thread_ = false;
  bool took_idle_processor_ = false;
};

inline constexpr lock_free_state& shared_state = locked_scheduler::get_lock_free_state();

/// Wakes a thread with an idle P to look for work, unless one is looking.
void wake_spinning_thread() noexcept;
/// Tells a spinning thread, or wakes one, about work that should not wait.
void offer_work() noexcept;

/// Inside a non-preemptible section: gives up the thread's P, if it has one, while its goroutine stays on it.
void release_processor(machine& m) noexcept;
/// Inside a non-preemptible section: sleeps until the thread has a P again. May run in a signal handler.
void regain_processor(machine& m) noexcept;

}  // namespace weft::detail
