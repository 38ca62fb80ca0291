// The sampled allocations behind the profiles heap and allocs.
//
// Each thread counts down a random number of bytes to its next sample. It does so as it claims slots, so the inline
// path has no sampling code: the slot in which the count ends is withheld from that path.
#pragma once

#include <cstdint>

#include "diag/registry.hpp"
#include "gc/phase.hpp"

namespace weft::detail::managed {

/// Outside a section, while the caller keeps the new object alive.
void record_sample(const void* object, std::size_t size) noexcept;

/// Between the marking and the sweep of the cycle of `marked`: notes which samples have died.
void settle_samples(view marked) noexcept;

/// As of the last cycle, since what is newer would be mostly garbage; or as of now, if there has been none.
[[nodiscard]] profile_data heap_profile(heap_view view);

}  // namespace weft::detail::managed
