// Who gets a P next, and for how long, when goroutines compute without waiting. This module is passive: it reads no
// clock and changes no thread. sysmon and the holders of Ps carry out what it decides.
//
// When a slice ends, the P alternates between two kinds of turn:
//   - a *queue turn*, in which an idle thread runs queued goroutines, and
//   - a *thread turn*, in which a preempted thread goes on.
// So every queued goroutine and every preempted thread advances by one position in a fixed time, and no delay depends
// on how long past work took.
//
// Each preempted goroutine keeps a thread. Once there are many, the scheduler is *crowded*: a goroutine's first slice
// is then short, every second thread turn goes to the oldest goroutine that may still end soon, and a thread turn
// that ends early is followed by one more.
//
// Between two ends of a slice, a woken goroutine gets the P by a *temporary handoff*, after which the same thread goes
// on with the rest of its slice.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <ranges>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/sched/priority.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// How much CPU time a goroutine gets while others wait. As in Go.
inline constexpr duration time_slice = std::chrono::milliseconds(10);

/// How long a computing goroutine may keep a woken one waiting, and how long a temporary handoff lasts.
inline constexpr duration urgent_delay = std::chrono::milliseconds(1);

/// How long goroutines that hand off to each other, or those of high priority, may keep the queued ones waiting.
inline constexpr duration max_chain_time = std::chrono::milliseconds(1);

/// A P that has local work serves the other queues once in this many ticks. As in Go, it is a prime, so that it does
/// not fall in step with the program.
inline constexpr std::uint64_t fairness_period = 61;

[[nodiscard]] constexpr bool is_crowded(int preempted_count, int processor_count) noexcept {
  return preempted_count >= 8 + 2 * processor_count;
}

/// When a P that always has local work serves another queue: by count, or by time if goroutines run for long.
class queue_rotation {
 public:
  [[nodiscard]] bool try_claim_turn(std::uint64_t tick, time_point time, duration max_interval) noexcept {
    constexpr std::uint64_t min_period = 4;  // Leaves most ticks to the local work.
    if (tick - last_tick_ < (time >= due_ ? min_period : fairness_period)) {
      return false;
    }
    last_tick_ = tick;
    due_ = time + max_interval;
    return true;
  }

 private:
  std::uint64_t last_tick_ = 0;
  time_point due_;
};

/// When the holder of a P must pass it to a waiting thread.
class processor_turn {
 public:
  void begin_turn(time_point time) noexcept {
    is_temporary_ = false;
    preempted_due_ = std::exchange(is_extensible_, false) ? time : time + time_slice;
  }
  /// If the goroutine of the next turn ends or waits, one more preempted thread comes before the queued goroutines.
  void allow_extension() noexcept { is_extensible_ = true; }
  void begin_temporary_handoff(time_point time) noexcept {
    is_temporary_ = true;
    preempted_due_ = time + urgent_delay;
  }
  void end_temporary_handoff() noexcept { is_temporary_ = false; }
  /// The new holder may use the P for a few times what passing it costs.
  void note_new_holder(time_point time) noexcept { returning_due_ = time + std::chrono::microseconds(100); }
  void expire() noexcept { returning_due_ = preempted_due_ = {}; }

  /// The P runs only goroutines that were woken: a new one could be another long computation.
  [[nodiscard]] bool is_temporary() const noexcept { return is_temporary_; }
  [[nodiscard]] bool is_preempted_thread_due(time_point time) const noexcept { return time >= preempted_due_; }
  [[nodiscard]] bool has_ended(time_point time, bool has_returning_thread) const noexcept {
    return time >= returning_due_ && (has_returning_thread || is_preempted_thread_due(time));
  }

 private:
  time_point returning_due_;
  time_point preempted_due_;
  bool is_temporary_ = false;
  bool is_extensible_ = false;
};

/// A goroutine's run on one thread, from its last wait until now.
struct computation {
  time_point started_at;
  time_point preempted_at{};
  int finished_slice_count = 0;
  priority level = priority::normal;

  [[nodiscard]] bool may_end_soon() const noexcept { return finished_slice_count < 10; }

  /// A slice is measured in CPU time, so a thread that the kernel keeps waiting does not lose its turn at once. But
  /// on a loaded machine that would stretch every delay, so elapsed time limits it too: tightly, unless this slice is
  /// one that may let the goroutine end and free its thread.
  [[nodiscard]] bool has_used_slice(duration cpu_time, duration elapsed, bool crowded) const noexcept {
    const duration length = level == priority::high                ? 4 * time_slice
                            : crowded && finished_slice_count == 0 ? time_slice / 2
                                                                   : time_slice;
    const duration max_elapsed = finished_slice_count != 0 && may_end_soon() ? 3 * length : length + length / 4;
    return cpu_time >= length || (elapsed >= max_elapsed && cpu_time >= length / 4);
  }
};

/// What waits for a P, apart from preempted threads.
struct queued_demand {
  bool has_goroutines = false;       ///< And there is a thread to run them.
  bool has_high_goroutines = false;  ///< Likewise.
  bool crowded = false;
};

/// The preempted computations, in any order.
template <class Range>
concept computation_range =
    std::ranges::forward_range<Range> && std::same_as<std::ranges::range_reference_t<Range>, const computation&>;

/// The sequence of turns of one P.
class slice_policy {
 public:
  /// `ended` has used up a slice, and is among `preempted`. Returns who goes on, or null for a queue turn.
  template <computation_range Range>
  [[nodiscard]] const computation* choose_next_turn(const computation& ended, Range&& preempted, queued_demand demand,
                                                    time_point time) noexcept {
    last_thread_turn_ = time;
    if (ended.level != priority::high) {
      is_queue_next_ = ended.finished_slice_count > 1;
      const computation* const high = find_longest_waiting(preempted, priority::high);
      if (high != nullptr || demand.has_high_goroutines) {
        return high;
      }
    }
    const bool is_queue_turn = std::exchange(is_queue_next_, !is_queue_next_);
    const bool is_alone = std::ranges::next(std::ranges::begin(preempted)) == std::ranges::end(preempted);
    if (demand.has_goroutines && (is_queue_turn || is_alone)) {
      return nullptr;
    }
    const computation* const lower = choose_lower_thread(preempted, demand.crowded);
    if (lower != nullptr || demand.has_goroutines) {
      return lower;
    }
    return find_longest_waiting(preempted, priority::high);
  }

  /// Whether `holder` must hand the P to a goroutine of that level, whose wait has ended.
  [[nodiscard]] bool allows_handoff(const computation& holder, priority woken, duration elapsed,
                                    time_point time) const noexcept {
    if (woken == priority::high && holder.level != priority::high) {
      return true;
    }
    return woken >= holder.level && elapsed >= urgent_delay && time >= no_handoff_until_;
  }

  /// A temporary handoff has run into another long computation while the scheduler is crowded. Handing off again at
  /// once would add a thread each millisecond, so there is none until a first slice and a thread turn have passed.
  void suspend_handoffs(time_point time) noexcept { no_handoff_until_ = time + time_slice + time_slice / 2; }

  /// Threads that resume after a temporary handoff and wait before their slice ends would keep the other preempted
  /// threads waiting for ever. Returns one of those, if it must get the P in place of this handoff.
  template <computation_range Range>
  [[nodiscard]] const computation* find_overdue_thread(Range&& preempted, time_point time) noexcept {
    constexpr duration max_wait = 3 * time_slice;
    if (time - last_thread_turn_ < max_wait) {
      return nullptr;
    }
    const computation* const oldest = find_earliest(preempted, &computation::preempted_at, [](auto&) { return true; });
    if (oldest == nullptr || time - oldest->preempted_at < max_wait) {
      return nullptr;
    }
    last_thread_turn_ = time;
    return oldest;
  }

 private:
  /// Low priority gets one in this many thread turns, if normal priority wants them too.
  static constexpr unsigned low_turn_period = 8;

  template <computation_range Range>
  [[nodiscard]] const computation* choose_lower_thread(Range& preempted, bool crowded) noexcept {
    const computation* const normal = find_longest_waiting(preempted, priority::normal);
    const computation* const low = find_longest_waiting(preempted, priority::low);
    const unsigned turn = thread_turn_count_++;
    if (low != nullptr && (normal == nullptr || turn % low_turn_period == low_turn_period - 1)) {
      return low;
    }
    const auto may_end_soon = [](const computation& candidate) {
      return candidate.level == priority::normal && candidate.may_end_soon();
    };
    const computation* const oldest =
        crowded && turn % 2 != 0 ? find_earliest(preempted, &computation::started_at, may_end_soon) : nullptr;
    return oldest != nullptr ? oldest : normal;
  }

  template <computation_range Range>
  [[nodiscard]] static const computation* find_longest_waiting(Range& preempted, priority level) noexcept {
    return find_earliest(preempted, &computation::preempted_at,
                         [level](const computation& candidate) { return candidate.level == level; });
  }

  template <computation_range Range, std::predicate<const computation&> Filter>
  [[nodiscard]] static const computation* find_earliest(Range& preempted, time_point computation::* event,
                                                        Filter is_candidate) noexcept {
    const computation* earliest = nullptr;
    for (const computation& candidate : preempted) {
      if (is_candidate(candidate) && (earliest == nullptr || candidate.*event < earliest->*event)) {
        earliest = &candidate;
      }
    }
    return earliest;
  }

  time_point last_thread_turn_;
  time_point no_handoff_until_;
  unsigned thread_turn_count_ = 0;
  bool is_queue_next_ = true;
};

}  // namespace weft::detail

#pragma GCC visibility pop
