// The mark loop and the root jobs. Each function here runs inside a section whose view shades.
#pragma once

#include <cstdint>

#include "gc/mutator.hpp"
#include "gc/pacer.hpp"

namespace weft::detail::managed {

/// Allows markers to join. Every thread must already shade.
void begin_marking() noexcept;

/// How much to scan in one section.
inline constexpr std::int64_t mark_slice = std::int64_t{256} << 10U;

/// Scans about `budget` bytes, and returns how many: fewer if the work queue is empty.
std::int64_t mark(mutator& self, marker_role role, std::int64_t budget) noexcept;

}  // namespace weft::detail::managed
