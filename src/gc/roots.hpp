// The shadow slots of the pointers that lie outside the managed heap, as weft/gc/detail/barrier.hpp describes them.
//
// A page of shadow slots that holds only zeros is released in two steps, with a heavy fence between them. The first
// sets its card to `evicting`. A thread stores and then reads the card, so either the second step sees the store, or
// the thread sees `evicting` and repeats the store under the lock. If another thread has reactivated the card by then,
// the first thread detects the lost store by reading its shadow slot back.
#pragma once

#include <cstddef>

#include "gc/mark_work.hpp"

namespace weft::detail::managed {

/// False if the system has no addresses.
[[nodiscard]] bool start_roots() noexcept;

/// Regions are numbered in the order of their first use. The count only grows.
[[nodiscard]] std::size_t root_region_count() noexcept;

/// Steps through the runs of shadow slots in a region that may hold pointers.
class root_runs {
 public:
  explicit root_runs(std::size_t region) noexcept;

  /// Empty at the end.
  [[nodiscard]] grey next() noexcept;
  /// The address of the pointer that a shadow slot of this region stands for.
  [[nodiscard]] word get_slot_address(const word* shadow) const noexcept {
    return reinterpret_cast<word>(shadow) - offset_;
  }

 private:
  word start_;
  word offset_;
  std::size_t card_ = 0;
};

/// The size of the pages of shadow slots that are in use.
[[nodiscard]] std::size_t root_bytes() noexcept;

/// Releases the pages of shadow slots that are empty.
void trim_roots() noexcept;

}  // namespace weft::detail::managed
