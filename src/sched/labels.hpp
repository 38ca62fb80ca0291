// Where the profile labels of goroutines and of plain threads are stored.
#pragma once

#include <atomic>
#include <string_view>

#include "events/label_set.hpp"
#include "sched/goroutine.hpp"

namespace weft::detail {

/// Set once, by the first `diag::label_scope`, so that other programs pay one load for each `go`. Relaxed: a
/// goroutine that has labels has either set it or been started by one that has.
alignas(cache_line) inline constinit std::atomic<bool> are_labels_used{false};

/// The caller's labels, encoded. Async-signal-safe. Empty in a non-preemptible section, where the thread may be between
/// two goroutines.
[[nodiscard]] std::string_view get_own_labels() noexcept;

/// Replaces the caller's labels, and returns the previous ones. A goroutine's first call may throw `std::bad_alloc`.
ref<label_set> exchange_own_labels(ref<label_set> labels);

/// Gives the caller's labels to `child`, which has not been started. Without memory it gets none.
void inherit_labels(goroutine& child) noexcept;

}  // namespace weft::detail
