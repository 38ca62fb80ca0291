// The contract for the two events that reach a thread from outside: a fault, and the request to stop.
//
// Handlers run on the thread's alternate stack, and `errno` is kept for them. A signal that is not weft's goes to
// whatever handler the program had installed before.
#pragma once

#include <cstddef>

#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::platform {

using fault_inspector = void (*)(const std::byte* address, const std::byte* stack_pointer) noexcept;
using stop_handler = void (*)() noexcept;

/// Calls `inspect` on each memory fault. If that returns, the fault takes its ordinary course.
void handle_faults(fault_inspector inspect) noexcept;

/// Calls `stop` on a thread whose `stop_timer` expires.
void handle_stops(stop_handler stop) noexcept;

/// Gives the calling thread a stack for signal handlers for as long as this lives, unless it has one.
class alternate_stack : immovable {
 public:
  alternate_stack() noexcept;
  ~alternate_stack();

  [[nodiscard]] bool ready() const noexcept { return ready_; }

 private:
  std::byte* memory_ = nullptr;
  bool ready_ = false;
};

/// Interrupts one thread after it has used some processor time, and again and again until it is disarmed.
///
/// The interruption comes on the thread's way back to its own code and never during a system call, so no call fails
/// with `EINTR`. Any thread may arm and disarm, from a handler too. Before `open` and after `close` they do nothing.
class stop_timer {
 public:
  /// Binds the timer to the calling thread. If the system refuses, the thread is never interrupted.
  void open() noexcept;
  void close() noexcept;
  void arm(duration cpu_time) const noexcept;
  void disarm() const noexcept { arm(duration::zero()); }

 private:
  int id_ = -1;
};

}  // namespace weft::detail::platform

#pragma GCC visibility pop
