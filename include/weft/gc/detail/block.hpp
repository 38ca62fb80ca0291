// The storage of containers and arrays: one managed object, with a header and then the elements.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <limits>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "weft/base/panic.hpp"
#include "weft/gc/detail/type_traits.hpp"
#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::managed {

/// The size lies here and not in the container, whose pointer is nulled when its owner dies.
struct block_header {
  destructor destroy_elements = nullptr;
  std::size_t size = 0;
  std::size_t capacity = 0;
};

/// The destructor of every block that has one.
void destroy_block(void* header) noexcept;

inline constexpr std::size_t max_block_size = std::numeric_limits<std::ptrdiff_t>::max() / 2;

[[nodiscard]] constexpr std::size_t aligned_to(std::size_t alignment, std::size_t size) noexcept {
  return (size + alignment - 1) & (0 - alignment);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/// With parentheses if that works, and otherwise with braces.
template <class T, class... Args>
[[gnu::always_inline]] inline void construct(T* address, Args&&... args) {
  if constexpr (std::is_constructible_v<T, Args...>) {
    ::new (static_cast<void*>(address)) T(std::forward<Args>(args)...);
  } else {
    ::new (static_cast<void*>(address)) T{std::forward<Args>(args)...};
  }
}

#pragma GCC diagnostic pop

/// Destroys dead objects on a goroutine of the collector's. `goexit` ends only the destructor that calls it.
template <class T>
void destroy_in_collector(T* first, std::size_t count) noexcept {
  if constexpr (std::is_nothrow_destructible_v<T>) {
    std::destroy_n(first, count);
  } else {
    for (T* object = first; object != first + count; ++object) {
      try {
        std::destroy_at(object);
      } catch (const goexit_signal& signal) {
        signal.acknowledge();
      } catch (...) {
        die_of_panic(std::current_exception());
      }
    }
  }
}

/// A zeroed `Header`, and uninitialised storage after it.
template <std::derived_from<block_header> Header>
[[nodiscard]] gc::ptr<Header> make_block(std::size_t bytes, std::size_t alignment, bool scanned,
                                         destructor destroy_elements) {
  alignment = std::max(alignment, alignof(Header));
  gc::ptr<Header> block;
  const layout shape{aligned_to(alignment, bytes), alignment, scanned,
                     destroy_elements != nullptr ? destroy_block : nullptr};
  (::new (allocate(access::slot(block), shape)) Header())->destroy_elements = destroy_elements;
  return block;
}

/// A block whose first `size` elements are constructed.
template <class T>
struct sequence {
  static constexpr std::size_t offset = aligned_to(alignof(T), sizeof(block_header));
  static constexpr std::size_t max_count = (max_block_size - offset) / sizeof(T);

  [[nodiscard]] static T* elements(block_header* block) noexcept {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(block) + offset);
  }

  /// The capacity is rounded up to fill the slot.
  [[nodiscard]] static gc::ptr<block_header> make(std::size_t capacity) {
    if (capacity > max_count) {
      throw std::bad_alloc();
    }
    const std::size_t needed = offset + capacity * sizeof(T);
    const std::size_t bytes = needed <= max_small_size ? slot_size_for(needed) : needed;
    gc::ptr<block_header> block =
        make_block<block_header>(bytes, alignof(T), needs_scan<T>, needs_destructor<T> ? destroy : nullptr);
    block->capacity = (bytes - offset) / sizeof(T);
    return block;
  }

  static void destroy(void* header) noexcept {
    auto* const block = static_cast<block_header*>(header);
    destroy_in_collector(elements(block), block->size);
  }
};

}  // namespace weft::detail::managed

#pragma GCC visibility pop
