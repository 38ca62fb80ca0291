#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail {

inline constexpr int max_processor_count = 1024;

/// A set of P ids. It is changed under the scheduler's lock, and read by anyone as a hint.
class processor_mask {
 public:
  void set(int id, bool is_member) noexcept {
    std::atomic<std::uint64_t>& word = words_[static_cast<std::size_t>(id) / word_bits];
    const std::uint64_t bit = std::uint64_t{1} << (static_cast<std::size_t>(id) % word_bits);
    if (const std::uint64_t bits = word.load(std::memory_order_relaxed); ((bits & bit) != 0) != is_member) {
      word.store(bits ^ bit, std::memory_order_relaxed);
    }
  }

  /// Calls `matches` for the members in `[first, end)`, in order, until it returns true. Returns whether it has.
  template <std::predicate<std::size_t> Matches>
  bool contains_match(std::size_t first, std::size_t end, Matches&& matches) const {
    for (std::size_t base = first - first % word_bits; base < end; base += word_bits) {
      std::uint64_t bits = words_[base / word_bits].load(std::memory_order_relaxed);
      for (bits &= ~std::uint64_t{0} << (base < first ? first - base : 0); bits != 0; bits &= bits - 1) {
        const std::size_t id = base + static_cast<std::size_t>(std::countr_zero(bits));
        if (id < end && matches(id)) {
          return true;
        }
      }
    }
    return false;
  }

 private:
  static constexpr std::size_t word_bits = 64;

  std::array<std::atomic<std::uint64_t>, max_processor_count / word_bits> words_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
