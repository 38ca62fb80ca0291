// The remembered set: one byte for each `heap_card_bytes` of the heap.
//
//   clean --pointer store--> dirty --age--> aged --age--> clean
//
// Every card is aged once before each cycle, and a minor cycle scans the old objects on the cards that are not clean.
// So the cycle after a store scans its slot, and promotes its target. A store during a cycle may point to an object
// that is still young in the next one, but it also leaves the card dirty for that cycle.
//
// The barrier writes the slot and then reads the card, with no fence. If it reads a stale `dirty`, the card is at least
// `aged` when the heavy fence at the start of the cycle makes the slot visible.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/heap/detail/size_class.hpp"

namespace weft::detail::managed {

class card_table {
 public:
  /// Returns false if the system has no addresses for the table.
  [[nodiscard]] bool start(std::uintptr_t heap_base, std::size_t heap_bytes) noexcept;

  [[nodiscard]] std::atomic<std::uint8_t>* data() const noexcept { return cards_; }

  /// Initialises the cards of a new span. `tracked` sends every store to them through the barrier's slow path.
  void reset(const std::byte* start, std::size_t bytes, bool scanned, bool tracked) const noexcept;

  [[nodiscard]] bool is_tracked(std::uintptr_t address) const noexcept {
    return (get_card(address).load(std::memory_order_relaxed) & tracked_bit) != 0;
  }

  /// Returns `is_tracked(address)`.
  [[nodiscard]] bool mark_dirty(std::uintptr_t address) const noexcept {
    const std::uint8_t before = get_card(address).load(std::memory_order_relaxed);
    const auto tracked = static_cast<std::uint8_t>(before & tracked_bit);
    if ((before & heap_card_dirty) == 0) {
      get_card(address).store(tracked | heap_card_dirty, std::memory_order_relaxed);
    }
    return tracked != 0;
  }

  /// Ages the cards between two page-aligned offsets into the heap. Stores may run concurrently.
  void age(std::size_t from, std::size_t to) const noexcept;

  /// Returns the first card-aligned address in `[from, to)` whose card is clean, or is not, or else `to`.
  [[nodiscard]] std::uintptr_t find(bool clean, std::uintptr_t from, std::uintptr_t to) const noexcept;

 private:
  static constexpr std::uint8_t aged_bit = heap_card_dirty >> 1U;
  static constexpr std::uint8_t tracked_bit = heap_card_dirty << 1U;

  [[nodiscard]] std::atomic<std::uint8_t>& get_card(std::uintptr_t address) const noexcept {
    return cards_[(address - heap_base_) / heap_card_bytes];
  }
  /// Eight cards at once. The supported processors keep accesses of mixed sizes coherent.
  [[nodiscard]] std::atomic<std::uint64_t>& get_group(std::uintptr_t address) const noexcept {
    return reinterpret_cast<std::atomic<std::uint64_t>&>(get_card(address));
  }

  std::uintptr_t heap_base_ = 0;
  std::atomic<std::uint8_t>* cards_ = nullptr;
};

}  // namespace weft::detail::managed
