#include "gc/pacer.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace weft::detail::managed {
namespace {

constexpr pacer::bytes kibibyte = 1024;
constexpr pacer::bytes mebibyte = 1024 * kibibyte;
constexpr pacer::bytes min_goal = 4 * mebibyte;
constexpr pacer::bytes min_headroom = 64 * kibibyte;
constexpr pacer::bytes min_assist = 64 * kibibyte;
/// Beyond any heap, and small enough to add to.
constexpr pacer::bytes unbounded = pacer::bytes{1} << 60U;

/// With less to scan than this, a major cycle costs little more than a minor one.
constexpr pacer::bytes min_work_for_minor_cycles = 2 * mebibyte;
/// Bounds the time for which old garbage keeps its memory, destructors and finalizers.
constexpr int max_consecutive_minors = 32;
constexpr int majors_after_costly_minor = 8;

/// The headroom that remains however low the memory limit is. It bounds the marking work per allocated byte.
pacer::bytes get_min_limit_headroom(pacer::bytes live) noexcept { return std::max(live / 16, mebibyte); }

/// `amount * numerator / denominator`, saturating.
pacer::bytes scale(pacer::bytes amount, pacer::bytes numerator, pacer::bytes denominator) noexcept {
  const double exact = static_cast<double>(amount) * static_cast<double>(numerator) / static_cast<double>(denominator);
  return static_cast<pacer::bytes>(std::min(exact, static_cast<double>(unbounded)));
}

}  // namespace

int pacer::set_percent(int percent) noexcept {
  const std::scoped_lock lock_guard(lock_);
  const int before = percent_.exchange(std::max(percent, -1));
  plan();
  return before;
}

pacer::bytes pacer::set_limit(bytes limit) noexcept {
  const std::scoped_lock lock_guard(lock_);
  const bytes before = limit_.exchange(limit);
  plan();
  return before;
}

void pacer::set_default_limit(bytes limit) noexcept {
  const std::scoped_lock lock_guard(lock_);
  default_limit_.store(limit);
  plan();
}

void pacer::set_external_bytes(bytes amount) noexcept {
  const std::scoped_lock lock_guard(lock_);
  external_.store(amount);
  const bytes hard_goal = hard_goal_.load();
  plan();
  // `plan` starts from the current heap size, so repeated calls would keep the hard goal out of reach.
  hard_goal_.store(std::min(hard_goal_.load(), std::max(hard_goal, goal() + slack_.load())));
}

pacer::bytes pacer::get_external_headroom(bytes live_external) const noexcept {
  const bytes live = live_bytes() + std::max<bytes>(live_external, 0);
  const bytes by_percent =
      percent() >= 0 ? std::max(scale(std::max(live, min_goal), percent(), 100), mebibyte) : unbounded;
  // The heap gets the other half of what the limit leaves.
  return std::min(by_percent, std::max((get_effective_limit() - live) / 2, get_min_limit_headroom(live)));
}

void pacer::begin_cycle(cycle_kind kind) noexcept {
  const std::scoped_lock lock_guard(lock_);
  running_kind_ = kind;
  marked_.store(0);
  promoted_.store(0);
  for (work_counters& each : work_counters_) {
    each.scanned.store(0);
  }
  expected_work_.store(history_[std::to_underlying(kind)].scanned);
  runway_.store(std::max(goal() - heap_bytes(), min_headroom));
  worst_work_.store(heap_bytes() + snapshot_.root_bytes);
}

void pacer::end_cycle(cycle_number cycle, memory_snapshot snapshot) noexcept {
  const std::scoped_lock lock_guard(lock_);
  // Where idle processors did a fair share, start early enough for them to do it all. Elsewhere a long runway would
  // only keep the barrier on for longer, and keep more of what dies meanwhile.
  const bytes in_background = get_counters(marker_role::background).scanned.load();
  const bytes allocated = allocated_[cycle % 2].load();
  history_[std::to_underlying(running_kind_)] = {
      scanned(), in_background > scanned() / 4 ? scale(allocated + allocated / 8, scanned(), in_background) : 0};
  last_peak_ = heap_bytes();
  snapshot_ = snapshot;
  const bytes young = allocated_[(cycle + 1) % 2].exchange(0);
  if (running_kind_ == cycle_kind::major) {
    major_live_ = marked_.load();
    live_.store(major_live_);
    young_die_ = promoted_.load() < young / 4 && scanned() - snapshot.root_bytes >= min_work_for_minor_cycles;
    minor_count_ = 0;
    majors_before_minor_ = std::max(majors_before_minor_ - 1, 0);
  } else {
    live_.fetch_add(marked_.load());
    ++minor_count_;
    // Minor cycles are twice as frequent, and their survivors bring the next major one forward.
    if (scanned() > history_[std::to_underlying(cycle_kind::major)].scanned / 3) {
      majors_before_minor_ = majors_after_costly_minor;
    }
  }
  plan();
}

pacer::bytes pacer::get_assist_debt(cycle_number cycle, bytes allocated) const noexcept {
  const bytes done = scanned();
  const bytes expected = expected_work_.load();
  const bytes runway = runway_.load();
  const bytes used = allocated_[cycle % 2].load();
  if (used < runway && done < expected) {
    const bytes behind = scale(expected, used, runway) - done;
    return behind > 0 ? std::max(std::min(behind, scale(expected, allocated + allocated / 2, runway)), min_assist) : 0;
  }
  const bytes headroom_bytes = std::max(runway + slack_.load() - used, slack_.load() / 2);
  return std::max(scale(std::max<bytes>(worst_work_.load() - done, 0), allocated, headroom_bytes), min_assist);
}

pacer::bytes pacer::compute_major_goal(bytes allowed) const noexcept {
  const int percent = percent_.load();
  bytes goal = unbounded;
  if (percent >= 0) {
    goal =
        std::max(major_live_ + scale(major_live_ + snapshot_.root_bytes, percent, 100), scale(min_goal, percent, 100));
  }
  const bytes margin = std::max(get_effective_limit() / 100 * 3, mebibyte);
  const bytes by_limit = std::max(allowed - margin, major_live_ + get_min_limit_headroom(major_live_));
  return std::max(std::min(goal, by_limit), live_.load() + min_headroom);
}

void pacer::plan() noexcept {
  const bytes live = live_.load();
  // External memory includes the shadow slots of the roots, once it has been sampled.
  const bytes allowed = std::min(get_effective_limit(), 4 * unbounded) - snapshot_.overhead_bytes -
                        std::max(external_.load(), snapshot_.root_bytes);
  bytes goal = compute_major_goal(allowed);
  major_goal_.store(goal);

  const bytes major_headroom = goal - major_live_;
  const bool generational =
      young_die_ && majors_before_minor_ == 0 && percent() >= 0 && live - major_live_ <= major_headroom / 4;
  if (generational) {
    goal = live + major_headroom / 2;
  }
  const cycle_kind kind = generational && minor_count_ < max_consecutive_minors ? cycle_kind::minor : cycle_kind::major;
  planned_kind_.store(kind);

  const bytes headroom = goal - live;
  const bytes slack = std::max(std::min(goal / 10, allowed - goal), mebibyte);
  goal_.store(goal);
  trigger_.store(goal - std::clamp(history_[std::to_underlying(kind)].runway, headroom / 64 * 3, headroom / 64 * 19));
  slack_.store(slack);
  hard_goal_.store(std::max(goal, heap_bytes()) + slack);
  ceiling_.store(std::max(goal, last_peak_) + slack);
}

void cpu_limiter::update(duration assisted, duration used, int processors) noexcept {
  const duration in_all = std::max(used - std::exchange(used_, used), duration::zero());
  const duration in_assists = std::min(assisted - std::exchange(assisted_, assisted), in_all);
  const duration capacity = std::chrono::seconds(processors);
  level_ = std::clamp(level_ + in_assists - (in_all - in_assists), duration::zero(), capacity);
  limiting_.store(level_ == capacity, std::memory_order_relaxed);
}

}  // namespace weft::detail::managed
