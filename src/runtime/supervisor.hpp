// Takes Ps from the threads that keep others waiting. sched/slice_policy.hpp decides who gets them.
//
// A thread that has stayed with one goroutine since the last round is *stuck*: either blocked or computing.
//   - A blocked thread loses its P as soon as any work waits. It is not disturbed. Should it wake and compute, its
//     stop timer brings it back to queue for a P.
//   - A computing thread hands its P off temporarily when a woken goroutine has no other, and gets it back right after.
//     So a fast ticker does not shorten anybody's slice.
//   - At the end of its slice it is preempted: queued for a P, and stopped by its timer.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "runtime/thread_shortage.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail {

struct round_report {
  bool any_held = false;
  bool work_waits = false;
  bool private_work_waits = false;  ///< Some of it cannot be stolen, or has high priority.
  bool unblocked = false;           ///< A P was taken from a blocked thread, for the sake of waiting work.
};

/// sysmon's state from round to round.
class supervisor {
 public:
  [[nodiscard]] round_report run_round(time_point time) noexcept;

 private:
  struct held_processor {
    processor* p;
    machine* holder;
    duration stuck_for;
  };

  [[nodiscard]] std::span<const held_processor> get_held_processors() const noexcept {
    return {held_.data(), held_count_};
  }
  [[nodiscard]] slice_policy& get_policy(const processor& p) noexcept {
    return policies_[static_cast<std::size_t>(p.id)];
  }

  /// How long the machine has been seen with the same goroutine.
  duration observe(machine& m) noexcept;
  void observe_processors() noexcept;
  void poll_unattended_events(bool any_stuck) noexcept;
  void update_urgency(bool any_moving) noexcept;
  void inspect(processor& p, machine& m, duration stuck_for) noexcept;
  void inspect_computation(processor& p, machine& m, duration stuck_for, bool work_waits) noexcept;
  void retake_from_blocked(processor& p, machine& m, bool work_waits) noexcept;
  bool hand_off_temporarily(processor& p, machine& m, priority woken) noexcept;
  [[nodiscard]] bool end_slice(processor& p, machine& m) noexcept;
  void watch_progress() noexcept;

  std::array<held_processor, max_processor_count> held_{};
  std::size_t held_count_ = 0;
  std::array<slice_policy, max_processor_count> policies_{};
  thread_shortage shortage_;
  round_report report_;
  time_point time_;
  /// The level of a woken goroutine or a returning thread that needs a P, if none will come free.
  std::optional<priority> urgency_;
  std::optional<std::uint64_t> last_served_count_;  ///< Set if there was such work in the last round too.
  bool has_progressed_ = false;                     ///< In this round, some goroutine was seen to run.
  time_point last_progress_ = real_now();
  time_point last_release_;
  time_point last_poll_;
};

}  // namespace weft::detail
