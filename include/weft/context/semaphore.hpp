#pragma once

#include <cstddef>

#include "weft/base/clock.hpp"
#include "weft/base/result.hpp"
#include "weft/context/context.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/stackless.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// A counting semaphore. Waiters are served in order, so a large request is not starved by small ones. As with the
/// standard's, `release` may raise the count above where it began. A negative amount is a panic.
class semaphore : detail::immovable {
 public:
  explicit semaphore(std::ptrdiff_t count);

  void acquire(std::ptrdiff_t amount = 1);
  /// Fails with the context's error, having taken nothing, if that is cancelled first or already.
  result<void> acquire(const context& ctx, std::ptrdiff_t amount = 1);
  [[nodiscard]] bool try_acquire(std::ptrdiff_t amount = 1);
  [[nodiscard]] bool try_acquire_for(interval timeout, std::ptrdiff_t amount = 1);
  [[nodiscard]] bool try_acquire_until(time_point deadline, std::ptrdiff_t amount = 1);
  void release(std::ptrdiff_t amount = 1);

  /// For `std::scoped_lock`.
  void lock() { acquire(); }
  [[nodiscard]] bool try_lock() { return try_acquire(); }
  void unlock() { release(); }

 private:
  friend detail::task_access;
  class acquisition;

  [[nodiscard]] bool take(std::ptrdiff_t amount) noexcept;
  /// Takes the amount, or else returns true with the guard held.
  [[nodiscard]] bool must_wait(std::ptrdiff_t amount);
  [[nodiscard]] bool poll_acquire(std::ptrdiff_t& amount, detail::queue_room& room, detail::wait_stage stage);
  [[nodiscard]] bool await(const context& ctx, time_point deadline, std::ptrdiff_t amount);

  detail::spin_lock guard_;
  std::ptrdiff_t count_;
  detail::wait_queue waiters_;
};

}  // namespace weft

#pragma GCC visibility pop
