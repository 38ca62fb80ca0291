// Who is watching the scheduler. The hot paths test this one word, and leave the rest to a function out of line.
#pragma once

#include <atomic>
#include <cstdint>

#include "weft/base/clock.hpp"

namespace weft::detail {

enum class observer : std::uint32_t {
  bubble = runtime_observers::bubble_flag,   ///< A `synctest` bubble exists.
  block_profile = 2,                         ///< Waits are timed.
  mutex_profile = 4,                         ///< Waits for a lock are charged to whoever held it.
  crash = 8,                                 ///< The process is dying, and no goroutine may go on.
  streamed_trace = 16,                       ///< Events are recorded for `start_trace`.
  flight_recorder = 32,                      ///< Events are recorded for a flight recorder.
  trace = streamed_trace | flight_recorder,  ///< For `has`: either of the two.
  inspector = 64,                            ///< Somebody reads stacks. This and the bits above it are a count.
};

/// Relaxed throughout: a stale reading only misses an event. An inspector, which needs more, fences the other threads.
class observer_set {
 public:
  [[nodiscard]] bool any() const noexcept { return observer_state.flags.load(std::memory_order_relaxed) != 0; }
  [[nodiscard]] bool has(observer one) const noexcept {
    return (observer_state.flags.load(std::memory_order_relaxed) & bits_of(one)) != 0;
  }
  [[nodiscard]] bool has_inspector() const noexcept {
    return observer_state.flags.load(std::memory_order_relaxed) >= bits_of(observer::inspector);
  }

  void set(observer one, bool present) noexcept {
    if (present) {
      observer_state.flags.fetch_or(bits_of(one), std::memory_order_relaxed);
    } else {
      observer_state.flags.fetch_and(~bits_of(one), std::memory_order_relaxed);
    }
  }
  void add_inspector() noexcept {
    observer_state.flags.fetch_add(bits_of(observer::inspector), std::memory_order_relaxed);
  }
  void remove_inspector() noexcept {
    observer_state.flags.fetch_sub(bits_of(observer::inspector), std::memory_order_relaxed);
  }

 private:
  static constexpr std::uint32_t bits_of(observer one) noexcept { return static_cast<std::uint32_t>(one); }
};

inline constinit observer_set observers;

}  // namespace weft::detail
