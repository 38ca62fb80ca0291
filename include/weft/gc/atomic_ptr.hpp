#pragma once

#include <atomic>
#include <cstddef>

#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft::gc {

/// A `ptr` that threads may share without a lock, with the operations of `std::atomic`. They are all sequentially
/// consistent, whatever order is asked for. No address is reused while it is held, so there is no ABA problem.
template <class T>
class atomic_ptr {
 public:
  using value_type = ptr<T>;

  constexpr atomic_ptr() noexcept = default;
  constexpr atomic_ptr(std::nullptr_t) noexcept {}
  atomic_ptr(ptr<T> initial) noexcept : held_(std::move(initial)) {}
  atomic_ptr(const atomic_ptr&) = delete;
  atomic_ptr& operator=(const atomic_ptr&) = delete;

  atomic_ptr& operator=(const ptr<T>& desired) noexcept {
    store(desired);
    return *this;
  }
  atomic_ptr& operator=(std::nullptr_t) noexcept {
    store(nullptr);
    return *this;
  }
  operator ptr<T>() const noexcept { return load(); }

  [[nodiscard]] ptr<T> load(std::memory_order /*order*/ = {}) const noexcept {
    ptr<T> loaded;
    detail::managed::load_atomically(access::slot(held_), access::slot(loaded));
    return loaded;
  }

  void store(const ptr<T>& desired, std::memory_order /*order*/ = {}) noexcept { exchange(desired); }

  ptr<T> exchange(const ptr<T>& desired, std::memory_order /*order*/ = {}) noexcept {
    ptr<T> previous;
    detail::managed::exchange_atomically(access::slot(held_), access::slot(desired), access::slot(previous));
    return previous;
  }

  /// If it fails, `expected` becomes the present value.
  bool compare_exchange_strong(ptr<T>& expected, const ptr<T>& desired, std::memory_order /*success*/ = {},
                               std::memory_order /*failure*/ = {}) noexcept {
    detail::managed::before_dropping_pointer();
    return detail::managed::compare_exchange_atomically(access::slot(held_), access::slot(expected),
                                                        access::slot(desired));
  }

  bool compare_exchange_weak(ptr<T>& expected, const ptr<T>& desired, std::memory_order /*success*/ = {},
                             std::memory_order /*failure*/ = {}) noexcept {
    return compare_exchange_strong(expected, desired);
  }

 private:
  using access = detail::managed::access;

  ptr<T> held_;
};

template <class T>
inline constexpr bool skip_destructor<atomic_ptr<T>> = true;

}  // namespace weft::gc

#pragma GCC visibility pop
