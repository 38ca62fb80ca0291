#include "gc/background.hpp"

#include <algorithm>
#include <utility>

#include "gc/cycle.hpp"
#include "gc/destructors.hpp"
#include "gc/external_memory.hpp"
#include "gc/marker.hpp"
#include "gc/roots.hpp"
#include "gc/state.hpp"
#include "gc/wakeup.hpp"
#include "platform/thread.hpp"

namespace weft::detail::managed {
namespace {

using namespace std::chrono_literals;

constinit std::atomic<int> helpers_running{0};

/// Returns the number of collector threads that should be running.
int get_thread_budget() noexcept {
  constexpr duration grace = 1ms;  // Assists finish a short cycle by themselves.
  const int processors = parallelism();
  const auto [elapsed, spent] = get_cycle_effort();
  const int owed = 4 * spent < processors * (elapsed - grace) ? (processors + 3) / 4 : 0;
  return std::min(std::max(count_idle_processors(), owed), max_markers);
}

/// False if there was nothing to do.
bool run_slice() noexcept {
  constexpr std::size_t sweep_slice = 512;
  const cpu_timer timer(marker_role::background);
  const section open(purpose::collect);
  if (open.self.seen().now() != phase::sweeping) {
    return open.self.seen().now() == phase::marking && mark(open.self, marker_role::background, mark_slice) != 0;
  }
  return heap.sweep_some(sweep_slice);
}

void helper_main() {
  const race_disable_scope hidden;
  const int rank = helpers_running.fetch_add(1) + 1;
  for (;;) {
    while (rank < get_thread_budget() && run_slice()) {
    }
    wait_for_wakeup(rank, never);
  }
}

class leader {
 public:
  [[noreturn]] void run() noexcept {
    const race_disable_scope hidden;
    platform::request_precise_sleeps();
    for (;;) {
      const time_point time = real_now();
      update_deadlines(time);
      if (time >= maintenance_at_) {
        maintenance_at_ = run_maintenance() ? time + 1s : never;
      }
      if (time >= force_at_) {
        force_at_ = never;
        if (pace.percent() >= 0) {
          request_cycle(cause::runtime);
        }
      }
      bool watching = false;
      for (callback_pool* const pool : get_callback_pools()) {
        watching = pool->watch(time) || watching;
      }
      const time_point sample_at = poll_external_memory(time);
      if (cycle_needs_work()) {
        drive_cycle();
      } else {
        wait_while_idle(std::min({maintenance_at_, force_at_, sample_at, watching ? time + 5ms : never}));
      }
    }
  }

 private:
  static constexpr duration min_backoff = 10us;
  static constexpr duration max_backoff = 1ms;

  void update_deadlines(time_point time) noexcept {
    const cycle_counts counts = count_cycles();
    if (std::exchange(major_cycle_seen_, counts.completed_major) != counts.completed_major) {
      force_at_ = time + 2min;
    }
    if (std::exchange(cycles_seen_, counts.completed) != counts.completed) {
      maintenance_at_ = std::min(maintenance_at_, time + 1s);
      last_cycle_at_ = time;
      backoff_ = min_backoff;
    }
  }

  void drive_cycle() noexcept {
    bool moved = advance(section(purpose::collect).self);
    if (const int allowed = get_thread_budget(); allowed != 0 && run_slice()) {
      moved = true;
      wake_helpers(allowed);
    }
    if (moved || advance(section(purpose::collect).self)) {
      backoff_ = min_backoff;
    } else {
      wait_for_wakeup(0, real_now() + backoff_);
      backoff_ = std::min(2 * backoff_, max_backoff);
    }
  }

  /// Starts at most one thread each time, so that a short cycle starts few.
  void wake_helpers(int allowed) noexcept {
    if (!work.has_work()) {
      return;
    }
    if (helpers_started_ + 1 < allowed &&
        platform::start_thread(platform::thread_role::service, "weft-gc-mark", helper_main)) {
      ++helpers_started_;
    }
    for (int rank = 1; rank < allowed && rank <= helpers_started_; ++rank) {
      wake_marker(rank);
    }
  }

  /// While cycles are short and frequent, polling costs less than one wake-up per cycle.
  void wait_while_idle(time_point until) noexcept {
    const time_point time = real_now();
    if (time - last_cycle_at_ < 2 * max_backoff) {
      set_leader_polling(true);
      wait_for_wakeup(0, time + max_backoff);
    } else if (!set_leader_polling(false)) {
      wait_for_wakeup(0, until);
    }
  }

  /// Releases the free pages above the heap goal, or all of them if the program is idle. Returns true to run again.
  bool run_maintenance() noexcept {
    constexpr std::size_t max_release_bytes = std::size_t{256} << 20U;
    trim_roots();
    const pacer::bytes heap_bytes = pace.heap_bytes();
    const bool active = std::exchange(heap_bytes_seen_, heap_bytes) != heap_bytes || real_now() - last_cycle_at_ < 1s;
    const pacer::bytes keep = active ? std::min(pace.get_major_goal() / 8 * 9, pace.get_effective_limit()) : 0;
    const std::size_t before = heap.pages().resident_bytes();
    heap.pages().release(static_cast<std::size_t>(keep), max_release_bytes);
    const pacer::bytes dying = dying_bytes();
    return std::exchange(dying_seen_, dying) != dying || active || heap.pages().resident_bytes() != before;
  }

  cycle_number cycles_seen_ = 0;
  cycle_number major_cycle_seen_ = 0;
  time_point last_cycle_at_;
  time_point maintenance_at_ = never;
  time_point force_at_ = never;
  duration backoff_ = min_backoff;
  pacer::bytes heap_bytes_seen_ = 0;
  pacer::bytes dying_seen_ = 0;
  int helpers_started_ = 0;
};

}  // namespace

void start_background() noexcept {
  if (!platform::start_thread(platform::thread_role::service, "weft-gc", [] { leader().run(); })) {
    fatal("cannot start the collector's thread: the process is at its limit of threads or of memory");
  }
}

}  // namespace weft::detail::managed
