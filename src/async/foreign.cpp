#include "weft/async/detail/foreign.hpp"

#include "sched/stackless.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail {

/// A coroutine that does nothing but tell of its own end.
struct foreign_suspension::relay {
  struct promise_type {
    explicit promise_type(foreign_suspension& waiting) noexcept : target(waiting) {}
    promise_type(const promise_type&) = delete;
    promise_type& operator=(const promise_type&) = delete;
    ~promise_type() { target.settle(outcome); }

    relay get_return_object() noexcept { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() noexcept { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept { outcome = fate::resumed; }
    static void unhandled_exception() noexcept {}

    foreign_suspension& target;
    fate outcome = fate::destroyed;
  };

  static relay to(foreign_suspension& /*target*/) { co_return; }

  std::coroutine_handle<> handle;
};

void foreign_suspension::settle(fate outcome) noexcept {
  lock_.lock();
  fate_ = outcome;
  const wait_queue released = std::exchange(waiters_, {});
  lock_.unlock();
  wake_all(released);
}

bool foreign_suspension::must_wait() {
  // The task is queued only afterwards, because the awaiter may itself wait in weft while the relay is being resumed.
  const std::coroutine_handle<> stand_in = relay::to(*this).handle;
  std::coroutine_handle<> next;
  try {
    next = hand_over(stand_in);
  } catch (...) {
    stand_in.destroy();
    throw;
  }
  next.resume();
  lock_.lock();
  if (fate_ == fate::pending) {
    return true;
  }
  lock_.unlock();
  return false;
}

class foreign_suspension::relay_wait {
 public:
  using parked = queued<>;

  explicit relay_wait(foreign_suspension& owner) noexcept : owner_(owner) {}

  [[nodiscard]] parking start(wait_slot<parked>& slot) const {
    if (owner_.must_wait()) {
      return park_in_queue(slot, owner_.waiters_, owner_.lock_, wait_reason::coroutine);
    }
    check_resumed();
    return {};
  }

  [[nodiscard]] bool finish(const parked& /*own*/) const {
    check_resumed();
    return true;
  }

 private:
  void check_resumed() const {
    if (owner_.fate_ == fate::destroyed) {
      throw_panic("weft: an awaitable destroyed the coroutine that it was to resume");
    }
  }

  foreign_suspension& owner_;
};

bool foreign_suspension::poll_wait(wait_stage stage) { return detail::poll_wait<relay_wait>(room_, stage, *this); }

void foreign_suspension::complete() { detail::complete(relay_wait(*this)); }

}  // namespace weft::detail
