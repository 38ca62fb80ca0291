// Decides when a cycle starts, and how much an allocation must help it, so that it ends as the heap reaches its goal.
//
//     live            trigger      goal   hard goal
//   ---|-----------------|-----------|--------|--->  heap bytes
//                        '- runway --'- slack-'
//
// Over the runway, allocators scan whatever keeps marking on schedule for as much work as the last cycle had. If there
// turns out to be more, they aim to finish the worst case within the slack. Past the hard goal they wait.
// It also chooses the kind of the next cycle. GOGC gives the headroom above what the last major cycle found live. While
// few young objects survive, minor cycles run each time half of that headroom is allocated, until they have promoted a
// quarter of it. So the heap stays below the major goal even if a whole young generation survives.
//
// The pacer is passive. Readers take no lock: a stale value only shifts the schedule slightly.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "gc/phase.hpp"
#include "gc/tuning.hpp"
#include "heap/span.hpp"
#include "weft/base/clock.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::managed {

enum class marker_role : std::uint8_t { background, assist };

/// Memory use at the end of marking.
struct memory_snapshot {
  std::int64_t root_bytes = 0;
  std::int64_t overhead_bytes = 0;  ///< The part of the heap's used pages that is not in objects.
};

class pacer {
 public:
  using bytes = std::int64_t;

  /// These return the old setting.
  int set_percent(int percent) noexcept;
  bytes set_limit(bytes limit) noexcept;
  [[nodiscard]] int percent() const noexcept { return percent_.load(); }
  [[nodiscard]] bytes limit() const noexcept { return limit_.load(); }

  /// Sets the limit that applies while `limit()` is `no_limit`.
  void set_default_limit(bytes limit) noexcept;
  [[nodiscard]] bytes get_effective_limit() const noexcept {
    return limit() != no_limit ? limit() : default_limit_.load();
  }
  /// Sets the process's resident memory outside the heap, which counts against the limit.
  void set_external_bytes(bytes amount) noexcept;
  [[nodiscard]] bytes get_external_bytes() const noexcept { return external_.load(); }
  /// Returns by how much external memory may exceed its live part, `live_external`, before a cycle must have ended.
  [[nodiscard]] bytes get_external_headroom(bytes live_external) const noexcept;

  /// Objects with that cycle's colour. Negative takes some back.
  void add_allocated(cycle_number cycle, bytes amount) noexcept { allocated_[cycle % 2].fetch_add(amount); }
  /// `promoted` is the part of `amount` that was young.
  void add_marked(bytes amount, bytes promoted) noexcept {
    marked_.fetch_add(amount);
    promoted_.fetch_add(promoted);
  }
  void add_scanned(marker_role role, bytes amount) noexcept {
    work_counters_[std::to_underlying(role)].scanned.fetch_add(amount);
  }
  void add_cpu_time(marker_role role, duration amount) noexcept {
    work_counters_[std::to_underlying(role)].time.fetch_add(amount.count());
  }

  [[nodiscard]] cycle_kind get_planned_kind() const noexcept { return planned_kind_.load(); }
  void begin_cycle(cycle_kind kind) noexcept;
  void end_cycle(cycle_number cycle, memory_snapshot snapshot) noexcept;

  [[nodiscard]] bytes heap_bytes() const noexcept { return live_.load() + allocated_[0].load() + allocated_[1].load(); }
  [[nodiscard]] bytes live_bytes() const noexcept { return live_.load(); }
  [[nodiscard]] bytes goal() const noexcept { return goal_.load(); }
  [[nodiscard]] bytes get_major_goal() const noexcept { return major_goal_.load(); }
  [[nodiscard]] duration get_cpu_time(marker_role role) const noexcept {
    return duration(get_counters(role).time.load());
  }

  [[nodiscard]] bool is_cycle_due() const noexcept { return heap_bytes() >= trigger_.load(); }
  [[nodiscard]] bool is_past_hard_goal() const noexcept { return heap_bytes() > hard_goal_.load(); }
  /// Whether dead objects that still wait for their destructors raise the heap above its hard goal.
  [[nodiscard]] bool exceeds_ceiling(bytes dying) const noexcept { return heap_bytes() + dying > ceiling_.load(); }

  /// While that cycle marks: how many bytes to scan for having allocated so many.
  [[nodiscard]] bytes get_assist_debt(cycle_number cycle, bytes allocated) const noexcept;
  /// How much the current cycle is expected to scan.
  [[nodiscard]] bytes expected_work() const noexcept { return expected_work_.load(); }

 private:
  struct work_counters {
    std::atomic<bytes> scanned{0};  // In this cycle.
    std::atomic<duration::rep> time{0};
  };

  /// What the last cycle of one kind predicts for the next.
  struct cycle_history {
    bytes scanned = 0;
    bytes runway = 0;
  };

  [[nodiscard]] const work_counters& get_counters(marker_role role) const noexcept {
    return work_counters_[static_cast<std::size_t>(role)];
  }
  [[nodiscard]] bytes scanned() const noexcept {
    return work_counters_[0].scanned.load() + work_counters_[1].scanned.load();
  }
  [[nodiscard]] bytes compute_major_goal(bytes allowed) const noexcept;
  void plan() noexcept;

  spin_lock lock_;  // Guards every change to the settings and the plan.
  std::atomic<int> percent_{default_percent};
  std::atomic<bytes> limit_{no_limit};
  memory_snapshot snapshot_;
  std::atomic<bytes> default_limit_{no_limit};
  std::atomic<bytes> external_{0};
  std::array<cycle_history, 2> history_{};  // By kind.
  cycle_kind running_kind_ = cycle_kind::major;
  std::atomic<cycle_kind> planned_kind_{cycle_kind::major};
  bool young_die_ = false;       // Whether few young objects survived the last major cycle.
  int minor_count_ = 0;          // Since the last major cycle.
  int majors_before_minor_ = 0;  // Set when a minor cycle has cost too much.
  bytes major_live_ = 0;
  std::atomic<bytes> major_goal_{0};
  bytes last_peak_ = 0;
  std::atomic<bytes> live_{0};
  std::atomic<bytes> goal_{0};
  std::atomic<bytes> trigger_{0};
  std::atomic<bytes> slack_{0};
  std::atomic<bytes> hard_goal_{0};
  std::atomic<bytes> ceiling_{0};
  std::atomic<bytes> runway_{1};
  std::atomic<bytes> expected_work_{0};
  std::atomic<bytes> worst_work_{0};

  alignas(cache_line) std::array<std::atomic<bytes>, 2> allocated_{};
  alignas(cache_line) std::atomic<bytes> marked_{0};
  std::atomic<bytes> promoted_{0};
  std::array<work_counters, 2> work_counters_{};
};

/// Keeps assists to about half of the program's processor time, at the price of a heap that outgrows its goal. A bucket
/// fills with the time of assists and drains with the program's own; while it is full there are none.
class cpu_limiter {
 public:
  /// Both times are totals since the start, and `used` includes `assisted`. One thread at a time may call it.
  void update(duration assisted, duration used, int processors) noexcept;
  [[nodiscard]] bool is_limiting() const noexcept { return limiting_.load(std::memory_order_relaxed); }

 private:
  duration assisted_{};
  duration used_{};
  duration level_{};
  std::atomic<bool> limiting_{false};
};

}  // namespace weft::detail::managed
