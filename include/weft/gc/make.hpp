#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "weft/gc/detail/block.hpp"
#include "weft/gc/detail/cycle_check.hpp"
#include "weft/gc/detail/type_traits.hpp"
#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail::managed {

template <class T, class... Args>
concept makeable =
    std::is_object_v<T> && !std::is_unbounded_array_v<T> &&
    (std::constructible_from<T, Args...> || requires(Args&&... args) { T{std::forward<Args>(args)...}; });

template <class T>
void destroy_object(void* object) noexcept {
  destroy_in_collector(static_cast<T*>(object), 1);
}

template <class T>
[[nodiscard]] consteval layout get_layout() {
  layout shape{sizeof(T), alignof(T), needs_scan<T>};
  if constexpr (needs_destructor<T>) {
    shape.destroy = destroy_object<T>;
  }
  shape.alignment = shape.scanned ? std::max(shape.alignment, alignof(word)) : shape.alignment;
  shape.size = aligned_to(shape.alignment, shape.size);
  if (shape.is_small() && !needs_destructor<T>) {
    shape.size = slot_size_for(shape.size);
  }
  return shape;
}

template <class T>
inline constexpr layout layout_constant = get_layout<T>();

template <class T>
inline constinit std::atomic<kind_index> own_kind{no_kind};

template <class T>
[[nodiscard, gnu::always_inline]] inline void* allocate_for(word& slot) {
  constexpr layout shape = layout_constant<T>;
  if constexpr (!shape.is_small()) {
    return allocate(slot, shape);
  } else if constexpr (needs_destructor<T>) {
    // Relaxed: until the thread has used the kind, its run is as empty as that of `no_kind`.
    void* const object = try_allocate<shape.size, true>(slot, own_kind<T>.load(std::memory_order_relaxed));
    return object != nullptr ? object : allocate_of_type(slot, own_kind<T>, layout_constant<T>);
  } else {
    constexpr kind_index kind = get_shared_kind(shape);
    void* const object = try_allocate<shape.size, shape.scanned>(slot, kind);
    return object != nullptr ? object : allocate_of_kind(slot, kind, layout_constant<T>);
  }
}

/// The result holds the object from before its constructor runs.
template <class T, class... Args>
[[nodiscard, gnu::always_inline]] inline gc::ptr<T> make_object(Args&&... args) {
  using type = std::remove_cv_t<T>;
  check_for_unmanaged_cycle<type>();
  gc::ptr<T> created;
  void* const memory = allocate_for<type>(access::slot(created));
  try {
    construct(static_cast<type*>(memory), std::forward<Args>(args)...);
  } catch (...) {
    if constexpr (needs_destructor<type>) {
      skip_destruction(memory);
    }
    throw;
  }
  return created;
}

template <class T, class... Value>
[[nodiscard]] gc::ptr<T> make_array(std::size_t count, const Value&... value) {
  using element = std::remove_cv_t<std::remove_extent_t<T>>;
  check_for_unmanaged_cycle<element>();
  const gc::ptr<block_header> block = sequence<element>::make(count + (count == 0 ? 1 : 0));
  element* const elements = sequence<element>::elements(block.get());
  if constexpr (sizeof...(Value) == 0) {
    std::uninitialized_value_construct_n(elements, count);
  } else {
    std::uninitialized_fill_n(elements, count, value...);
  }
  block->size = count;
  gc::ptr<T> created;
  store(access::slot(created), encode(elements));
  return created;
}

}  // namespace detail::managed

namespace gc {

/// A new managed object, from a constructor's arguments or an aggregate's members. The constructor may throw, allocate
/// or wait. If memory has run out even after a collection, throws `std::bad_alloc`.
template <class T, class... Args>
  requires detail::managed::makeable<T, Args...>
[[nodiscard]] inline ptr<T> make(Args&&... args) {
  return detail::managed::make_object<T>(std::forward<Args>(args)...);
}

/// For `make<point>({.x = 1, .y = 2})`.
template <class T>
  requires(std::is_class_v<T> && std::is_move_constructible_v<T>)
[[nodiscard]] ptr<T> make(std::type_identity_t<T>&& value) {
  return detail::managed::make_object<T>(std::move(value));
}

/// `make<T[]>(n)`: an array of value-initialised elements, or of copies of `value`.
template <class T>
  requires std::is_unbounded_array_v<T>
[[nodiscard]] ptr<T> make(std::size_t count) {
  return detail::managed::make_array<T>(count);
}

template <class T>
  requires std::is_unbounded_array_v<T>
[[nodiscard]] ptr<T> make(std::size_t count, const std::remove_extent_t<T>& value) {
  return detail::managed::make_array<T>(count, value);
}

}  // namespace gc
}  // namespace weft

#pragma GCC visibility pop
