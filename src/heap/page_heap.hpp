// The managed heap's addresses, handed out as runs of pages. The lowest run that fits is taken, so the heap stays
// dense at the bottom and its top can go back to the system.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "platform/address_range.hpp"
#include "weft/heap/detail/size_class.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::managed {

struct page_run {
  std::byte* start = nullptr;
  std::size_t dirty_bytes = 0;  ///< Beyond these it holds zeros.
};

class page_heap {
 public:
  /// Call it first. False if the system has no addresses.
  [[nodiscard]] bool start(std::size_t max_bytes) noexcept;

  /// A null start if no run of `count` pages is available.
  [[nodiscard]] page_run take(std::size_t count) noexcept;
  void give(std::byte* start, std::size_t count) noexcept;

  /// Returns free pages to the system, the highest first, until only `keep` bytes are resident or `max_bytes` have
  /// gone.
  void release(std::size_t keep, std::size_t max_bytes = SIZE_MAX) noexcept;

  [[nodiscard]] std::byte* base() const noexcept { return range_.start(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return range_.size(); }

  [[nodiscard]] std::size_t used_bytes() const noexcept { return used_count_.load() * page_bytes; }
  /// What is in use, or has been since it was last released.
  [[nodiscard]] std::size_t resident_bytes() const noexcept { return dirty_count_.load() * page_bytes; }
  /// The highest that the heap has reached.
  [[nodiscard]] std::size_t mapped_bytes() const noexcept { return mapped_.load(); }

 private:
  /// A small program pays for no huge page.
  static constexpr std::size_t huge_pages_from = std::size_t{4} << 20U;

  [[nodiscard]] std::size_t find_free(std::size_t count) noexcept;
  [[nodiscard]] bool grow_to(std::size_t bytes) noexcept;
  void set_huge_pages(bool enabled) noexcept;
  void mark_free(std::size_t first, std::size_t count) noexcept;

  spin_lock lock_;  // Guards every change to what follows.
  platform::address_range range_;
  std::uint64_t* used_ = nullptr;  // A bit for each page, as is the next.
  std::uint64_t* dirty_ = nullptr;
  std::array<std::size_t, 40> no_run_below_{};  // By length. The last serves all that are longer.
  std::atomic<std::size_t> used_count_{0};
  std::atomic<std::size_t> dirty_count_{0};
  std::atomic<std::size_t> mapped_{0};
  std::size_t huge_pages_to_ = 0;
  bool huge_pages_ = false;
};

}  // namespace weft::detail::managed
