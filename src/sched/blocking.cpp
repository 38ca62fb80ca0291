// Goroutines that keep their thread: under a `thread_lock`, and in a call that may block.
#include <algorithm>

#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "sched/observe.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace detail {
namespace {

/// Giving a P away and getting one back costs two thread wake-ups, which a shorter call does not repay.
constexpr duration slow_call = std::chrono::microseconds(50);
constexpr int max_slowness = 4;
/// Of the calls from a call site that has been fast, one in this many is timed.
constexpr std::uint8_t sample_period = 16;

void learn(blocking_site& site, bool was_slow) noexcept {
  const int before = site.slowness.load(std::memory_order_relaxed);
  if (const int after = std::clamp(before + (was_slow ? 2 : -1), 0, max_slowness); after != before) {
    site.slowness.store(static_cast<std::uint8_t>(after), std::memory_order_relaxed);
  }
}

}  // namespace

[[gnu::noinline]] blocking_call::blocking_call(blocking_site& site) noexcept : thread_(this_machine()), site_(site) {
  if (thread_ == nullptr || thread_->in_blocking_call.load(std::memory_order_relaxed)) {
    thread_ = nullptr;
    return;
  }
  race_release(thread_);
  const race_disable_scope hidden;
  ++thread_->thread_lock_count;
  thread_->in_blocking_call.store(true, std::memory_order_relaxed);
  publish_unwind_context(*thread_, suspend_reason::blocking_call, platform::caller_registers());
  if (is_observed()) {
    trace({.goroutine = thread_->current->id, .kind = trace_kind::call_begin});
  }
  if (site.slowness.load(std::memory_order_relaxed) != 0) {
    {
      const nonpreemptible_section scope;
      release_processor(*thread_);
    }
    start_ = real_now();
  } else if (++thread_->blocking_calls % sample_period == 0) {
    start_ = real_now();
  }
}

blocking_call::~blocking_call() {
  if (thread_ == nullptr || this_machine() == nullptr) {  // The latter in the child of a fork.
    return;
  }
  const race_disable_scope hidden;
  if (start_ != never) {
    learn(site_, real_now() - start_ >= slow_call);
  }
  const nonpreemptible_section scope;
  withdraw_unwind_context(*thread_);
  if (is_observed()) {
    trace({.goroutine = thread_->current->id, .kind = trace_kind::call_end});
  }
  thread_->in_blocking_call.store(false, std::memory_order_relaxed);
  --thread_->thread_lock_count;
  if (scope.p == nullptr) [[unlikely]] {
    if (start_ == never) {
      learn(site_, true);
    }
    thread_->runs.increment();
    regain_processor(*thread_);
  }
}

}  // namespace detail

thread_lock::thread_lock() noexcept : thread_(detail::this_machine()) {
  if (thread_ != nullptr) {
    detail::race_acquire_if_seen(thread_);  // What the thread owns may have been used by any goroutine before.
    ++thread_->thread_lock_count;
  }
}

thread_lock::~thread_lock() {
  if (thread_ != nullptr && thread_ == detail::this_machine() && thread_->thread_lock_count > 0) {
    --thread_->thread_lock_count;
  }
}

}  // namespace weft
