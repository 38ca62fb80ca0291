// GCC counts the references to a coroutine's frame without atomics. The ramp function of an eager coroutine drops its
// reference a few instructions after `await_suspend` has returned. If another thread ends the coroutine at that
// moment, one of the two decrements is lost, and the frame leaks. The ramp calls nothing that weft could observe, so
// weft waits for evidence that the thread which ran it has moved on.
#pragma once

#include <cstdint>

#include "platform/thread.hpp"
#include "sched/machine.hpp"

namespace weft::detail {

/// Where the thread that constructs it was at that time.
class caller_progress {
 public:
  caller_progress() noexcept;

  /// For a goroutine. Returns once that thread has switched goroutines, blocked, ended, or used far more CPU time than
  /// the rest of a ramp function takes.
  void wait_for_return() const noexcept;

 private:
  [[nodiscard]] bool has_switched() const noexcept;

  machine* machine_;  ///< Null for a plain thread.
  std::uint64_t run_count_;
  platform::thread_id thread_;
};

}  // namespace weft::detail
