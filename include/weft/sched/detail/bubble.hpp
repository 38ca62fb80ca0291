// What inline operations do for `synctest`. While no bubble exists that is one test of a word that nobody writes.
#pragma once

#include <cstdint>

#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Zero stands for outside any bubble.
using bubble_id = std::uint32_t;

[[gnu::cold]] void reach_scheduling_point() noexcept;
[[nodiscard, gnu::cold]] bubble_id find_own_bubble() noexcept;

/// Begins an operation that other goroutines can observe. A seeded bubble may run those first.
[[gnu::always_inline]] inline void scheduling_point() noexcept {
  if (bubbles_exist()) [[unlikely]] {
    reach_scheduling_point();
  }
}

[[nodiscard]] inline bubble_id own_bubble() noexcept { return bubbles_exist() ? find_own_bubble() : 0; }

}  // namespace weft::detail

#pragma GCC visibility pop
