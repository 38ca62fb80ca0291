#pragma once

#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// How the scheduler hears from outside the process. A higher layer installs one, for good, when it is first needed.
///
/// Every function may be called by several threads at once, inside the scheduler or by sysmon. None may call
/// `malloc`, run the program's code, or take any lock but a `spin_lock` under which no other is taken.
class event_source : immovable {
 public:
  /// Whether anything waits for an event. While true there is no deadlock. It is called often, so keep it to loads.
  /// A thread that makes it true and has no P, or keeps running, must then call `attend_to_events`.
  [[nodiscard]] virtual bool is_awaited() const noexcept = 0;

  /// Wakes the waiters whose events have come, without blocking: those that belong with one P, or all of them.
  /// The latter may leave those that a running P is about to take.
  virtual void poll(int processor_id) noexcept = 0;
  virtual void poll_all() noexcept = 0;

  /// Blocks one idle thread until an event is pending, which gives true, or until the deadline or `interrupt`.
  /// Only one thread is in it at a time.
  [[nodiscard]] virtual bool wait(time_point deadline) noexcept = 0;
  /// Ends the present `wait`, or else the next one.
  virtual void interrupt() noexcept = 0;
  /// Whether the present `wait` leaves some events, for a moment, to a thread that it has seen polling for them.
  [[nodiscard]] virtual bool is_dozing() const noexcept { return false; }

 protected:
  event_source() = default;
  ~event_source() = default;
};

}  // namespace weft::detail

#pragma GCC visibility pop
