#pragma once

#include <concepts>

#pragma GCC visibility push(default)

namespace weft::detail {

/// The base of an element that can be in one `list` at a time. A null `previous` means that it is in none.
template <class T>
struct list_link {
  T* next = nullptr;
  T* previous = nullptr;

  [[nodiscard]] bool linked() const noexcept { return previous != nullptr; }
};

/// An intrusive doubly linked list in one word: the first element's `previous` is the last element.
template <class T>
class list {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] T* front() const noexcept { return first_; }
  [[nodiscard]] T* back() const noexcept { return empty() ? nullptr : first_->previous; }

  void push_back(T& item) noexcept {
    item.next = nullptr;
    if (empty()) {
      first_ = &item;
    } else {
      item.previous = first_->previous;
      item.previous->next = &item;
    }
    first_->previous = &item;
  }

  void push_front(T& item) noexcept {
    item.next = first_;
    if (empty()) {
      item.previous = &item;
    } else {
      item.previous = first_->previous;
      first_->previous = &item;
    }
    first_ = &item;
  }

  /// Takes over the elements of a list that is not used again.
  void append(list other) noexcept {
    if (empty()) {
      first_ = other.first_;
    } else if (!other.empty()) {
      T* const last = back();
      first_->previous = other.back();
      last->next = other.first_;
      other.first_->previous = last;
    }
  }

  void erase(T& item) noexcept {
    if (&item == first_) {
      pop_front();
      return;
    }
    item.previous->next = item.next;
    (item.next != nullptr ? item.next : first_)->previous = item.previous;
    item.previous = nullptr;
  }

  /// Returns null if the list is empty.
  T* pop_front() noexcept {
    static_assert(std::derived_from<T, list_link<T>>);
    T* const item = first_;
    if (item != nullptr) {
      first_ = item->next;
      if (first_ != nullptr) {
        first_->previous = item->previous;
      }
      item->previous = nullptr;
    }
    return item;
  }

 private:
  T* first_ = nullptr;
};

}  // namespace weft::detail

#pragma GCC visibility pop
