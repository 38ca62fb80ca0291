#pragma once

#include <algorithm>
#include <compare>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "weft/gc/detail/block.hpp"
#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft::gc {

/// A `std::vector` whose elements lie in the managed heap, so that a cycle through them is collected. Iterators are
/// raw pointers. The destructor of a managed object finds its vectors empty; their elements are destroyed apart.
template <class T>
class vector {
 public:
  using value_type = T;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using const_reference = const T&;
  using pointer = T*;
  using const_pointer = const T*;
  using iterator = T*;
  using const_iterator = const T*;
  using reverse_iterator = std::reverse_iterator<iterator>;
  using const_reverse_iterator = std::reverse_iterator<const_iterator>;

  constexpr vector() noexcept = default;
  explicit vector(size_type count) : vector() { resize(count); }
  vector(size_type count, const T& value) : vector() { resize(count, value); }
  template <std::input_iterator Iterator>
  vector(Iterator first, Iterator last) : vector() {
    append(std::move(first), std::move(last));
  }
  vector(std::initializer_list<T> values) : vector(values.begin(), values.end()) {}
  vector(const vector& other) : vector(other.begin(), other.end()) {}
  constexpr vector(vector&&) noexcept = default;

  constexpr ~vector() {
    if (block_) {
      clear();
    }
  }

  vector& operator=(const vector& other) { return *this = vector(other); }
  vector& operator=(vector&& other) noexcept {
    vector(std::move(other)).swap(*this);
    return *this;
  }
  vector& operator=(std::initializer_list<T> values) { return *this = vector(values); }

  void assign(size_type count, const T& value) { *this = vector(count, value); }
  template <std::input_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    *this = vector(std::move(first), std::move(last));
  }
  void assign(std::initializer_list<T> values) { *this = values; }

  [[nodiscard]] T* data() noexcept { return block_ ? elements() : nullptr; }
  [[nodiscard]] const T* data() const noexcept { return block_ ? elements() : nullptr; }
  [[nodiscard]] T& operator[](size_type index) noexcept { return elements()[index]; }
  [[nodiscard]] const T& operator[](size_type index) const noexcept { return elements()[index]; }
  [[nodiscard]] T& at(size_type index) { return elements()[checked(index)]; }
  [[nodiscard]] const T& at(size_type index) const { return elements()[checked(index)]; }
  [[nodiscard]] T& front() noexcept { return *elements(); }
  [[nodiscard]] const T& front() const noexcept { return *elements(); }
  [[nodiscard]] T& back() noexcept { return elements()[block_->size - 1]; }
  [[nodiscard]] const T& back() const noexcept { return elements()[block_->size - 1]; }

  [[nodiscard]] iterator begin() noexcept { return data(); }
  [[nodiscard]] const_iterator begin() const noexcept { return data(); }
  [[nodiscard]] iterator end() noexcept { return data() + size(); }
  [[nodiscard]] const_iterator end() const noexcept { return data() + size(); }
  [[nodiscard]] const_iterator cbegin() const noexcept { return begin(); }
  [[nodiscard]] const_iterator cend() const noexcept { return end(); }
  [[nodiscard]] reverse_iterator rbegin() noexcept { return reverse_iterator(end()); }
  [[nodiscard]] const_reverse_iterator rbegin() const noexcept { return const_reverse_iterator(end()); }
  [[nodiscard]] reverse_iterator rend() noexcept { return reverse_iterator(begin()); }
  [[nodiscard]] const_reverse_iterator rend() const noexcept { return const_reverse_iterator(begin()); }
  [[nodiscard]] const_reverse_iterator crbegin() const noexcept { return rbegin(); }
  [[nodiscard]] const_reverse_iterator crend() const noexcept { return rend(); }

  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] size_type size() const noexcept { return block_ ? block_->size : 0; }
  [[nodiscard]] size_type capacity() const noexcept { return block_ ? block_->capacity : 0; }
  [[nodiscard]] size_type max_size() const noexcept { return storage::max_count; }

  void reserve(size_type count) {
    if (count > capacity()) {
      move_to(new_block(count));
    }
  }

  void shrink_to_fit() {
    if (empty()) {
      block_.reset();
    } else if (size() != capacity()) {
      move_to(new_block(size()));
    }
  }

  void clear() noexcept { truncate(0); }

  void resize(size_type count) {
    truncate(count);
    extend(count - size(), [](T* first, size_type added) { std::uninitialized_value_construct_n(first, added); });
  }

  void resize(size_type count, const T& value) {
    truncate(count);
    append_copies(count - size(), value);
  }

  template <class... Args>
  T& emplace_back(Args&&... args) {
    extend(1,
           [&](T* address, size_type /*added*/) { detail::managed::construct(address, std::forward<Args>(args)...); });
    return back();
  }
  void push_back(const T& value) { emplace_back(value); }
  void push_back(T&& value) { emplace_back(std::move(value)); }
  void pop_back() noexcept { std::destroy_at(elements() + --block_->size); }

  template <class... Args>
  iterator emplace(const_iterator position, Args&&... args) {
    return insert_by(position, [&] { emplace_back(std::forward<Args>(args)...); });
  }
  iterator insert(const_iterator position, const T& value) { return emplace(position, value); }
  iterator insert(const_iterator position, T&& value) { return emplace(position, std::move(value)); }
  iterator insert(const_iterator position, size_type count, const T& value) {
    return insert_by(position, [&] { append_copies(count, value); });
  }
  template <std::input_iterator Iterator>
  iterator insert(const_iterator position, Iterator first, Iterator last) {
    return insert_by(position, [&] { append(std::move(first), std::move(last)); });
  }
  iterator insert(const_iterator position, std::initializer_list<T> values) {
    return insert(position, values.begin(), values.end());
  }

  iterator erase(const_iterator position) { return erase(position, position + 1); }
  iterator erase(const_iterator first, const_iterator last) {
    T* const gap = begin() + (first - cbegin());
    if (first != last) {
      truncate(static_cast<size_type>(std::move(gap + (last - first), end(), gap) - begin()));
    }
    return gap;
  }

  void swap(vector& other) noexcept { block_.swap(other.block_); }
  friend void swap(vector& a, vector& b) noexcept { a.swap(b); }

  [[nodiscard]] friend bool operator==(const vector& a, const vector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  using storage = detail::managed::sequence<T>;
  using block = ptr<detail::managed::block_header>;

  [[nodiscard]] T* elements() const noexcept { return storage::elements(block_.get()); }

  [[nodiscard]] size_type checked(size_type index) const {
    if (index >= size()) {
      throw std::out_of_range("gc::vector: index out of range");
    }
    return index;
  }

  [[nodiscard]] block new_block(size_type count) const {
    if (count > max_size()) {
      throw std::length_error("gc::vector: too many elements");
    }
    return storage::make(count);
  }

  void truncate(size_type count) noexcept {
    if (count < size()) {
      std::destroy(elements() + count, elements() + std::exchange(block_->size, count));
    }
  }

  /// If an element throws, nothing has changed.
  void move_to(block fresh) {
    if constexpr (std::is_nothrow_move_constructible_v<T> || !std::is_copy_constructible_v<T>) {
      std::uninitialized_move(begin(), end(), storage::elements(fresh.get()));
    } else {
      std::uninitialized_copy(begin(), end(), storage::elements(fresh.get()));
    }
    fresh->size = size();
    clear();
    block_ = std::move(fresh);
  }

  /// Has `fill` construct elements at the end: all of them, or none if it throws.
  template <std::invocable<T*, size_type> Fill>
  void extend(size_type added, Fill fill) {
    if (added == 0) {
      return;
    }
    if (added <= capacity() - size()) [[likely]] {
      fill(elements() + block_->size, added);
    } else {
      fill_larger_block(added, fill);
    }
    block_->size += added;
  }

  /// The new elements come first, since they may be copies of old ones.
  template <std::invocable<T*, size_type> Fill>
  [[gnu::noinline]] void fill_larger_block(size_type added, Fill& fill) {
    const block fresh = new_block(added > max_size() ? added : size() + std::max(size(), added));
    T* const first = storage::elements(fresh.get()) + size();
    fill(first, added);
    try {
      move_to(fresh);
    } catch (...) {
      std::destroy_n(first, added);
      throw;
    }
  }

  void append_copies(size_type count, const T& value) {
    extend(count, [&](T* first, size_type added) { std::uninitialized_fill_n(first, added, value); });
  }

  template <std::input_iterator Iterator>
  void append(Iterator first, Iterator last) {
    if constexpr (std::forward_iterator<Iterator>) {
      extend(static_cast<size_type>(std::ranges::distance(first, last)),
             [&](T* address, size_type /*added*/) { std::uninitialized_copy(first, last, address); });
    } else {
      for (; first != last; ++first) {
        emplace_back(*first);
      }
    }
  }

  template <std::invocable Append>
  iterator insert_by(const_iterator position, Append append_elements) {
    const difference_type index = position - cbegin();
    const size_type old_size = size();
    append_elements();
    std::rotate(begin() + index, begin() + old_size, end());
    return begin() + index;
  }

  block block_;
};

template <std::input_iterator Iterator>
vector(Iterator, Iterator) -> vector<std::iter_value_t<Iterator>>;

template <class T>
inline constexpr bool skip_destructor<vector<T>> = true;

template <std::three_way_comparable T>
[[nodiscard]] auto operator<=>(const vector<T>& a, const vector<T>& b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

/// Returns how many elements went, as does the next.
template <class T, std::predicate<T&> Predicate>
std::size_t erase_if(vector<T>& from, Predicate predicate) {
  const std::size_t before = from.size();
  from.erase(std::remove_if(from.begin(), from.end(), std::move(predicate)), from.end());
  return before - from.size();
}

template <class T, class Value>
std::size_t erase(vector<T>& from, const Value& value) {
  return gc::erase_if(from, [&](const T& element) { return element == value; });
}

}  // namespace weft::gc

#pragma GCC visibility pop
