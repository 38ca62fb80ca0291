// Each side publishes a waiter in `suspended_side_` before it wakes the other, so the wake orders all accesses.
#include "weft/sync/pull.hpp"

#include "platform/context.hpp"
#include "sched/waiter.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {

void pull_core::switch_sides() noexcept {
  platform::weft_call_switching(&suspended_side_, [](void* suspended_side) {
    waiter self;
    self.wake_and_park(*std::exchange(*static_cast<waiter**>(suspended_side), &self), wait_reason::pull);
  });
}

void* pull_core::resume_slow() {
  if (state_ == state::running) {
    throw_panic("pull: next or stop called while the producer is running");
  }
  if (state_ == state::unstarted) {
    waiter self;
    suspended_side_ = &self;
    // The producer sets `state_`, which therefore stays unchanged if it cannot be started.
    producer_.go([this] { run_goroutine(); });
    self.park(wait_reason::pull);
    if (state_ == state::suspended) {
      return value_;
    }
  }
  producer_.wait();
  if (exception_) {
    std::rethrow_exception(std::exchange(exception_, nullptr));
  }
  if (std::exchange(called_goexit_, false) && !is_stopped_) {
    goexit();
  }
  return nullptr;
}

void pull_core::run_goroutine() {
  state_ = state::running;
  const defer finish{[this] {
    state_ = state::finished;
    suspended_side_->wake();
  }};
  called_goexit_ = true;
  if (const std::optional<panic_info> thrown = recover([this] { run_producer(); })) {
    exception_ = thrown->exception();
  }
  called_goexit_ = false;
}

void pull_core::stop() {
  if (state_ == state::unstarted) {
    state_ = state::finished;
  }
  is_stopped_ = is_stopped_ || state_ != state::running;
  static_cast<void>(resume());
}

void pull_core::stop_or_terminate() noexcept {
  if (const std::optional<panic_info> thrown = recover([this] { stop(); })) {
    die_of_panic(thrown->exception());
  }
}

}  // namespace weft::detail
