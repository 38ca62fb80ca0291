#include "weft/context/task_group.hpp"

#include <format>
#include <mutex>

#include "sched/stackless.hpp"

namespace weft {

task_group::~task_group() noexcept(false) {
  const bool unwinding = std::uncaught_exceptions() > exceptions_at_start_;
  if (unwinding) {
    cancel();
  }
  join();
  cancel();
  if (!unwinding && !error_was_seen_) {
    throw_first_error();
  }
}

void task_group::wait() {
  join();
  cancel();
  throw_first_error();
}

class task_group::join_wait {
 public:
  using parked = detail::queued<>;

  explicit join_wait(task_group& group) noexcept : group_(group) {}

  [[nodiscard]] detail::parking start(detail::wait_slot<parked>& slot) const noexcept {
    detail::scheduling_point();
    group_.guard_.lock();
    if (group_.running_ != 0) {
      return park_in_queue(slot, group_.waiters_, group_.guard_, detail::wait_reason::wait_group);
    }
    group_.guard_.unlock();
    detail::race_acquire(&group_.running_);
    return {};
  }
  /// A goroutine may have been started since the wake, so `start` checks again.
  [[nodiscard]] static bool finish(const parked& /*own*/) noexcept { return false; }

 private:
  task_group& group_;
};

void task_group::join() noexcept {
  const detail::race_disable_scope hidden;
  detail::complete(join_wait(*this));
}

bool task_group::poll_completion(detail::queue_room& room, detail::wait_stage stage) {
  if (const detail::race_disable_scope hidden; !detail::poll_wait<join_wait>(room, stage, *this)) {
    return false;
  }
  cancel();
  throw_first_error();
  return true;
}

void task_group::throw_first_error() {
  guard_.lock();
  const error first = first_error_;
  error_was_seen_ = static_cast<bool>(first);
  guard_.unlock();
  if (first.exception()) {
    std::rethrow_exception(first.exception());
  }
  if (first) {
    throw failure(first);
  }
}

void task_group::set_limit(std::ptrdiff_t limit) {
  guard_.lock();
  const std::size_t running = running_;
  guard_.unlock();
  if (running != 0) {
    panic(std::format("errgroup: modify limit while {} goroutines in the group are still active", running));
  }
  detail::race_acquire(&running_);
  room_.reset();
  if (limit >= 0) {
    room_.emplace(limit);
  }
}

void task_group::count_start() noexcept {
  const detail::race_disable_scope hidden;
  const std::scoped_lock hold(guard_);
  ++running_;
}

void task_group::make_room() noexcept {
  if (room_) {
    room_->release();
  }
}

void task_group::fail(const error& cause) noexcept {
  {
    const std::scoped_lock hold(guard_);
    if (first_error_) {
      return;
    }
    first_error_ = cause;
  }
  context_.cancel(cause);
}

void task_group::goroutine_failed(const std::exception_ptr& exception) noexcept {
  try {
    fail(error(exception));
  } catch (...) {
    detail::die_of_panic(exception);  // There is no memory even to keep it.
  }
}

void task_group::goroutine_ended() noexcept {
  make_room();
  detail::race_release(&running_);
  const detail::race_disable_scope hidden;
  guard_.lock();
  const detail::wait_queue released = --running_ == 0 ? std::exchange(waiters_, {}) : detail::wait_queue();
  guard_.unlock();
  detail::wake_all(released);
}

}  // namespace weft
