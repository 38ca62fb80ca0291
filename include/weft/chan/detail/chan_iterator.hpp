// A range-for and the standard's range adaptors need different iterators.
//
// A range-for dereferences once, and should move the value into its variable. An adaptor such as `views::filter`
// dereferences twice, so an rvalue would let a predicate that takes its parameter by value empty the element.
// A range-for always calls the member `begin`. `std::ranges::begin` calls it only if it returns a standard iterator,
// and otherwise the free function. So where a move could lose a value, the member's iterator has no difference type.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/chan/detail/channel.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// An adaptor may be given `T` as an rvalue: its move is a copy, or no predicate can take it by value.
template <class T>
concept safe_as_rvalue = std::is_trivially_copyable_v<T> || !std::copy_constructible<T>;

/// Receives until the channel is closed and drained. It receives when it is dereferenced or compared, not when it is
/// advanced, so a loop or a `views::take` that stops early takes no value that it does not use.
template <class T, class Reference>
class chan_iterator {
 public:
  using value_type = T;
  using difference_type =
      std::conditional_t<std::is_lvalue_reference_v<Reference> || safe_as_rvalue<T>, std::ptrdiff_t, void>;

  explicit chan_iterator(ref<channel> core) noexcept : core_(std::move(core)) {}

  [[nodiscard]] Reference operator*() const { return static_cast<Reference>(*get_current()); }

  chan_iterator& operator++() {
    get_current().reset();
    return *this;
  }
  void operator++(int) { ++*this; }

  friend bool operator==(const chan_iterator& it, std::default_sentinel_t /*end*/) { return !it.get_current(); }

 private:
  [[gnu::always_inline]] std::optional<T>& get_current() const {
    if (!value_) {
      receive_from(core_.get(), value_);
    }
    return value_;
  }

  ref<channel> core_;
  mutable std::optional<T> value_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
