// Rejects a managed type that can reach itself through memory outside the managed heap. A pointer there is a root, so
// such a cycle would never be collected.
//
// It is a search of the graph of types. Each node is an instantiation of `visit_type`, and the compiler instantiates a
// function only once, so the search ends on recursive types. None of these functions is ever called.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "weft/gc/detail/type_traits.hpp"
#include "weft/gc/ptr.hpp"
#include "weft/gc/traits.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace gc {

template <class T>
class atomic_ptr;
template <class T>
class vector;
template <class Key, class Value, class Hash, class Equal>
class map;
template <class Signature>
class function;

}  // namespace gc

namespace detail::managed {

/// Where the search is, relative to the object that is being made.
enum class search_stage : unsigned char {
  owned,      ///< In the object or its managed containers.
  unmanaged,  ///< In memory that the object owns outside the managed heap.
  rooted,     ///< In an object that is reachable from a pointer in that memory.
};

template <class... Types>
struct type_list {};

/// For a standard or managed wrapper: the types that it holds without a pointer outside the managed heap.
template <class T>
struct inline_parts {};
template <class... Types>
struct inline_parts<std::tuple<Types...>> : std::type_identity<type_list<Types...>> {};
template <class... Types>
struct inline_parts<std::variant<Types...>> : std::type_identity<type_list<Types...>> {};
template <class First, class Second>
struct inline_parts<std::pair<First, Second>> : std::type_identity<type_list<First, Second>> {};
template <class T>
struct inline_parts<std::optional<T>> : std::type_identity<type_list<T>> {};
template <class T>
struct inline_parts<gc::vector<T>> : std::type_identity<type_list<T>> {};
template <class Key, class Value, class Hash, class Equal>
struct inline_parts<gc::map<Key, Value, Hash, Equal>> : std::type_identity<type_list<Key, Value>> {};
template <array_like T>
struct inline_parts<T> : std::type_identity<type_list<typename array_traits<T>::element>> {};

/// For a container or an owning pointer: the type that it holds outside the managed heap.
template <class T>
struct unmanaged_part {};
template <class T>
  requires requires {
    typename T::allocator_type;
    typename T::value_type;
  }
struct unmanaged_part<T> : std::type_identity<typename T::value_type> {};
template <class T>
  requires(
      requires { typename T::container_type::allocator_type; } && !requires { typename T::allocator_type; })
struct unmanaged_part<T> : std::type_identity<typename T::container_type> {};
template <class T, class Deleter>
struct unmanaged_part<std::unique_ptr<T, Deleter>> : std::type_identity<T> {};
template <class T>
struct unmanaged_part<std::shared_ptr<T>> : std::type_identity<T> {};

/// For a managed pointer: the type of its target, or `void` if that is erased.
template <class T>
struct managed_target {};
template <class T>
struct managed_target<gc::ptr<T>> : std::remove_cv<std::remove_all_extents_t<T>> {};
template <class T>
struct managed_target<gc::atomic_ptr<T>> : managed_target<gc::ptr<T>> {};
template <class Signature>
struct managed_target<gc::function<Signature>> : std::type_identity<void> {};

template <class Trait>
concept has_type = requires { typename Trait::type; };

template <class T>
concept complete_type = requires { sizeof(T); };

template <class T>
concept may_hold_pointer = std::is_object_v<T> && complete_type<T> && !std::is_trivially_destructible_v<T>;

/// Whether the search can see all that a `T` may point to.
template <class T>
concept transparent_type = complete_type<T> && !std::is_polymorphic_v<T> &&
                           (std::is_trivially_destructible_v<T> || std::is_aggregate_v<T> ||
                            has_type<inline_parts<T>> || has_type<unmanaged_part<T>> || has_type<managed_target<T>>);

/// Whether a pointer to `Target` may lead to a `Root` in a way that a search of `Target` would miss.
template <class Target, class Root>
concept may_hide = !transparent_type<Target> || std::is_base_of_v<Target, Root>;

template <class Root, search_stage Stage, class Qualified>
void visit_type();

template <class Root, search_stage Stage>
struct member_visitor {
  template <class Member>
  operator Member() const& {
    visit_type<Root, Stage, Member>();
    std::unreachable();
  }
};

/// The number of initialisers that an aggregate accepts, up to `Max`. Valid counts form a range that ends at the
/// result, and begins at zero if every member has a default value; only then can it bisect.
template <class T, std::size_t Known = 0,
          std::size_t Max = std::min<std::size_t>(sizeof(T), plain_aggregate<T> ? 512 : 16)>
consteval std::size_t count_initialisers() {
  if constexpr (Known == Max) {
    return Known;
  } else if constexpr (constexpr std::size_t count = plain_aggregate<T> ? (Known + Max + 1) / 2 : Max;
                       starts_with<T, any_member>(std::make_index_sequence<count>())) {
    return count_initialisers<T, count, Max>();
  } else {
    return count_initialisers<T, Known, count - 1>();
  }
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wconversion"

template <class T, class Visitor, std::size_t... Index>
void visit_members(std::index_sequence<Index...> /*count*/) {
  if constexpr (sizeof...(Index) != 0 && requires { T{repeated<Visitor, Index>()...}; }) {
    static_cast<void>(T{repeated<Visitor, Index>()...});
  }
}

#pragma GCC diagnostic pop

template <class Root, search_stage Stage, class... Types>
void visit_types(type_list<Types...> /*types*/) {
  (visit_type<Root, Stage, Types>(), ...);
}

template <class Root>
void reject_cycle() {
  static_assert(
      gc::acyclic<Root>,
      "gc::make: this type holds a gc::ptr in a std container or smart pointer, and that pointer may lead back to it. "
      "Such a cycle is never collected. Use gc::vector, gc::map or gc::ptr instead; or, if the objects never "
      "form a cycle, specialise weft::gc::acyclic as true for this type.");
}

template <class Root, search_stage Stage, class Qualified>
void visit_type() {
  using type = std::remove_cv_t<Qualified>;
  if constexpr (std::is_unbounded_array_v<type>) {
    visit_type<Root, Stage, std::remove_extent_t<type>>();
  } else if constexpr (!may_hold_pointer<type>) {
    return;
  } else if constexpr (Stage == search_stage::rooted && std::is_same_v<type, Root>) {
    reject_cycle<Root>();
  } else if constexpr (has_type<managed_target<type>>) {
    using target = managed_target<type>::type;
    if constexpr (Stage == search_stage::owned) {
      return;
    } else if constexpr (may_hide<target, Root>) {
      reject_cycle<Root>();
    } else {
      visit_type<Root, search_stage::rooted, target>();
    }
  } else if constexpr (has_type<inline_parts<type>>) {
    visit_types<Root, Stage>(typename inline_parts<type>::type());
  } else if constexpr (has_type<unmanaged_part<type>>) {
    visit_type<Root, std::max(Stage, search_stage::unmanaged), typename unmanaged_part<type>::type>();
  } else if constexpr (std::is_aggregate_v<type> && !std::is_union_v<type>) {
    visit_members<type, member_visitor<Root, Stage>>(std::make_index_sequence<count_initialisers<type>()>());
  }
}

/// Instantiates the search for `T`, and generates no code.
template <class T>
[[gnu::always_inline]] inline void check_for_unmanaged_cycle() noexcept {
  if constexpr (!gc::acyclic<T> && !std::is_trivially_destructible_v<T>) {
    if (false) {  // `if constexpr` would not instantiate it.
      visit_type<T, search_stage::owned, T>();
    }
  }
}

}  // namespace detail::managed
}  // namespace weft

#pragma GCC visibility pop
