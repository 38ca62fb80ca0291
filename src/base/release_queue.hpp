// Limits the recursion when the last reference to a chain of `counted` objects is dropped.
#pragma once

#include <atomic>

namespace weft::detail {

struct release_queue;

/// Returns where the caller's outermost `counted::release` publishes its queue. The slot holds null outside such a
/// call.
using release_queue_locator = release_queue*& (*)() noexcept;

[[nodiscard]] release_queue*& get_thread_release_queue() noexcept;

/// A destructor may wait and resume on another thread, so start-up installs a locator with one slot for each stack.
/// Relaxed: it is set before any goroutine runs, and both values give a plain thread the same slot.
inline constinit std::atomic<release_queue_locator> locate_release_queue{get_thread_release_queue};

}  // namespace weft::detail
