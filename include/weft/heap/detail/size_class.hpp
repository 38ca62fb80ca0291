// How objects are sorted into spans. Those of one *kind* have the same slot size and are treated alike by the
// collector, so an object needs no header.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail::managed {

inline constexpr std::size_t page_bytes = 8192;
/// A larger object has a span to itself.
inline constexpr std::size_t max_small_size = 32768;

/// The granule of the write barrier's remembered set, and the one card value for which a store needs no further work.
inline constexpr std::size_t heap_card_bytes = 512;
inline constexpr std::uint8_t heap_card_dirty = 2;

/// The classes are the tiny 1, 2 and 4 bytes, every multiple of 8 up to 128, and then eight to each doubling.
[[nodiscard]] constexpr std::size_t get_size_class(std::size_t size) noexcept {
  if (size <= 4) {
    return static_cast<std::size_t>(std::bit_width(size - 1));
  }
  const auto doublings = static_cast<std::size_t>(std::bit_width((size - 1) / 128));
  return 3 + 8 * doublings + ((size - 1) >> (3 + doublings));
}

/// The size of the class that holds `size` bytes. Any power of two that divides `size` divides this too.
[[nodiscard]] constexpr std::size_t slot_size_for(std::size_t size) noexcept {
  const std::size_t step = size <= 4 ? std::bit_ceil(size) : std::size_t{8} << std::bit_width((size - 1) / 128);
  return (size + step - 1) & (0 - step);
}

inline constexpr std::size_t size_class_count = get_size_class(max_small_size) + 1;

using destructor = void (*)(void* object) noexcept;

struct layout {
  std::size_t size = 0;  ///< A multiple of the alignment, and not zero.
  std::size_t alignment = 1;
  bool scanned = false;          ///< Whether it may hold pointers.
  destructor destroy = nullptr;  ///< Only for what is scanned.

  [[nodiscard]] constexpr bool is_small() const noexcept { return size <= max_small_size && alignment <= page_bytes; }
};

using kind_index = std::uint16_t;

inline constexpr kind_index no_kind = 0;
inline constexpr kind_index large_kind = 1;
/// Types share three kinds to a class. From here on, each type with a destructor has a kind of its own.
inline constexpr kind_index first_own_kind = 2 + 3 * size_class_count;
inline constexpr std::size_t max_kinds = 65536;

/// For a small layout with no destructor, or with the one that all containers share.
[[nodiscard]] constexpr kind_index get_shared_kind(const layout& shape) noexcept {
  const std::size_t treatment = shape.destroy != nullptr ? 2 : shape.scanned ? 1 : 0;
  return static_cast<kind_index>(2 + 3 * get_size_class(shape.size) + treatment);
}

}  // namespace weft::detail::managed

#pragma GCC visibility pop
