// A priority queue of deadlines that allocates nothing: a radix heap of intrusive lists.
//
// Every key is at or after `base_`. An entry lies in the level of the highest six-bit digit in which its key differs
// from the base, in the slot of its own digit there. So the lowest occupied slot holds the earliest entry. When that
// slot's time comes the base moves up to it, and its entries spread over lower levels. Adding and removing are O(1),
// and timers that are stopped before they are near, which is most of them, are never sorted at all.
//
// A slot's `earliest` is only a lower bound: removing an entry or moving it later leaves it alone. The slot is then
// spread sooner than needed, each entry by its present deadline.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/clock.hpp"
#include "weft/base/detail/list.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

struct heap_entry : list_link<heap_entry> {
  time_point due_at;
  std::uint16_t slot = 0;
};

/// Not thread-safe.
class timer_heap {
 public:
  /// Adds the entry, or moves it if it is here already.
  void set(heap_entry& entry, time_point when) noexcept;
  void erase(heap_entry& entry) noexcept;

  /// No entry is due before this. `never` if there are none.
  [[nodiscard]] time_point earliest() const noexcept;

  /// Removes the earliest entry if it is due. Null if none is.
  [[nodiscard]] heap_entry* pop_due(time_point now) noexcept;

  /// It visits every entry.
  [[nodiscard]] std::size_t count() const noexcept;

 private:
  static constexpr unsigned digit_bits = 6;
  static constexpr unsigned digits = 1U << digit_bits;
  static constexpr unsigned levels = 11;  // Enough for 63 bits of nanoseconds.

  struct bucket {
    list<heap_entry> entries;
    time_point earliest;
  };

  void insert(heap_entry& entry) noexcept;
  void vacate(unsigned slot) noexcept;
  [[nodiscard]] unsigned lowest_slot() const noexcept;

  time_point base_;
  unsigned occupied_levels_ = 0;
  std::array<std::uint64_t, levels> occupied_slots_{};
  std::array<bucket, std::size_t{levels} * digits> slots_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
