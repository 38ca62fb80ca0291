// What sysmon does when few or no more threads can be started. sched/admission_gate.hpp has the policy.
#pragma once

#include "sched/admission_gate.hpp"
#include "weft/base/clock.hpp"

namespace weft::detail {

class thread_shortage {
 public:
  /// Sets the admission gate, and requeues what it no longer defers.
  void update_gate(time_point time) noexcept;

  /// Once in a round in which some goroutine ran. Warns once if others have waited long for a thread.
  void watch_waiting_goroutines(time_point time) noexcept;

  /// No goroutine has run for `max_wait`, for lack of a thread.
  [[noreturn]] static void report_exhaustion() noexcept;

  static constexpr duration max_wait = std::chrono::seconds(10);

 private:
  admission_gate::function_list long_functions_{};
  time_point listed_at_;
  time_point waiting_since_ = never;
  bool has_warned_ = false;
};

}  // namespace weft::detail
