#pragma once

#include <atomic>
#include <cstdint>

#include "weft/base/detail/race.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/bubble.hpp"
#include "weft/sched/detail/stackless.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

enum class lock_order : std::uint8_t {
  barging,  ///< A newcomer may overtake a waiter, until that has waited for a millisecond.
  fifo,
};

/// See src/sync/mutex.cpp.
class mutex_core : immovable {
 public:
  [[nodiscard]] bool try_lock() noexcept {
    scheduling_point();
    const race_disable_scope hidden;
    return race_acquire_if((state_.fetch_or(locked, std::memory_order_acquire) & locked) == 0, this);
  }

  /// Any goroutine or thread may unlock. It is a fatal error if the mutex is not locked.
  void unlock() noexcept {
    scheduling_point();
    race_release(this);
    const race_disable_scope hidden;
    std::uint32_t seen = state_.load(std::memory_order_relaxed);
    if (!needs_no_wake(seen) || !state_.compare_exchange_weak(seen, seen - locked, std::memory_order_release,
                                                              std::memory_order_relaxed)) [[unlikely]] {
      unlock_slowly();
    }
  }

 protected:
  constexpr mutex_core() noexcept = default;
  ~mutex_core() = default;

  void lock_slowly(lock_order order) noexcept;

 private:
  friend task_access;
  class acquisition;

  static constexpr std::uint32_t locked = 1;
  static constexpr std::uint32_t has_waiters = 2;
  static constexpr std::uint32_t woken = 4;     ///< A waiter is awake and will try again, so no other need be woken.
  static constexpr std::uint32_t starving = 8;  ///< `unlock` hands the mutex to the first waiter.

  [[nodiscard]] static constexpr bool needs_no_wake(std::uint32_t state) noexcept {
    return state == locked || (state & (locked | woken)) == (locked | woken);
  }

  [[nodiscard]] bool try_acquire(std::uint32_t own_flags) noexcept;
  [[nodiscard]] bool poll_lock(lock_order order, queue_room& room, wait_stage stage) noexcept;
  void unlock_slowly() noexcept;

  std::atomic<std::uint32_t> state_{0};
  spin_lock queue_lock_;
  wait_queue waiters_;
};

template <lock_order Order>
class basic_mutex : public mutex_core {
 public:
  constexpr basic_mutex() noexcept = default;

  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      lock_slowly(Order);
    }
  }
};

}  // namespace detail

/// Go's `sync.Mutex`: not recursive, with no owner, and with a starvation mode.
using mutex = detail::basic_mutex<detail::lock_order::barging>;

/// A mutex that is taken strictly in the order of arrival. Under contention each turn costs a switch.
using fair_mutex = detail::basic_mutex<detail::lock_order::fifo>;

}  // namespace weft

#pragma GCC visibility pop
