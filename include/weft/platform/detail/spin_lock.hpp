#pragma once

#include <atomic>
#include <cstdint>

#include "weft/base/detail/race_point.hpp"
#include "weft/platform/detail/cpu.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// The runtime's lock, for sections of a few instructions. It costs one locked instruction, and unlocking is a plain
/// store that is the last touch, so the next holder may destroy it. Nobody is woken by an unlock: a thread that
/// finds the holder descheduled sleeps and looks again.
class spin_lock {
 public:
  void lock() noexcept {
    race_point();
    if (!try_lock()) [[unlikely]] {
      lock_contended();
    }
  }

  [[nodiscard]] bool try_lock() noexcept {
    thread_state& thread = this_thread_state();
    thread.holds_lock.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the flag up for all the time that it is held.
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      thread.holds_lock.store(false, std::memory_order_relaxed);
      return false;
    }
    ++thread.locks_taken;
    turns_.store(static_cast<std::uint8_t>(turns_.load(std::memory_order_relaxed) + 1), std::memory_order_relaxed);
    return true;
  }

  void unlock() noexcept {
    held_.store(false, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    this_thread_state().holds_lock.store(false, std::memory_order_relaxed);
    race_point();
  }

  /// For a destructor, where the last holder may have published a change and still be on its way out.
  void await_release() noexcept {
    if (held_.load(std::memory_order_acquire)) [[unlikely]] {
      lock();
      unlock();
    }
  }

 private:
  void lock_contended() noexcept;

  std::atomic<bool> held_{false};
  std::atomic<std::uint8_t> turns_{0};  ///< Written by holders. Waiters read the rate of use from it, as a hint.
};

/// Paces a loop that waits for another thread to finish a few instructions: it spins, then yields, then sleeps.
class backoff {
 public:
  void wait() noexcept;

 private:
  unsigned rounds_ = 0;
};

}  // namespace weft::detail

#pragma GCC visibility pop
