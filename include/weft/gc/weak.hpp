#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <utility>

#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail::managed {

/// All weak pointers to one object share a cell, which is itself managed. It is cleared when the object is found dead.
struct weak_cell {
  std::atomic<word> object{0};  ///< With no tag.
};

[[nodiscard]] gc::ptr<weak_cell> get_weak_cell(word pointer);
/// Stores `pointer` in `result`, which is null, if the cell's object is alive.
void lock_weak_cell(const weak_cell& cell, word pointer, word& result) noexcept;

}  // namespace detail::managed

namespace gc {

/// Refers to a managed object without keeping it alive. It expires once the object is found unreachable, before any
/// finalizer or destructor runs, and stays expired if a finalizer revives the object.
template <class T>
class weak {
 public:
  using element_type = typename ptr<T>::element_type;

  constexpr weak() noexcept = default;
  constexpr weak(std::nullptr_t) noexcept {}

  template <detail::managed::compatible<T> U>
  weak(const ptr<U>& strong) : address_(address_of(strong.get())) {
    if (strong) {
      cell_ = detail::managed::get_weak_cell(detail::managed::access::slot(strong));
    }
  }

  template <detail::managed::compatible<T> U>
  weak(const weak<U>& other) noexcept : cell_(other.cell_), address_(other.address_) {
    if (const ptr<U> strong = other.lock()) {
      address_ = address_of(strong.get());
    }
  }

  /// Null if it has expired.
  [[nodiscard]] ptr<T> lock() const noexcept {
    ptr<T> strong;
    if (cell_) {
      detail::managed::lock_weak_cell(*cell_, address_ | detail::managed::pointer_tag,
                                      detail::managed::access::slot(strong));
    }
    return strong;
  }

  /// Unlike `lock`, it does not keep the object through a collection that is under way.
  [[nodiscard]] bool expired() const noexcept { return !cell_ || cell_->object.load() == 0; }

  void reset() noexcept { cell_.reset(); }

  void swap(weak& other) noexcept {
    cell_.swap(other.cell_);
    std::swap(address_, other.address_);
  }
  friend void swap(weak& a, weak& b) noexcept { a.swap(b); }

  /// Two are equal if they were made from the same part of the same object, even after its death.
  [[nodiscard]] friend bool operator==(const weak& a, const weak& b) noexcept {
    return a.cell_ == b.cell_ && (!a.cell_ || a.address_ == b.address_);
  }

 private:
  template <class U>
  friend class weak;
  friend std::hash<weak>;

  static detail::managed::word address_of(element_type* target) noexcept {
    return reinterpret_cast<detail::managed::word>(target);
  }

  ptr<detail::managed::weak_cell> cell_;
  detail::managed::word address_ = 0;
};

template <class T>
weak(ptr<T>) -> weak<T>;

template <class T>
inline constexpr bool skip_destructor<weak<T>> = true;

}  // namespace gc
}  // namespace weft

template <class T>
struct std::hash<weft::gc::weak<T>> {
  [[nodiscard]] std::size_t operator()(const weft::gc::weak<T>& pointer) const noexcept {
    return std::hash<const void*>()(pointer.cell_.get());
  }
};

#pragma GCC visibility pop
