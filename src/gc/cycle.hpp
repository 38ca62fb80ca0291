// The phases of a cycle. A change of phase is a new view and a handshake (gc/mutator.hpp); no thread is stopped.
//
//   idle      Nothing is white.
//   starting  The colours have moved on, so the objects to collect are white. Stores shade, and objects are born black.
//   Nothing is scanned
//             until every thread knows that.
//   marking   Markers scan the roots, once, and the greys. When none is left a round opens (gc/mark_work.hpp), with a
//             handshake of its own. If the round stays valid, marking is complete.
//   auditing  Optional. Stores are held up while every edge from a root or a black object is checked.
//   clearing  Weak cells of white objects are cleared, and their finalizers and cleanups are queued.
//   sweeping  White objects are freed, or handed to their destructors.
// A *major* cycle starts with every object white. In a *minor* one only the objects allocated since the previous cycle
// began are white, and the old objects on cards that are not clean count as roots (heap/card_table.hpp). Marking
// promotes an object in both.
//
// Why nothing that is reachable stays white. A scanned root or a black object can only come to hold a white pointer by
// a store that has yet to shade it. If that store is in a section, the round's handshake waits for it, and then
// publishes its grey. If not, it is a copy, and its source still holds the pointer. Follow sources back: each was
// written earlier, so the chain ends at a slot that is unscanned, in a white object or as a root, or whose store did
// shade. A round opens with every root scanned, so that white object is itself reachable only in the same way. The
// argument needs the source to outlast the store, and so a section wherever it may not: an `atomic_ptr`, a weak
// pointer, a swap, a move that may overwrite the last pointer to its own source. tests/models/collector.pml checks all
// this.
//
// No thread owns the cycle. Whoever calls `advance` takes the steps that are ready, and never waits for a handshake.
// So a cycle goes on while the collector's own threads get no processor.
#pragma once

#include "gc/mutator.hpp"
#include "weft/base/clock.hpp"

namespace weft::detail::managed {

/// Inside a section, whose view it may change. True if it took a step.
bool advance(mutator& self) noexcept;

/// Whether a cycle is under way, or due.
[[nodiscard]] bool cycle_needs_work() noexcept;

enum class cause : bool { program, runtime };

/// Requests a major cycle that starts after this call. Returns a lower bound of its number.
cycle_number request_cycle(cause reason) noexcept;
/// Waits until a major cycle with at least that number is complete, and returns the number of the latest one.
[[nodiscard]] cycle_number await_cycle(cycle_number cycle) noexcept;

struct cycle_counts {
  cycle_number marked = 0;
  cycle_number completed = 0;
  cycle_number completed_major = 0;  ///< The number of the last major cycle to complete.
  cycle_number forced = 0;
  cycle_number minor = 0;
};
[[nodiscard]] cycle_counts count_cycles() noexcept;

/// For how long the cycle has been under way, and how much of that time threads have spent on it, added together.
struct cycle_effort {
  duration elapsed;
  duration spent;
};
[[nodiscard]] cycle_effort get_cycle_effort() noexcept;

}  // namespace weft::detail::managed
