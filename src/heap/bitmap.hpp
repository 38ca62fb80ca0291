#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace weft::detail::managed {

inline constexpr std::uint64_t all_bits = ~std::uint64_t{0};

/// Visits the words of a bitmap that the bits `[first, first + count)` lie in, each with the mask of those bits.
template <std::invocable<std::size_t, std::uint64_t> Visit>
void for_each_word(std::size_t first, std::size_t count, Visit visit) noexcept {
  while (count != 0) {
    const std::size_t bit_count = std::min(count, 64 - first % 64);
    visit(first / 64, all_bits >> (64 - bit_count) << (first % 64));
    first += bit_count;
    count -= bit_count;
  }
}

}  // namespace weft::detail::managed
