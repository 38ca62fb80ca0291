// A span is a run of pages that holds slots of one size, and after them one byte of state for each slot:
//
//   free --claim--> young --mark--> old --mark in a major cycle--> the next old colour
//     ^               |              |
//     +---------------+--------------+  not marked: sweep
//     |               |
//     +------------ dying --> detached --> destroyed
//
// A byte rather than a bit lets markers write with plain stores; two that race only scan an object twice. Each cycle
// has its own young colour and each major cycle its own old colour, so marks are never cleared.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/detail/list.hpp"
#include "weft/heap/detail/size_class.hpp"

namespace weft::detail::managed {

enum class slot_state : std::uint8_t {
  free,
  dying,      ///< Unreachable, with its destructor still to run.
  detached,   ///< Its destructor is overdue, and the span has been passed on without it.
  destroyed,  ///< That destructor has returned. The next sweep frees the slot.
  padding,    ///< Fills the last group of states.
  first_colour,
};

using cycle_number = std::uint64_t;

/// There are this many young colours, and as many old ones.
inline constexpr unsigned colour_count = 125;

/// The colour of what is allocated between the start of `cycle` and that of the next one.
[[nodiscard]] constexpr slot_state get_young_colour(cycle_number cycle) noexcept {
  return static_cast<slot_state>(static_cast<unsigned>(slot_state::first_colour) + cycle % colour_count);
}

/// The colour of what is marked from the start of one major cycle to that of the next, which has `old_index + 1`.
[[nodiscard]] constexpr slot_state get_old_colour(unsigned old_index) noexcept {
  return static_cast<slot_state>(static_cast<unsigned>(slot_state::first_colour) + colour_count +
                                 old_index % colour_count);
}

/// Slots are claimed from one group at a time.
inline constexpr std::size_t group_slots = 64;

/// It belongs to a list of its kind, to a thread's cache, to a sweeper or to the destructors. Markers read the first
/// fields, which are constant while it has pages, and write the states of live objects.
struct alignas(64) span : list_link<span> {
  std::byte* slots = nullptr;
  std::atomic<slot_state>* states = nullptr;
  std::uint64_t reciprocal = 0;
  std::size_t size = 0;
  std::uint32_t count = 0;
  bool scanned = false;

  kind_index kind = no_kind;
  std::uint32_t free_count = 0;
  std::uint32_t dying_count = 0;
  destructor destroy = nullptr;
  std::byte* first_page = nullptr;
  std::size_t pages = 0;
  cycle_number swept = 0;   ///< The last cycle whose garbage is out of it.
  cycle_number queued = 0;  ///< The cycle that handed it to the destructors.

  /// How many pages a span of that layout has.
  [[nodiscard]] static std::size_t pages_for(const layout& shape) noexcept;
  /// Lays out `pages_for(shape)` pages, with every slot free.
  void format(std::byte* memory, const layout& shape) noexcept;

  /// For an address in the span's pages. At least `count`, or else that of a slot that holds or is near the address.
  [[nodiscard]] std::size_t get_index(std::uintptr_t address) const noexcept {
    return ((address - reinterpret_cast<std::uintptr_t>(slots)) * reciprocal) >> reciprocal_bits;
  }
  [[nodiscard]] std::byte* slot(std::size_t index) const noexcept { return slots + index * size; }
  [[nodiscard]] slot_state state(std::size_t index) const noexcept {
    return states[index].load(std::memory_order_relaxed);
  }
  void set_state(std::size_t index, slot_state to) const noexcept {
    states[index].store(to, std::memory_order_relaxed);
  }

  /// Gives a colour to up to `max_count` free slots of the group that starts at `first`, and returns them as bits.
  [[nodiscard]] std::uint64_t claim(std::size_t first, std::size_t max_count, slot_state colour) noexcept;
  void unclaim(std::size_t first, std::uint64_t claimed) noexcept;

  /// Makes free, or dying, what `cycle` left white; `old_index` is that cycle's. A span with a destructor may be swept
  /// during the next cycle's marking.
  void sweep(cycle_number cycle, unsigned old_index) noexcept;

  /// For a span with a destructor: records whether the word at `address` is a non-null `gc::ptr`. Thread-safe.
  void set_pointer_bit(std::uintptr_t address, bool is_pointer) const noexcept;
  /// Clears the pointer bits of an object, and calls `visit` with each word that had one.
  void take_pointer_bits(std::size_t index, void (*visit)(std::uintptr_t& word) noexcept) const noexcept;

  /// Records that the object's constructor threw. Any thread may call it.
  void skip_destruction(std::size_t index) const noexcept;
  /// Clears that flag, and returns its previous value.
  [[nodiscard]] bool take_skip_flag(std::size_t index) const noexcept;
  void free_dying(std::size_t index) noexcept;

 private:
  static constexpr unsigned reciprocal_bits = 40;

  [[nodiscard]] std::atomic<std::uint64_t>& get_skip_bits(std::size_t index) const noexcept;
  [[nodiscard]] std::atomic<std::uint64_t>* get_pointer_bits() const noexcept;
  void free_slot(std::size_t index) noexcept;
};

}  // namespace weft::detail::managed
