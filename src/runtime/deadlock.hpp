// Finds the state in which nothing can ever wake anything.
//
// That holds when every P is idle, nothing is queued, no timer or event is pending, and each thread that the kernel
// counts in the process is one that weft knows to be asleep: idle, or waiting in weft with no deadline. Any other
// thread might send on a channel, so it rules a deadlock out. A false positive is worse than none.
//
// A recorder's thread counts as asleep between two of its steps, if the earlier one began after the program last ran.
// That step has passed every event to the program's writer, so no later step can wake a goroutine.
#pragma once

#include <cstdint>

#include "weft/base/detail/ref.hpp"

namespace weft::detail {

/// Changes whenever `check_for_deadlock` finds that the program has run.
[[nodiscard]] std::uint64_t get_activity_epoch() noexcept;

/// While it lives, the caller counts as asleep, unless the activity epoch differs from `epoch_before_step`.
class idle_recorder_scope : immovable {
 public:
  explicit idle_recorder_scope(std::uint64_t epoch_before_step) noexcept;
  ~idle_recorder_scope();

 private:
  std::uint64_t epoch_;
};

/// For sysmon. Ends the process on a deadlock. True if one could come about with no further word to sysmon.
[[nodiscard]] bool check_for_deadlock() noexcept;

}  // namespace weft::detail
