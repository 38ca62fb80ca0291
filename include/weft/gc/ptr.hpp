#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <type_traits>
#include <utility>

#include "weft/gc/detail/barrier.hpp"
#include "weft/gc/detail/section.hpp"
#include "weft/gc/traits.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail::managed {

/// The runtime's way to a pointer's slot.
struct access {
  template <class Pointer>
  [[nodiscard]] static auto& slot(Pointer& pointer) noexcept {
    return pointer.slot_;
  }
};

/// As for `std::shared_ptr`. A pointer to an array never becomes one to an array of bases.
template <class From, class To>
concept compatible = std::is_convertible_v<From*, To*>;

}  // namespace detail::managed

namespace gc {

/// Keeps a managed object alive, wherever the pointer itself is stored. It may point to any part of the object.
///
/// Threads share one as they would an `int`: a write needs a lock, or an `atomic_ptr`.
template <class T>
class ptr {
 public:
  using element_type = std::remove_extent_t<T>;

  constexpr ptr() noexcept = default;
  constexpr ptr(std::nullptr_t) noexcept {}

  [[gnu::always_inline]] ptr(const ptr& other) noexcept {
    if (other.slot_ != 0) {
      detail::managed::store(slot_, other.slot_);
    }
  }

  [[gnu::always_inline]] constexpr ptr(ptr&& other) noexcept {
    if (other.slot_ != 0) {
      detail::managed::store(slot_, other.slot_);
      detail::managed::clear(other.slot_);
    }
  }

  template <detail::managed::compatible<T> U>
  ptr(const ptr<U>& other) noexcept {
    point_to(other.get());
  }

  template <detail::managed::compatible<T> U>
  ptr(ptr<U>&& other) noexcept : ptr(other) {
    other.reset();
  }

  /// Points to `part` of the object of `owner`. Panics if `part` is in no managed object.
  template <class U>
  ptr(const ptr<U>& /*owner*/, element_type* part) {
    if (part != nullptr) {
      detail::managed::require_managed(part, "gc: pointer to something that is not part of a live managed object");
      point_to(part);
    }
  }

  [[gnu::always_inline]] constexpr ~ptr() { reset(); }

  ptr& operator=(const ptr& other) noexcept {
    detail::managed::assign(slot_, other.slot_);
    return *this;
  }

  [[gnu::always_inline]] ptr& operator=(ptr&& other) noexcept {
    if (other.slot_ == 0) {
      reset();
    } else if (this != &other) {
      detail::managed::move_slot(slot_, other.slot_);
    }
    return *this;
  }

  ptr& operator=(std::nullptr_t) noexcept {
    reset();
    return *this;
  }

  [[gnu::always_inline]] constexpr void reset() noexcept {
    if (slot_ != 0) {
      detail::managed::clear(slot_);
    }
  }

  void swap(ptr& other) noexcept { detail::managed::swap_slots(slot_, other.slot_); }
  friend void swap(ptr& a, ptr& b) noexcept { a.swap(b); }

  /// The raw pointer keeps nothing alive.
  [[nodiscard]] element_type* get() const noexcept {
    return static_cast<element_type*>(detail::managed::decode(slot_));
  }
  [[nodiscard]] element_type* operator->() const noexcept { return get(); }
  [[nodiscard]] std::add_lvalue_reference_t<element_type> operator*() const noexcept
    requires(!std::is_void_v<T>)
  {
    return *get();
  }
  [[nodiscard]] std::add_lvalue_reference_t<element_type> operator[](std::integral auto index) const noexcept
    requires std::is_array_v<T>
  {
    return get()[index];
  }

  [[nodiscard]] constexpr explicit operator bool() const noexcept { return slot_ != 0; }

 private:
  friend detail::managed::access;

  void point_to(element_type* target) noexcept { detail::managed::assign(slot_, detail::managed::encode(target)); }

  detail::managed::word slot_ = 0;
};

template <class T>
inline constexpr bool skip_destructor<ptr<T>> = true;

template <class T, class U>
[[nodiscard]] bool operator==(const ptr<T>& a, const ptr<U>& b) noexcept {
  return a.get() == b.get();
}

template <class T>
[[nodiscard]] bool operator==(const ptr<T>& a, std::nullptr_t) noexcept {
  return !a;
}

template <class T, class U>
[[nodiscard]] std::strong_ordering operator<=>(const ptr<T>& a, const ptr<U>& b) noexcept {
  return std::compare_three_way()(a.get(), b.get());
}

template <class T>
[[nodiscard]] std::strong_ordering operator<=>(const ptr<T>& a, std::nullptr_t) noexcept {
  return a <=> ptr<T>();
}

template <class Char, class Traits, class T>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& stream, const ptr<T>& pointer) {
  return stream << static_cast<const void*>(pointer.get());
}

/// A pointer from a raw one, such as `this`, into a managed object that some pointer keeps alive. Null gives null.
/// Panics for any other address, and in the object's own destructor.
template <class T>
[[nodiscard]] ptr<T> ptr_to(T* raw) {
  return ptr<T>(ptr<T>(), raw);
}

template <class T, class U>
[[nodiscard]] ptr<T> reinterpret_pointer_cast(const ptr<U>& from) noexcept {
  ptr<T> to;
  detail::managed::assign(detail::managed::access::slot(to), detail::managed::access::slot(from));
  return to;
}

template <class T, class U>
[[nodiscard]] ptr<T> const_pointer_cast(const ptr<U>& from) noexcept {
  static_cast<void>(const_cast<std::remove_extent_t<T>*>(from.get()));
  return gc::reinterpret_pointer_cast<T>(from);
}

template <class T, class U>
[[nodiscard]] ptr<T> static_pointer_cast(const ptr<U>& from) noexcept {
  ptr<T> to;
  detail::managed::assign(detail::managed::access::slot(to),
                          detail::managed::encode(static_cast<std::remove_extent_t<T>*>(from.get())));
  return to;
}

template <class T, class U>
[[nodiscard]] ptr<T> dynamic_pointer_cast(const ptr<U>& from) noexcept {
  ptr<T> to;
  detail::managed::assign(detail::managed::access::slot(to), detail::managed::encode(dynamic_cast<T*>(from.get())));
  return to;
}

/// Go's `KeepAlive`. A `ptr` holds its object until it is destroyed or changed, so this only documents a need.
template <class T>
void keep_alive(const ptr<T>& /*pointer*/) noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace gc
}  // namespace weft

template <class T>
struct std::hash<weft::gc::ptr<T>> {
  [[nodiscard]] std::size_t operator()(const weft::gc::ptr<T>& pointer) const noexcept {
    return std::hash<const volatile void*>()(pointer.get());
  }
};

#pragma GCC visibility pop
