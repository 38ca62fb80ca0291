#include "sched/observe.hpp"

#include <algorithm>
#include <new>

#include "platform/random.hpp"
#include "sched/bubble.hpp"
#include "unwind/call_stack.hpp"

namespace weft::detail {
namespace {

/// True with a chance of `part` in `whole`.
bool by_chance(std::int64_t part, std::int64_t whole) noexcept {
  constexpr std::uint32_t steps = std::uint32_t{1} << 31U;
  return part >= whole || random_below(steps) < static_cast<double>(part) / static_cast<double>(whole) * steps;
}

/// As in Go: channels, select and locks, but not time or I/O.
bool counts_as_blocking(wait_reason reason) noexcept {
  switch (reason) {
    case wait_reason::chan_send:
    case wait_reason::chan_receive:
    case wait_reason::select:
    case wait_reason::semaphore:
    case wait_reason::mutex_lock:
    case wait_reason::shared_mutex_lock:
    case wait_reason::shared_mutex_lock_shared:
    case wait_reason::wait_group:
    case wait_reason::condition_variable:
      return true;
    default:
      return false;
  }
}

/// Calls `add` with a count and a time if the wait is sampled. One that is shorter than the rate stands for all those
/// that were passed over.
template <std::invocable<std::int64_t, duration> Add>
void sample_wait(time_point start, Add add) noexcept {
  const std::int64_t rate = block_profile.rate.load(std::memory_order_relaxed);
  const std::int64_t length = std::max<std::int64_t>((real_now() - start).count(), 1);
  if (rate > 0 && by_chance(length, rate)) {
    add(std::max<std::int64_t>(rate / length, 1), duration(std::max(length, rate)));
  }
}

void end_task_wait(goroutine_extras& extras) noexcept {
  stack_table::entry* const entry = std::exchange(extras.blocked_at, nullptr);
  // If the profile has been off meanwhile, the wait may have ended unseen.
  if (entry != nullptr && extras.blocked_since >= block_profile.enabled_at.load(std::memory_order_relaxed)) {
    sample_wait(extras.blocked_since, [entry](std::int64_t count, duration delay) {
      entry->add(0, count);
      entry->add(1, delay.count());
    });
  }
}

}  // namespace

void list_awaits(const await_link& innermost, call_stack& frames) noexcept {
  for (const await_link* link = &innermost; link != nullptr && frames.size < call_stack::capacity;
       link = link->caller) {
    frames.push(reinterpret_cast<std::uintptr_t>(link->place));
  }
}

void time_task_wait(const await_link& innermost) noexcept {
  goroutine& g = *this_machine()->current;
  stack_table* const stacks = block_profile.table.load(std::memory_order_acquire);
  if (stacks == nullptr || !observers.has(observer::block_profile) || !counts_as_blocking(g.reason)) {
    return;
  }
  if (g.extras == nullptr) {  // The release is for an inspector.
    std::atomic_ref(g.extras).store(new (std::nothrow) goroutine_extras, std::memory_order_release);
  }
  if (g.extras != nullptr) {
    call_stack stack;
    list_awaits(innermost, stack);
    g.extras->blocked_at = &stacks->find(stack.frames());
    g.extras->blocked_since = real_now();
  }
}

[[gnu::noinline]] void halt_for_crash() noexcept {
  const unwind_context_scope here(this_machine(), suspend_reason::halted, platform::caller_registers());
  for (;;) {
    platform::sleep_thread(std::chrono::hours(1));
  }
}

void wait_for_inspector(const goroutine* g) noexcept {
  if (observers.has(observer::crash)) {
    halt_for_crash();
  }
  if (observers.has_inspector() && g != nullptr) {
    platform::full_fence();
    for (backoff pace; pinned_goroutine.load(std::memory_order_acquire) == g;) {
      pace.wait();
    }
  }
}

void observe_run(machine& m, goroutine& g) noexcept {
  processor* const p = m.ownership.held();
  if (const state_stamp stamp = g.stamp.read(); stamp.is_timed() && p != nullptr) {
    p->latencies.add(stamp.age(real_now()));
    g.stamp.write({});
  }
  if (!observers.has(observer::crash)) {  // Halted here, between two goroutines, it could show neither.
    wait_for_inspector(&g);
  }
  if (g.extras != nullptr) {
    end_task_wait(*g.extras);
  }
  if (observers.has(observer::trace)) {
    record_event({.goroutine = g.id,
                  .argument = reinterpret_cast<std::uintptr_t>(g.run),
                  .processor = p != nullptr ? p->id : -1,
                  .kind = trace_kind::run,
                  .priority_level = std::to_underlying(g.get_priority())},
                 g.extras != nullptr ? std::string_view(g.extras->name) : std::string_view());
  }
}

void observe_delivery(trace_kind kind, const goroutine& g) noexcept {
  if (kind == trace_kind::wake && observers.has(observer::bubble)) {
    tell_bubble_of_wake(g);
  }
  if (observers.has(observer::trace)) {
    record_event({.goroutine = g.id, .kind = kind});
  }
}

void trace(const trace_event& event, std::string_view text) noexcept {
  if (observers.has(observer::trace)) {
    const nonpreemptible_section scope;
    record_event(event, text);
  }
}

void sample_latency(const processor& p, goroutine& g, int deliveries) noexcept {
  // Every delivery has the same chance. It starts high, so that a quiet program has figures too.
  const auto period = static_cast<std::int64_t>(std::min<std::uint64_t>(1 + p.latencies.total() / 8, 1024));
  if (by_chance(deliveries, period)) {
    g.stamp.write(state_stamp::runnable_since(real_now()));
  }
}

[[gnu::noinline]] void contention_profile::record(std::int64_t count, duration delay) noexcept {
  if (stack_table* const stacks = table.load(std::memory_order_acquire)) {
    call_stack stack;
    capture_stack(stack, stack_extent::innermost);
    stack_table::entry& entry = stacks->find(stack.frames());
    entry.add(0, count);
    entry.add(1, delay.count());
  }
}

timed_wait::timed_wait(wait_reason reason) noexcept {
  if (observers.has(observer::block_profile) && counts_as_blocking(reason)) {
    start_ = real_now();
  }
}

timed_wait::~timed_wait() {
  if (start_ != never) {
    sample_wait(start_, [](std::int64_t count, duration delay) { block_profile.record(count, delay); });
  }
}

}  // namespace weft::detail
