#pragma once

#include <atomic>
#include <concepts>
#include <condition_variable>
#include <cstdint>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/base/detail/callback.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class Lock>
concept basic_lockable = requires(Lock& lock) {
  lock.lock();
  lock.unlock();
};

}  // namespace detail

/// Go's `sync.Cond`, for any lock. It never wakes spuriously, wakes the oldest waiter first, and forgets a
/// notification that finds none.
class condition_variable : detail::immovable {
 public:
  constexpr condition_variable() noexcept = default;
  ~condition_variable();

  void notify_one() noexcept;
  void notify_all() noexcept;

  template <detail::basic_lockable Lock>
  void wait(Lock& lock) {
    wait_until(lock, detail::never);
  }

  template <detail::basic_lockable Lock, std::predicate Ready>
  void wait(Lock& lock, Ready ready) {
    wait_until(lock, detail::never, std::move(ready));
  }

  template <detail::basic_lockable Lock>
  std::cv_status wait_until(Lock& lock, time_point deadline) {
    auto unlock = [&lock] { lock.unlock(); };
    const bool notified = await(detail::callback(unlock), deadline);
    lock.lock();
    return notified ? std::cv_status::no_timeout : std::cv_status::timeout;
  }

  template <detail::basic_lockable Lock, std::predicate Ready>
  bool wait_until(Lock& lock, time_point deadline, Ready ready) {
    while (!ready()) {
      if (wait_until(lock, deadline) == std::cv_status::timeout) {
        return ready();
      }
    }
    return true;
  }

  template <detail::basic_lockable Lock>
  std::cv_status wait_for(Lock& lock, interval timeout) {
    return wait_until(lock, timeout.from_now());
  }

  template <detail::basic_lockable Lock, std::predicate Ready>
  bool wait_for(Lock& lock, interval timeout, Ready ready) {
    return wait_until(lock, timeout.from_now(), std::move(ready));
  }

 private:
  [[nodiscard]] bool await(detail::callback unlock, time_point deadline) noexcept;

  detail::spin_lock guard_;
  /// False only if nobody waits. The caller's own lock orders it, so a notification with no waiter writes nothing.
  std::atomic<bool> may_have_waiters_{false};
  std::atomic<std::uint32_t> timed_waiters_{0};  ///< These come back to the queue, so the destructor waits for them.
  detail::wait_queue waiters_;
};

}  // namespace weft

#pragma GCC visibility pop
