// The stack class of goroutines that have no `stack_size`.
#pragma once

#include <atomic>
#include <cstddef>

#include "stack/stack.hpp"

namespace weft::detail {

/// Relaxed: a goroutine that is started concurrently with a change may get either class.
inline constinit std::atomic<stack_class> default_stack_class{adaptive_stack_class};

/// How many stacks of `adaptive_stack_class` may be out of their pool. Each needs a page table page of its own, which
/// doubles the cost of a parked goroutine. Constant once `get_initial_stack_class` has returned.
inline constinit std::size_t max_adaptive_stack_count = std::size_t{1} << 16U;

/// The class that `WEFT_STACK_SIZE` or the process's limits select. The first call also makes it the default class, and
/// is a fatal error if the setting is malformed.
[[nodiscard]] stack_class get_initial_stack_class() noexcept;

/// Whether the default class is dense because of the process's limits. It may run in a signal handler.
[[nodiscard]] bool is_default_stack_size_limited() noexcept;

}  // namespace weft::detail
