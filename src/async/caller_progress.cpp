#include "async/caller_progress.hpp"

#include "sched/bubble.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {

caller_progress::caller_progress() noexcept
    : machine_(this_machine()),
      run_count_(machine_ != nullptr ? machine_->runs.read() : 0),
      thread_(machine_ != nullptr ? machine_->thread.load(std::memory_order_relaxed) : platform::this_thread_id()) {}

bool caller_progress::has_switched() const noexcept {
  return machine_ != nullptr && machine_->runs.read() != run_count_;
}

void caller_progress::wait_for_return() const noexcept {
  constexpr duration min_cpu_time = std::chrono::microseconds(10);
  if (has_switched()) [[likely]] {
    return;
  }
  // A thread that weft has preempted is blocked too, but at an arbitrary instruction.
  const auto is_preempted = [this] { return machine_ != nullptr && machine_->stopped.load(); };
  const duration start = platform::cpu_time(thread_);
  for (backoff pace; !has_switched() && platform::cpu_time(thread_) - start < min_cpu_time; pace.wait()) {
    if (!is_preempted() && platform::is_blocked(thread_) && !is_preempted()) {
      return;
    }
    if (!in_seeded_bubble()) {
      yield();
    }
  }
}

}  // namespace weft::detail
