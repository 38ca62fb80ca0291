#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "timers/timer_heap.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/spin_lock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

class timer_queue;

/// Something that happens at a time. Any thread may arm and disarm it. It must be disarmed before it is destroyed.
class timer_entry : heap_entry, immovable {
 public:
  struct arming {
    bool was_pending;
    const timer_queue* advanced;  ///< The queue, if its earliest time is now earlier than it was.
  };

  /// Sets the time, and joins `preferred` unless it is pending in another queue.
  arming arm(timer_queue& preferred, time_point deadline) noexcept;

  /// True if it was pending. Afterwards `fire` is not running, and will not run.
  bool disarm() noexcept;

 protected:
  timer_entry() noexcept = default;
  virtual ~timer_entry() = default;

 private:
  friend class timer_queue;

  /// Runs inside the scheduler, under the queue's lock: it may wake and start goroutines, but may not wait, call
  /// `malloc` or run the program's code. Returns when to fire again: `never`, a later time, or `now` to try again
  /// shortly.
  [[nodiscard]] virtual time_point fire(time_point now) noexcept = 0;

  /// Runs under the queue's lock when the alarm is armed and was not pending, so before it can fire.
  virtual void became_pending() noexcept {}

  /// Locks the queue that guards this alarm, and returns it. Null if it was never armed.
  [[nodiscard]] timer_queue* lock_home() noexcept;

  /// Changes only under the lock of the queue that it names, so that lock confirms a reading. Queues are immortal.
  std::atomic<timer_queue*> home_{nullptr};
};

enum class timer_precision : bool {
  exact,
  /// A thread that wakes for each of many close alarms never sleeps. So while they come thick and fast, they are fired
  /// together, on a grid that is the same for all queues. An alarm that is set for before the next point ends that.
  batched,
};

/// The alarms of one P. Any thread may run them.
class timer_queue : immovable {
 public:
  explicit timer_queue(timer_precision precision = timer_precision::exact) noexcept : precision_(precision) {}

  /// No alarm needs firing before this; `never` if there are none. Relaxed: whoever arms an alarm sees to it that
  /// somebody looks again afterwards.
  [[nodiscard]] time_point earliest() const noexcept { return earliest_.load(std::memory_order_relaxed); }

  [[nodiscard]] std::size_t count() noexcept {
    const std::scoped_lock hold(lock_);
    return heap_.count();
  }

  /// Fires alarms that are due, in order. It stops after a batch, so that the goroutines woken so far get to run.
  void run(time_point now) noexcept;

  /// Fires one of the first few alarms that are due. `choice` says which.
  void run_one(time_point now, std::uint64_t choice) noexcept;

  /// Moves every alarm to `other`, and forgets how far time had come. No two of these may run at once.
  void empty_into(timer_queue& other) noexcept;

 private:
  friend class timer_entry;

  /// False if it asks to be tried again shortly.
  bool fire(heap_entry& due, time_point now) noexcept;
  void plan_next_batch(time_point now, int fired) noexcept;
  void publish_and_unlock() noexcept;

  spin_lock lock_;
  const timer_precision precision_;
  int fired_lately_ = 0;  ///< Since `counting_from_`.
  std::atomic<time_point> earliest_{never};
  time_point next_batch_;
  time_point counting_from_;
  timer_heap heap_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
