// Mark and sweep assists, and allocator back-pressure. They never migrate a goroutine or run a destructor. Call them
// outside a section.
#pragma once

#include <cstdint>

namespace weft::detail::managed {

/// Call it after `allocated` bytes have been reported to the pacer.
void pace_allocation(std::int64_t allocated) noexcept;

/// Call it after claiming slots with destructors. Blocks while garbage holds too much external memory.
void pace_owner_allocation() noexcept;

/// Call it after an allocation failure. Completes a new cycle and, unless they stall, its destructors.
void collect_for_allocation() noexcept;

}  // namespace weft::detail::managed
