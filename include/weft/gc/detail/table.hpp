// A Swiss table in one managed block: a header, a control byte for each slot, and the slots.
//
// A control byte says that its slot is empty, or deleted, or holds seven bits of its key's hash. A search compares a
// group of them at once, and ends at the first group that has an empty slot. The group comes from the top bits of the
// hash, so growing a table reads and writes memory in order.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <type_traits>

#include "weft/gc/detail/block.hpp"
#include "weft/platform/detail/byte_group.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::managed {

inline constexpr std::uint8_t empty_slot = 0;
inline constexpr std::uint8_t deleted_slot = 1;
inline constexpr std::uint8_t first_full_slot = 2;

struct alignas(byte_group) table_header : block_header {
  std::size_t growth_left = 0;  ///< How many more empty slots may be filled.
  /// Each map has its own, or else filling one in the order of another would take quadratic time.
  std::uint64_t seed = 0;
  std::size_t group_count = 0;
  std::size_t vacant_start = 0;  ///< No slot before this one is full.
};

template <class Element>
class table_iterator {
 public:
  using iterator_category = std::forward_iterator_tag;
  using value_type = std::remove_const_t<Element>;
  using difference_type = std::ptrdiff_t;
  using pointer = Element*;
  using reference = Element&;

  table_iterator() = default;
  table_iterator(const std::uint8_t* control, Element* element) noexcept : control_(control), element_(element) {}
  template <std::same_as<value_type> Mutable>
  table_iterator(const table_iterator<Mutable>& other) noexcept
      : control_(other.control()), element_(other.operator->()) {}

  [[nodiscard]] Element& operator*() const noexcept { return *element_; }
  [[nodiscard]] Element* operator->() const noexcept { return element_; }
  [[nodiscard]] const std::uint8_t* control() const noexcept { return control_; }

  table_iterator& operator++() noexcept {
    ++control_;
    ++element_;
    return settle();
  }
  table_iterator operator++(int) noexcept {
    const table_iterator before = *this;
    ++*this;
    return before;
  }

  /// Moves on to a full slot, if this is not one. The end is the null iterator.
  table_iterator& settle() noexcept {
    for (; *control_ < first_full_slot; ++control_) {
      ++element_;
    }
    return *control_ != end_of_table ? *this : *this = {};
  }

  [[nodiscard]] friend bool operator==(const table_iterator& a, const table_iterator& b) noexcept {
    return a.element_ == b.element_;
  }

  static constexpr std::uint8_t end_of_table = 0xf0;

 private:
  const std::uint8_t* control_ = nullptr;
  Element* element_ = nullptr;
};

/// A view of a table's block. It knows nothing of keys.
template <class Element>
class table {
 public:
  using iterator = table_iterator<Element>;

  explicit table(table_header* header) noexcept : header_(header) {}

  /// An empty table with capacity for `count` elements. A zero `seed` asks for a new one.
  [[nodiscard]] static gc::ptr<table_header> make(std::size_t count, std::uint64_t seed, bool scanned, bool destroyed) {
    if (count > max_block_size / 4 / (sizeof(Element) + 1)) {
      throw std::bad_alloc();
    }
    const std::size_t capacity = std::bit_ceil(std::max(byte_group, count + (count + 6) / 7));
    gc::ptr<table_header> block = make_block<table_header>(slots_offset(capacity) + capacity * sizeof(Element),
                                                           alignof(Element), scanned, destroyed ? destroy : nullptr);
    block->capacity = capacity;
    block->group_count = capacity / byte_group;
    // A map keeps its seed as it grows, so another may start at the same address: but only in a later view.
    const auto address = reinterpret_cast<word>(block.get());
    block->seed = seed != 0 ? seed : fold(fold(address) ^ shared.view.load(std::memory_order_relaxed));
    table(block.get()).reset_controls();
    return block;
  }

  /// Spreads a hash that may be poor, such as that of an integer.
  [[nodiscard]] std::uint64_t mix(std::size_t hash) const noexcept { return fold(hash ^ header_->seed) * spreader; }

  [[nodiscard]] iterator begin() const noexcept {
    return header_->size != 0 ? at(header_->vacant_start).settle() : iterator();
  }

  template <std::predicate<const Element&> Matches>
  [[nodiscard]] iterator find(std::uint64_t mixed, Matches matches) const {
    for (probe cursor = probe_for(mixed); cursor.step <= header_->capacity; cursor.advance()) {
      const std::uint8_t* const group = controls() + cursor.first;
      __builtin_prefetch(at(cursor.first).operator->());  // A group fills from its start.
      for (std::uint32_t found = matching_bytes(group, control_for(mixed)); found != 0; found &= found - 1) {
        if (const iterator candidate = at(cursor.first + lowest(found)); matches(*candidate)) [[likely]] {
          return candidate;
        }
      }
      if (matching_bytes(group, empty_slot) != 0) [[likely]] {
        break;
      }
    }
    return {};
  }

  /// For a key that is absent, in a table that has `growth_left`. If `fill` throws, nothing has changed.
  template <std::invocable<Element*> Fill>
  iterator insert(std::uint64_t mixed, Fill&& fill) const {
    for (probe cursor = probe_for(mixed);; cursor.advance()) {
      std::uint8_t* const group = controls() + cursor.first;
      if (const std::uint32_t open = matching_bytes(group, empty_slot) | matching_bytes(group, deleted_slot)) {
        const iterator added = at(cursor.first + lowest(open));
        fill(added.operator->());
        header_->growth_left -= group[lowest(open)] == empty_slot ? 1U : 0U;
        ++header_->size;
        header_->vacant_start = std::min(header_->vacant_start, cursor.first);
        group[lowest(open)] = control_for(mixed);
        return added;
      }
    }
  }

  void erase(const std::uint8_t* control) const noexcept {
    const auto index = static_cast<std::size_t>(control - controls());
    // No search has gone past a group that has an empty slot.
    const bool ends_searches = matching_bytes(controls() + index / byte_group * byte_group, empty_slot) != 0;
    header_->growth_left += ends_searches ? 1U : 0U;
    --header_->size;
    controls()[index] = ends_searches ? empty_slot : deleted_slot;
    std::destroy_at(at(index).operator->());
  }

  /// Saves the next `begin` up to `max_count` slots, or else a loop that erases the first element would take quadratic
  /// time.
  void skip_vacant_start(std::size_t max_count) const noexcept {
    std::size_t& start = header_->vacant_start;
    for (; header_->size != 0 && max_count != 0 && controls()[start] < first_full_slot; --max_count) {
      ++start;
    }
  }

  void destroy_all() const noexcept {
    if constexpr (!std::is_trivially_destructible_v<Element>) {
      std::destroy(begin(), iterator());
    }
    header_->size = 0;
  }

  /// After `destroy_all`, makes the table usable again.
  void reset_controls() const noexcept {
    std::memset(controls(), empty_slot, header_->capacity);
    controls()[header_->capacity] = iterator::end_of_table;
    header_->growth_left = header_->capacity - header_->capacity / 8;
  }

 private:
  __extension__ using wide = unsigned __int128;

  static constexpr std::uint64_t spreader = 0x9e3779b97f4a7c15;

  /// Steps that grow by a group each time visit every group.
  struct probe {
    std::size_t first;
    std::size_t mask;
    std::size_t step = byte_group;

    void advance() noexcept {
      first = (first + step) & mask;
      step += byte_group;
    }
  };

  static void destroy(void* header) noexcept { table(static_cast<table_header*>(header)).destroy_all(); }

  [[nodiscard]] static std::uint64_t fold(std::uint64_t value) noexcept {
    const wide product = wide{value} * spreader;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  }
  [[nodiscard]] static std::size_t lowest(std::uint32_t bits) noexcept {
    return static_cast<std::size_t>(std::countr_zero(bits));
  }
  [[nodiscard]] static std::uint8_t control_for(std::uint64_t mixed) noexcept {
    return static_cast<std::uint8_t>(first_full_slot + mixed % 128);
  }
  [[nodiscard]] static std::size_t slots_offset(std::size_t capacity) noexcept {
    return aligned_to(std::max(alignof(Element), byte_group), sizeof(table_header) + capacity + 1);
  }

  [[nodiscard]] probe probe_for(std::uint64_t mixed) const noexcept {
    return {static_cast<std::size_t>(wide{mixed} * header_->group_count >> 64U) * byte_group, header_->capacity - 1};
  }
  [[nodiscard]] std::uint8_t* controls() const noexcept { return reinterpret_cast<std::uint8_t*>(header_ + 1); }
  [[nodiscard]] iterator at(std::size_t index) const noexcept {
    std::byte* const slots = reinterpret_cast<std::byte*>(header_) + slots_offset(header_->capacity);
    return {controls() + index, reinterpret_cast<Element*>(slots) + index};
  }

  table_header* header_;
};

}  // namespace weft::detail::managed

#pragma GCC visibility pop
