// The contract for an asymmetric fence: a hot path that pays nothing, against a rare one that pays for both.
//
// The hot side stores, calls `light_fence`, and loads. The rare side stores, calls `heavy_fence`, and loads. At least
// one of them sees the other's store.
#pragma once

#include <atomic>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

/// Whether the system can fence other threads for us. Constant once `prepare_heavy_fence` has returned.
inline constinit bool heavy_fence_reaches_threads = false;

/// Call it before anything else here, and before starting a thread: with more threads it takes milliseconds.
void prepare_heavy_fence() noexcept;

void heavy_fence() noexcept;

/// An ordinary sequentially consistent fence.
void full_fence() noexcept;

inline void light_fence() noexcept {
  if (heavy_fence_reaches_threads) [[likely]] {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  } else {
    full_fence();
  }
}

}  // namespace weft::detail::platform

#pragma GCC visibility pop
