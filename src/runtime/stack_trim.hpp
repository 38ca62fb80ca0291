#pragma once

#include "weft/base/detail/callback.hpp"

namespace weft::detail {

/// For the maintenance thread: gives the pages below the stack pointers of parked goroutines back to the system. A pass
/// can be long, so it calls `between_batches` regularly. True if a later call may find more to give back.
bool trim_parked_stacks(callback between_batches) noexcept;

}  // namespace weft::detail
