// The contract for putting threads to sleep. All of it may run in a signal handler, and none of it changes `errno`.
#pragma once

#include <atomic>
#include <cstdint>

#include "weft/base/clock.hpp"
#include "weft/base/detail/race_point.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::platform {

using futex = std::atomic<std::uint32_t>;

/// Sleeps while `word` holds `expected`. It may return early. False if the deadline passed.
bool futex_wait(const futex& word, std::uint32_t expected, time_point deadline = never) noexcept;

/// Wakes up to `count` sleepers. It only uses the address, so the word may be gone already.
void futex_wake(const futex* word, int count = 1) noexcept;

/// Wakes one known thread. A ring is remembered until that thread next waits, and rings may merge.
class wake_event {
 public:
  /// What the caller wrote before is visible to the waiter afterwards.
  void notify() noexcept {
    race_point();
    if (state_.exchange(rung, std::memory_order_acq_rel) == asleep) {
      race_point();
      futex_wake(&state_);
    }
  }

  /// True if the bell rang, false if the deadline passed.
  bool wait(time_point deadline = never) noexcept {
    race_point();
    std::uint32_t seen = quiet;
    if (state_.compare_exchange_strong(seen, asleep, std::memory_order_relaxed)) {
      while (futex_wait(state_, asleep, deadline) && state_.load(std::memory_order_relaxed) == asleep) {
      }
    }
    race_point();
    return state_.exchange(quiet, std::memory_order_acq_rel) == rung;
  }

 private:
  static constexpr std::uint32_t quiet = 0;
  static constexpr std::uint32_t asleep = 1;
  static constexpr std::uint32_t rung = 2;

  futex state_{quiet};
};

}  // namespace weft::detail::platform

#pragma GCC visibility pop
