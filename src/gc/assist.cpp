#include "gc/assist.hpp"

#include <algorithm>
#include <concepts>
#include <ctime>
#include <mutex>

#include "gc/cycle.hpp"
#include "gc/destructors.hpp"
#include "gc/external_memory.hpp"
#include "gc/finalizer_queue.hpp"
#include "gc/marker.hpp"
#include "gc/state.hpp"
#include "gc/wakeup.hpp"
#include "platform/process.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail::managed {
namespace {

constinit cpu_limiter limiter;
/// The wall time for which allocators have waited for other threads' marking. The limiter counts it as assist time.
constinit std::atomic<duration::rep> stall_time{0};

bool assists_are_limited() noexcept {
  constexpr duration period = std::chrono::milliseconds(10);
  constinit static spin_lock lock;
  constinit static std::atomic<time_point> next_update{};
  if (const time_point time = real_now(); time >= next_update.load(std::memory_order_relaxed) && lock.try_lock()) {
    next_update.store(time + period, std::memory_order_relaxed);
    const duration used = std::chrono::duration<std::clock_t, std::ratio<1, CLOCKS_PER_SEC>>(std::clock());
    const duration stalled(stall_time.load());
    limiter.update(pace.get_cpu_time(marker_role::assist) + stalled,
                   used + stalled - pace.get_cpu_time(marker_role::background), parallelism());
    lock.unlock();
  }
  return limiter.is_limiting();
}

/// Performs one slice of the current phase and subtracts it from `debt`. Returns false if there was no work.
bool help_cycle(std::int64_t& debt) noexcept {
  const cpu_timer timer(marker_role::assist);
  const section open(purpose::collect);
  const bool moved = advance(open.self);
  std::int64_t done = 0;
  if (const std::int64_t slice = std::min(debt, mark_slice); open.self.seen().now() == phase::marking) {
    done = mark(open.self, marker_role::assist, slice);
  } else if (open.self.seen().now() == phase::sweeping) {
    // Sweeping a page costs about as much as scanning this many bytes.
    constexpr std::int64_t page_cost = 256;
    done = heap.sweep_some(static_cast<std::size_t>(slice / page_cost)) ? slice : 0;
  }
  debt -= done;
  return (debt > 0 && advance(open.self)) || done != 0 || moved;
}

/// Assists the cycle while `needed` returns true, with a backoff when there is no work.
template <std::predicate Needed>
void help_while(Needed needed) noexcept {
  for (backoff pause; needed();) {
    if (std::int64_t debt = mark_slice; help_cycle(debt)) {
      pause = {};
    } else {
      const time_point start = real_now();
      pause.wait();
      stall_time.fetch_add((real_now() - start).count());
    }
  }
}

void assist(std::int64_t allocated) noexcept {
  const cycle_number marked = count_cycles().marked;
  advance(section(purpose::collect).self);
  const view present = view::current();
  if (present.now() == phase::idle || (present.shades() && assists_are_limited())) {
    return;
  }
  // Sweeping is cheap, and is over long before the next cycle is due.
  std::int64_t debt = present.shades() ? pace.get_assist_debt(present.cycle(), allocated) : allocated;
  while (debt > 0 && help_cycle(debt) && count_cycles().marked == marked) {
  }
  help_while([&] { return pace.is_past_hard_goal() && count_cycles().marked == marked && !assists_are_limited(); });
}

/// Assists until a major cycle with at least that number is complete. Returns the number of the latest one.
cycle_number complete_cycle(cycle_number cycle) noexcept {
  wake_leader();
  help_while([&] { return count_cycles().completed_major < cycle; });
  return count_cycles().completed_major;
}

void release_pages_above_limit(std::int64_t allocated) noexcept {
  constexpr std::size_t min_release_bytes = std::size_t{1} << 20U;
  page_heap& pages = heap.pages();
  const std::int64_t allowed = pace.get_effective_limit() - std::max<std::int64_t>(pace.get_external_bytes(), 0);
  // The pages up to the goal would be touched again before the next cycle.
  const auto keep = static_cast<std::size_t>(std::max(allowed, pace.goal()));
  if (pages.resident_bytes() > keep && pages.resident_bytes() > pages.used_bytes() + min_release_bytes) {
    pages.release(keep, static_cast<std::size_t>(allocated) + min_release_bytes);
  }
}

}  // namespace

void pace_allocation(std::int64_t allocated) noexcept {
  platform::refuse_forked_child();
  sample_external_memory(real_now());
  if (cycle_needs_work()) {
    assist(allocated);
  }
  if (const std::int64_t dying = dying_bytes(); dying != 0 && pace.exceeds_ceiling(dying)) {
    get_destructor_pool().throttle(8 * allocated);
  }
  release_pages_above_limit(allocated);
}

void pace_owner_allocation() noexcept {
  sample_external_memory(real_now());
  const cycle_number blocking_cycle = get_blocking_cycle();
  if (blocking_cycle == 0 || std::ranges::any_of(get_callback_pools(), &callback_pool::is_worker)) {
    return;
  }
  platform::refuse_forked_child();
  const cycle_number completed = complete_cycle(blocking_cycle);
  const thread_lock stay_on_thread;
  for (callback_pool* const pool : get_callback_pools()) {
    pool->wait_for_cycle(completed, wait_mode::until_stalled);
  }
  end_blocking_cycle(blocking_cycle);
}

void pace_finalizer_call() noexcept {
  constexpr std::int64_t calls_per_check = 64;
  constexpr std::int64_t max_backlog = 16384 * finalizer_call_bytes;
  if (shared.heap_size == 0) {
    return;  // The object is null, so the caller panics.
  }
  const race_disable_scope hidden;
  pace_owner_allocation();
  if (count_created_calls() % calls_per_check == 0) {
    for (callback_pool* const pool : {&get_finalizer_pool(), &get_cleanup_pool()}) {
      if (pool->get_backlog() > max_backlog) {
        pool->throttle(8 * calls_per_check * finalizer_call_bytes);
      }
    }
  }
}

void collect_for_allocation() noexcept {
  const cycle_number cycle = complete_cycle(request_cycle(cause::runtime));
  const thread_lock stay_on_thread;
  get_destructor_pool().wait_for_cycle(cycle, wait_mode::until_stalled);
  acquire_dead_objects();
}

}  // namespace weft::detail::managed
