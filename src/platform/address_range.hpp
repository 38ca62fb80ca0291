// The contract for one long run of addresses that comes into use from its start. No function here changes `errno`.
#pragma once

#include <cstddef>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

/// Physical memory and swap together.
[[nodiscard]] std::size_t total_memory() noexcept;

class address_range {
 public:
  /// The usable part grows by multiples of this. It is the size of a huge page.
  static constexpr std::size_t granule = std::size_t{2} << 20U;
  /// Both ends of the range are multiples of this.
  static constexpr std::size_t alignment = std::size_t{16} << 20U;

  /// Picks the range: `wanted` bytes, or as many as the process may have. False if there is none.
  [[nodiscard]] bool choose(std::size_t wanted) noexcept;

  /// Makes the first `bytes` usable; the new part reads as zeros. False if the system refuses, or if that would leave
  /// the rest of the process without addresses.
  [[nodiscard]] bool extend_to(std::size_t bytes) noexcept;

  /// Whether the system should back the usable part between two offsets with huge pages.
  void prefer_huge_pages(std::size_t from, std::size_t to, bool preferred) const noexcept;

  [[nodiscard]] std::byte* start() const noexcept { return start_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t usable() const noexcept { return usable_; }

 private:
  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
  std::size_t usable_ = 0;
  bool reserved_ = false;
};

}  // namespace weft::detail::platform

#pragma GCC visibility pop
