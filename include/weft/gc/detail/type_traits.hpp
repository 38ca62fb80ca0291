// Deduces whether a type needs scanning and destruction. If that cannot be proven unnecessary, it is done.
//
// The members of an aggregate are found by initialising it from values that convert only to acceptable types.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/gc/traits.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::managed {

template <class Test>
struct member_probe {
  template <class Member>
    requires(Test::template accepts<Member>())
  operator Member() &&;
  template <class Member>
    requires(!Test::template accepts<Member>())
  operator Member() && = delete;
};

struct any_member {
  template <class Member>
  operator Member() const&;
};

template <class Probe, std::size_t>
using repeated = Probe;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"

template <class T, class Probe, std::size_t... Index>
consteval bool starts_with(std::index_sequence<Index...> /*count*/) {
  return requires { T{repeated<Probe, Index>()...}; };
}

template <class T, class Probe, std::size_t... Index>
consteval bool has_more_members(std::index_sequence<Index...> /*count*/) {
  return requires { T{repeated<Probe, Index>()..., {}}; } || requires { T{repeated<Probe, Index>()..., any_member()}; };
}

#pragma GCC diagnostic pop

/// Each element of an array counts as a member. It bisects: `Known` are acceptable, and no more than `Max` are tried.
template <class T, class Probe, std::size_t Known = 0, std::size_t Max = (sizeof(T) < 256 ? sizeof(T) : 256)>
consteval bool has_only() {
  if constexpr (Known == Max) {
    return !has_more_members<T, Probe>(std::make_index_sequence<Known>());
  } else if constexpr (constexpr std::size_t middle = (Known + Max + 1) / 2;
                       starts_with<T, Probe>(std::make_index_sequence<middle>())) {
    return has_only<T, Probe, middle, Max>();
  } else {
    return has_only<T, Probe, Known, middle - 1>();
  }
}

template <class T>
concept plain_aggregate = std::is_class_v<T> && std::is_aggregate_v<T> && requires { T{}; };

template <class T>
struct array_traits {
  using element = std::remove_extent_t<T>;
};
template <class T, std::size_t Count>
struct array_traits<std::array<T, Count>> {
  using element = T;
};

template <class T>
concept array_like = !std::is_same_v<typename array_traits<T>::element, T>;

template <class T>
constexpr bool move_instance() {
  T from{};
  [[maybe_unused]] const T to(std::move(from));
  return true;
}

struct has_trivial_destructor {
  template <class Member>
  static consteval bool accepts() {
    return std::is_trivially_destructible_v<Member>;
  }
};

/// An aggregate has a move constructor only if it declares no destructor. weft's pointers and containers can be moved
/// in a constant expression but not copied, so where there is one of them, that shows which of the two happens.
template <class T>
concept declares_no_destructor = !has_only<T, member_probe<has_trivial_destructor>>() &&
                                 requires { typename std::bool_constant<move_instance<T>()>; };

struct needs_no_destructor {
  template <class Qualified>
  static consteval bool accepts() {
    using type = std::remove_cv_t<Qualified>;
    if constexpr (std::is_trivially_destructible_v<type> || gc::skip_destructor<type>) {
      return true;
    } else if constexpr (array_like<type>) {
      return accepts<typename array_traits<type>::element>();
    } else if constexpr (!plain_aggregate<type> || !std::is_nothrow_move_constructible_v<type>) {
      return false;
    } else if constexpr (has_only<type, member_probe<needs_no_destructor>>()) {
      return declares_no_destructor<type>;
    } else {
      return false;
    }
  }
};

/// A pointer has a destructor, so it can be inside a type with none only if it was constructed in some of its bytes.
struct holds_no_pointer {
  template <class Qualified>
  static consteval bool accepts() {
    using type = std::remove_cv_t<Qualified>;
    if constexpr (!std::is_trivially_destructible_v<type>) {
      return false;
    } else if constexpr (gc::pointer_free<type> || std::is_scalar_v<type>) {
      return gc::pointer_free<type> || sizeof(type) > 1 || std::is_same_v<type, bool>;
    } else if constexpr (array_like<type>) {
      return accepts<typename array_traits<type>::element>();
    } else if constexpr (plain_aggregate<type>) {
      return has_only<type, member_probe<holds_no_pointer>>();
    } else {
      return false;
    }
  }
};

template <class T>
concept needs_destructor = !needs_no_destructor::accepts<T>();

template <class T>
concept needs_scan =
    !(std::is_trivially_destructible_v<T> && sizeof(T) < sizeof(void*)) && !holds_no_pointer::accepts<T>();

}  // namespace weft::detail::managed

#pragma GCC visibility pop
