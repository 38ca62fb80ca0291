#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// A histogram of durations in which each bucket is twice as wide as the last. Anyone may add and read. Relaxed: the
/// counts publish nothing.
class latency_counts {
 public:
  static constexpr std::size_t buckets = 31;

  /// Where a bucket ends, unless it is the last.
  [[nodiscard]] static constexpr duration limit_of(std::size_t bucket) noexcept { return narrowest * (1L << bucket); }

  void add(duration length) noexcept {
    const auto bucket = static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(length / narrowest)));
    counts_[std::min(bucket, buckets - 1)].fetch_add(1, std::memory_order_relaxed);
    total_.fetch_add(1, std::memory_order_relaxed);
    sum_.fetch_add(length.count(), std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t count(std::size_t bucket) const noexcept {
    return counts_[bucket].load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t total() const noexcept { return total_.load(std::memory_order_relaxed); }
  [[nodiscard]] duration sum() const noexcept { return duration(sum_.load(std::memory_order_relaxed)); }

 private:
  static constexpr duration narrowest{64};

  std::atomic<std::uint64_t> total_{0};
  std::atomic<duration::rep> sum_{0};
  std::array<std::atomic<std::uint64_t>, buckets> counts_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
