#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/base/detail/fatal.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/gc/detail/table.hpp"
#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft::gc {

/// A `std::unordered_map` whose elements lie in the managed heap, so that a cycle through them is collected.
///
/// It is a flat table: an insertion may move the elements, which ends references as well as iterators. Erasing moves
/// nothing. As in Go, a write that is seen to overlap another use is a fatal error.
template <class Key, class Value, class Hash = std::hash<Key>, class Equal = std::equal_to<Key>>
class map {
 public:
  using key_type = Key;
  using mapped_type = Value;
  using value_type = std::pair<const Key, Value>;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using hasher = Hash;
  using key_equal = Equal;
  using reference = value_type&;
  using const_reference = const value_type&;
  using iterator = detail::managed::table_iterator<value_type>;
  using const_iterator = detail::managed::table_iterator<const value_type>;

  constexpr map() = default;
  explicit map(size_type count, const Hash& hash = Hash(), const Equal& equal = Equal()) : hash_(hash), equal_(equal) {
    reserve(count);
  }
  template <std::input_iterator Iterator>
  map(Iterator first, Iterator last) : map() {
    insert(std::move(first), std::move(last));
  }
  map(std::initializer_list<value_type> values) : map(values.begin(), values.end()) {}
  map(const map& other) : map(other.size(), other.hash_, other.equal_) { insert(other.begin(), other.end()); }
  constexpr map(map&& other) noexcept : block_(std::move(other.block_)), hash_(other.hash_), equal_(other.equal_) {}

  constexpr ~map() {
    if (block_) {
      view().destroy_all();
    }
  }

  map& operator=(const map& other) { return *this = map(other); }
  map& operator=(map&& other) noexcept {
    map(std::move(other)).swap(*this);
    return *this;
  }
  map& operator=(std::initializer_list<value_type> values) { return *this = map(values); }

  [[nodiscard]] iterator begin() noexcept { return first(); }
  [[nodiscard]] const_iterator begin() const noexcept { return first(); }
  [[nodiscard]] iterator end() noexcept { return {}; }
  [[nodiscard]] const_iterator end() const noexcept { return {}; }
  [[nodiscard]] const_iterator cbegin() const noexcept { return begin(); }
  [[nodiscard]] const_iterator cend() const noexcept { return end(); }

  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] size_type size() const noexcept { return block_ ? block_->size : 0; }
  [[nodiscard]] Hash hash_function() const { return hash_; }
  [[nodiscard]] Equal key_eq() const { return equal_; }

  [[nodiscard]] iterator find(const Key& key) { return read(key); }
  [[nodiscard]] const_iterator find(const Key& key) const { return read(key); }
  [[nodiscard]] bool contains(const Key& key) const { return read(key) != iterator(); }
  [[nodiscard]] size_type count(const Key& key) const { return contains(key) ? 1 : 0; }
  [[nodiscard]] Value& at(const Key& key) { return present(key); }
  [[nodiscard]] const Value& at(const Key& key) const { return present(key); }

  Value& operator[](const Key& key) { return try_emplace(key).first->second; }
  Value& operator[](Key&& key) { return try_emplace(std::move(key)).first->second; }

  template <class... Args>
  std::pair<iterator, bool> try_emplace(const Key& key, Args&&... args) {
    return add(key, std::forward<Args>(args)...);
  }
  template <class... Args>
  std::pair<iterator, bool> try_emplace(Key&& key, Args&&... args) {
    return add(std::move(key), std::forward<Args>(args)...);
  }

  template <class... Args>
  std::pair<iterator, bool> emplace(Args&&... args) {
    std::pair<Key, Value> created(std::forward<Args>(args)...);
    return add(std::move(created.first), std::move(created.second));
  }

  std::pair<iterator, bool> insert(const value_type& value) { return add(value.first, value.second); }
  std::pair<iterator, bool> insert(value_type&& value) { return add(value.first, std::move(value.second)); }
  iterator insert(const_iterator /*hint*/, const value_type& value) { return insert(value).first; }
  template <std::input_iterator Iterator>
  void insert(Iterator first, Iterator last) {
    for (; first != last; ++first) {
      insert(*first);
    }
  }
  void insert(std::initializer_list<value_type> values) { insert(values.begin(), values.end()); }

  template <class Given = Value>
  std::pair<iterator, bool> insert_or_assign(Key key, Given&& value) {
    const auto result = add(std::move(key), std::forward<Given>(value));
    if (!result.second) {
      result.first->second = std::forward<Given>(value);  // NOLINT(bugprone-use-after-move): `add` did not use it.
    }
    return result;
  }

  size_type erase(const Key& key) {
    const writing guard(*this);
    const iterator found = locate(key);
    if (found == end()) {
      return 0;
    }
    view().erase(found.control());
    view().skip_vacant_start(detail::byte_group);  // Not further, which would slow a sparse table.
    return 1;
  }

  /// Returns the next element.
  iterator erase(const_iterator position) noexcept {
    const writing guard(*this);
    view().erase(position.control());
    view().skip_vacant_start(block_->capacity);
    return ++iterator(position.control(), const_cast<value_type*>(position.operator->()));
  }
  iterator erase(iterator position) noexcept { return erase(const_iterator(position)); }

  void clear() noexcept {
    const writing guard(*this);
    if (!empty()) {
      view().destroy_all();
      view().reset_controls();
    }
  }

  void reserve(size_type count) {
    const writing guard(*this);
    if (count > size() + (block_ ? block_->growth_left : 0)) {
      move_to(new_block(count));
    }
  }

  void swap(map& other) noexcept {
    block_.swap(other.block_);
    std::ranges::swap(hash_, other.hash_);
    std::ranges::swap(equal_, other.equal_);
  }
  friend void swap(map& a, map& b) noexcept { a.swap(b); }

  [[nodiscard]] friend bool operator==(const map& a, const map& b) {
    return a.size() == b.size() && std::all_of(a.begin(), a.end(), [&](const value_type& element) {
             const const_iterator found = b.find(element.first);
             return found != b.end() && found->second == element.second;
           });
  }

 private:
  using table = detail::managed::table<value_type>;
  using block = ptr<detail::managed::table_header>;

  /// Relaxed, and with no locked instruction: it catches a race soon, not always.
  class writing : detail::immovable {
   public:
    explicit writing(map& target) noexcept : flag_(target.writing_) { flip(false); }
    ~writing() { flip(true); }

   private:
    void flip(bool expected) noexcept {
      if (flag_.load(std::memory_order_relaxed) != expected) [[unlikely]] {
        detail::fatal("concurrent map writes");
      }
      flag_.store(!expected, std::memory_order_relaxed);
    }

    std::atomic<bool>& flag_;
  };

  [[nodiscard]] table view() const noexcept { return table(block_.get()); }

  void check_no_writer(const char* message) const noexcept {
    if (writing_.load(std::memory_order_relaxed)) [[unlikely]] {
      detail::fatal(message);
    }
  }

  [[nodiscard]] iterator first() const noexcept {
    check_no_writer("concurrent map iteration and map write");
    return block_ ? view().begin() : iterator();
  }

  [[nodiscard]] iterator locate(const Key& key, std::size_t hash) const {
    const table in = view();
    return in.find(in.mix(hash), [&](const value_type& element) { return equal_(element.first, key); });
  }
  [[nodiscard]] iterator locate(const Key& key) const { return block_ ? locate(key, hash_(key)) : iterator(); }

  [[nodiscard]] iterator read(const Key& key) const {
    check_no_writer("concurrent map read and map write");
    return locate(key);
  }

  [[nodiscard]] Value& present(const Key& key) const {
    const iterator found = read(key);
    if (found == iterator()) {
      throw std::out_of_range("gc::map: no such key");
    }
    return found->second;
  }

  /// Finding the key is only a read, so that threads may share `map[key]` for keys that are there.
  template <class GivenKey, class... Args>
  std::pair<iterator, bool> add(GivenKey&& key, Args&&... args) {
    check_no_writer("concurrent map writes");
    const std::size_t hash = hash_(std::as_const(key));
    if (const iterator found = block_ ? locate(key, hash) : end(); found != end()) {
      return {found, false};
    }
    const writing guard(*this);
    const auto fill = [&](value_type* address) {
      std::construct_at(address, std::piecewise_construct, std::forward_as_tuple(std::forward<GivenKey>(key)),
                        std::forward_as_tuple(std::forward<Args>(args)...));
    };
    if (block_ && block_->growth_left != 0) [[likely]] {
      return {view().insert(view().mix(hash), fill), true};
    }
    // The new element comes first, since it may be a copy of an old one. The size grows unless most slots are deleted.
    const block fresh = new_block(size() + size() / 4 + 1);
    const table to(fresh.get());
    const iterator added = to.insert(to.mix(hash), fill);
    move_to(fresh);
    return {added, true};
  }

  [[nodiscard]] block new_block(size_type count) const {
    using detail::managed::needs_destructor;
    using detail::managed::needs_scan;
    return table::make(count, block_ ? block_->seed : 0, needs_scan<Key> || needs_scan<Value>,
                       needs_destructor<Key> || needs_destructor<Value>);
  }

  /// If an element throws, nothing has changed.
  [[gnu::noinline]] void move_to(const block& fresh) {
    constexpr bool moves = (std::is_nothrow_move_constructible_v<Key> && std::is_nothrow_move_constructible_v<Value>) ||
                           !std::is_copy_constructible_v<value_type>;
    if (block_) {
      const table to(fresh.get());
      for (iterator old = view().begin(); old != end(); ++old) {
        to.insert(to.mix(hash_(old->first)), [&](value_type* address) {
          if constexpr (moves) {
            std::construct_at(address, std::move(const_cast<Key&>(old->first)), std::move(old->second));
          } else {
            std::construct_at(address, *old);
          }
        });
      }
      view().destroy_all();
    }
    block_ = fresh;
  }

  block block_;
  std::atomic<bool> writing_{false};
  [[no_unique_address]] Hash hash_{};
  [[no_unique_address]] Equal equal_{};
};

template <class Key, class Value, class Hash, class Equal>
inline constexpr bool skip_destructor<map<Key, Value, Hash, Equal>> =
    std::is_trivially_destructible_v<Hash> && std::is_trivially_destructible_v<Equal>;

/// Returns how many elements went.
template <class Key, class Value, class Hash, class Equal, std::predicate<std::pair<const Key, Value>&> Predicate>
std::size_t erase_if(map<Key, Value, Hash, Equal>& from, Predicate predicate) {
  const std::size_t before = from.size();
  for (auto position = from.begin(); position != from.end();) {
    position = predicate(*position) ? from.erase(position) : std::next(position);
  }
  return before - from.size();
}

}  // namespace weft::gc

#pragma GCC visibility pop
