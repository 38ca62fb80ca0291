// Nothing records how deep a stack has been, since that would add to every switch. Each parked goroutine is trimmed
// instead, at the cost of one system call: once for each long wait, and now and then if it waits only briefly.
//
// The trimming thread acts as an inspector (sched/observe.hpp), so the goroutine cannot resume during the call. A saved
// context is the lowest live address of its stack: the switch is a function call, which leaves no red zone in use.
#include "runtime/stack_trim.hpp"

#include <algorithm>

#include "base/sanitizer.hpp"
#include "platform/memory.hpp"
#include "platform/thread.hpp"
#include "sched/observe.hpp"
#include "traceback/inspect.hpp"

namespace weft::detail {
namespace {

/// After a wait this long, faulting the pages back in is a negligible part of the goroutine's time.
constexpr duration min_idle_wait = std::chrono::seconds(2);

/// Goroutines that run more often are trimmed at this interval, and keep `active_stack_margin` bytes for their calls.
constexpr duration active_trim_interval = std::chrono::seconds(4);
constexpr std::size_t active_stack_margin = std::size_t{64} << 10U;

/// The pause after a pass is this many times the processor time that the pass took.
constexpr int trim_pause_ratio = 30;

/// Discards the pages of `g`'s innermost stack that lie more than `margin` bytes below its saved context.
void trim_stack(const goroutine& g, std::size_t margin) noexcept {
  const goroutine_pin pin(g, false);
  const auto* const context = static_cast<const std::byte*>(g.context.load());
  if (context == nullptr || is_stackless(context)) {
    return;
  }
  const std::span<std::byte> memory = peek(g.running_on)->memory();
  // The context is out of range if the goroutine waits on a stack of another fiber library's.
  if (context >= memory.data() + margin && context < memory.data() + memory.size()) {
    const std::size_t unused_size = static_cast<std::size_t>(context - memory.data()) - margin;
    platform::discard_memory(memory.data(), unused_size - unused_size % platform::page_size());
  }
}

class stack_trim_pass : immovable {
 public:
  /// Waits that have lasted longer than `max_wait` were trimmed by an earlier pass.
  stack_trim_pass(time_point start, duration max_wait, bool trims_active) noexcept
      : start_(start), max_wait_(max_wait), trims_active_(trims_active) {}

  ~stack_trim_pass() {
    if (is_inspecting_) {
      observers.remove_inspector();
    }
  }

  /// The reads here are only hints; `trim_stack` repeats them under the pin.
  void visit(const goroutine& g) noexcept {
    if (const void* const context = g.context.load(std::memory_order_relaxed);
        context == nullptr || is_stackless(context)) {
      return;
    }
    const state_stamp stamp = g.stamp.read();
    const duration wait = stamp.is_waiting() ? stamp.age(start_) : duration::zero();
    const bool is_active = wait < min_idle_wait;
    has_active_ = has_active_ || is_active;
    if (is_active ? !trims_active_ : wait > max_wait_) {
      return;
    }
    if (!std::exchange(is_inspecting_, true)) {
      observers.add_inspector();
      platform::heavy_fence();
    }
    trim_stack(g, is_active ? active_stack_margin : 0);
  }

  [[nodiscard]] bool has_active_goroutines() const noexcept { return has_active_; }

 private:
  time_point start_;
  duration max_wait_;
  bool trims_active_;
  bool has_active_ = false;
  bool is_inspecting_ = false;
};

}  // namespace

bool trim_parked_stacks(callback between_batches) noexcept {
  constexpr duration stamp_tolerance = std::chrono::milliseconds(100);  // Above the resolution of a `state_stamp`.
  constinit static time_point last_pass_time;
  constinit static time_point next_pass_time;
  static time_point last_active_trim_time = real_now();

  const time_point start = real_now();
  if (start < next_pass_time) {
    return true;
  }
  const bool trims_active = start - last_active_trim_time >= active_trim_interval;
  if (trims_active) {
    last_active_trim_time = start;
  }
  const race_blind blind;
  const platform::thread_id thread = platform::this_thread_id();
  const duration initial_cpu_time = platform::cpu_time(thread);
  stack_trim_pass pass(start, min_idle_wait + (start - std::exchange(last_pass_time, start)) + stamp_tolerance,
                       trims_active);
  for_each_unit([&](std::span<const goroutine> unit) {
    std::ranges::for_each(unit, [&](const goroutine& g) { pass.visit(g); });
    between_batches();
  });
  next_pass_time = real_now() + (platform::cpu_time(thread) - initial_cpu_time) * trim_pause_ratio;
  return pass.has_active_goroutines();
}

}  // namespace weft::detail
