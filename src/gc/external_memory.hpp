// Samples the memory that the process holds outside the managed heap, for both pacers, and requests the cycles that
// gc/external_pacer.hpp decides on. Call these outside a section.
#pragma once

#include <array>

#include "gc/callback_pool.hpp"
#include "heap/span.hpp"
#include "weft/base/clock.hpp"

namespace weft::detail::managed {

/// The pools whose callbacks free external memory.
[[nodiscard]] std::array<callback_pool*, 3> get_callback_pools() noexcept;

/// Takes a sample, unless the last one is recent or neither an owner nor a memory limit needs it.
void sample_external_memory(time_point time) noexcept;

/// For the leader thread: samples while the program does not allocate. Returns the time of the next call, whose
/// interval doubles for as long as memory stays constant.
[[nodiscard]] time_point poll_external_memory(time_point time) noexcept;

/// The cycle that an allocator of owners must wait for, or zero.
[[nodiscard]] cycle_number get_blocking_cycle() noexcept;
/// Lifts that wait, after the cycle's callbacks have finished or stalled.
void end_blocking_cycle(cycle_number cycle) noexcept;

}  // namespace weft::detail::managed
