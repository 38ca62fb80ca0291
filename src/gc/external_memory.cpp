#include "gc/external_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

#include "base/sanitizer.hpp"
#include "gc/cycle.hpp"
#include "gc/destructors.hpp"
#include "gc/external_pacer.hpp"
#include "gc/finalizer_queue.hpp"
#include "gc/state.hpp"
#include "gc/wakeup.hpp"
#include "platform/memory.hpp"

namespace weft::detail::managed {
namespace {

/// A sample costs a few microseconds, and a thread touches at most a few megabytes in this time.
constexpr duration owner_sample_interval = std::chrono::microseconds(400);
constexpr duration min_poll_interval = std::chrono::milliseconds(8);
constexpr std::int64_t significant_change_bytes = std::int64_t{256} << 10U;

class external_monitor {
 public:
  void sample(time_point time) noexcept {
    if (time >= next_sample_.load(std::memory_order_relaxed)) {
      if (const std::unique_lock lock_guard(lock_, std::try_to_lock); lock_guard.owns_lock()) {
        update(time, 0);
      }
    }
  }

  time_point poll(time_point time) noexcept {
    if (time >= next_poll_.load()) {
      const std::scoped_lock lock_guard(lock_);
      poll_interval_ *= 2;
      next_poll_.store(time + poll_interval_);
      update(time, 0);
    }
    return next_poll_.load();
  }

  void end_cycle(cycle_number cycle) noexcept {
    const std::scoped_lock lock_guard(lock_);
    if (pending_cycle_ == cycle) {
      update(real_now(), cycle);
    }
  }

  std::atomic<cycle_number> blocking_cycle{0};

 private:
  [[nodiscard]] static external_sample count_owners() noexcept {
    external_sample counted{0, count_created_calls(), count_released_calls() + count_destroyed_objects()};
    for (const mutator* each = first_mutator(); each != nullptr; each = each->next) {
      counted.created_owners += each->total_owners.load(std::memory_order_relaxed);
    }
    return counted;
  }

  [[nodiscard]] bool is_pending_cycle_done() const noexcept {
    return count_cycles().completed_major >= pending_cycle_ &&
           std::ranges::all_of(get_callback_pools(),
                               [this](callback_pool* pool) { return pool->is_done(pending_cycle_); });
  }

  /// `finished_cycle` counts as done, whatever the state of its callbacks.
  void update(time_point time, cycle_number finished_cycle) noexcept {
    const bool ends_cycle = pending_cycle_ != 0 && (pending_cycle_ == finished_cycle || is_pending_cycle_done());
    external_sample current = count_owners();
    const bool has_owners = current.created_owners != 0;
    next_sample_.store(time + owner_sample_interval, std::memory_order_relaxed);
    if (!has_owners && pace.get_effective_limit() == no_limit) {
      return;
    }
    if (const std::optional<std::size_t> resident = platform::get_private_resident_bytes()) {
      resident_bytes_ = static_cast<std::int64_t>(*resident) - static_cast<std::int64_t>(heap.pages().resident_bytes());
    }
    current.resident_bytes = resident_bytes_;
    report_change(time, has_owners);

    const external_pressure pressure = pacer_.add_sample(current, pace.get_external_headroom(pacer_.get_live_bytes()));
    if (ends_cycle) {
      pacer_.end_cycle();
      pending_cycle_ = 0;
    } else if (pending_cycle_ == 0 && pressure != external_pressure::low) {
      pacer_.begin_cycle();
      pending_cycle_ = request_cycle(cause::runtime);
      wake_leader();
    }
    blocking_cycle.store(pressure == external_pressure::critical ? pending_cycle_ : 0);
  }

  void report_change(time_point time, bool has_owners) noexcept {
    const bool has_first_owner = !std::exchange(had_owners_, has_owners) && has_owners;
    if (std::abs(resident_bytes_ - reported_bytes_) < significant_change_bytes && !has_first_owner) {
      return;
    }
    reported_bytes_ = resident_bytes_;
    if (!under_asan() && !under_tsan()) {  // A sanitizer's own memory would exhaust the limit.
      pace.set_external_bytes(resident_bytes_);
    }
    if (has_owners && std::exchange(poll_interval_, min_poll_interval) > min_poll_interval) {
      next_poll_.store(time + min_poll_interval);
      wake_leader();
    }
  }

  std::atomic<time_point> next_sample_{};
  std::atomic<time_point> next_poll_{};
  alignas(cache_line) spin_lock lock_;  // Guards all that follows, and every change of the atomics.
  external_pacer pacer_;
  cycle_number pending_cycle_ = 0;
  duration poll_interval_ = min_poll_interval;
  std::int64_t resident_bytes_ = 0;  // Negative if the heap has pages that the program has not touched.
  std::int64_t reported_bytes_ = 0;
  bool had_owners_ = false;
};

constinit external_monitor monitor;

}  // namespace

std::array<callback_pool*, 3> get_callback_pools() noexcept {
  return {&get_destructor_pool(), &get_finalizer_pool(), &get_cleanup_pool()};
}

void sample_external_memory(time_point time) noexcept { monitor.sample(time); }

time_point poll_external_memory(time_point time) noexcept { return monitor.poll(time); }

cycle_number get_blocking_cycle() noexcept { return monitor.blocking_cycle.load(std::memory_order_relaxed); }

void end_blocking_cycle(cycle_number cycle) noexcept { monitor.end_cycle(cycle); }

}  // namespace weft::detail::managed
