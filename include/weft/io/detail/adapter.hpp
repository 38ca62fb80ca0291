// Makes a stream of an object of the program's.
#pragma once

#include <concepts>
#include <expected>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "weft/io/detail/handle.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

template <class T>
concept smart_pointer = requires(T& pointer) {
  typename T::element_type;
  *pointer;
};

/// Looks through pointers, smart pointers and `std::ref`.
template <class T>
[[nodiscard]] auto& pointee(T& held) noexcept {
  using plain = std::remove_const_t<T>;
  if constexpr (!std::same_as<std::unwrap_reference_t<plain>, plain>) {
    return pointee(held.get());
  } else if constexpr (std::is_pointer_v<plain> || smart_pointer<plain>) {
    return pointee(*held);
  } else {
    return held;
  }
}

template <class T>
using pointee_of = decltype(pointee(std::declval<T&>()));

/// An integer type that is neither `bool` nor a character.
template <class T>
concept count_type = std::integral<T> && sizeof(T) > 1 && !one_of<T, wchar_t, char16_t, char32_t>;

/// A return type that holds a byte count. A `read` must have one.
template <class T>
concept count_outcome =
    count_type<T> || (count_type<typename T::value_type> &&
                      one_of<T, result<typename T::value_type>, std::expected<typename T::value_type, error>>);

/// A return type of `write` that tells only whether all the data was written.
template <class T>
concept status_outcome = one_of<T, void, bool, error, std::expected<void, error>> || std::derived_from<T, result<void>>;

template <class Method, class... Args>
concept has_valid_call = std::invocable<Method, Args...> &&
                         Method::template accepts_outcome<std::remove_cvref_t<std::invoke_result_t<Method, Args...>>>;

/// Whether `Method` can be called on the object with one of the views of a buffer, after a context or not.
template <class Method, class Object, class... Views>
concept takes_one_of =
    ((has_valid_call<Method, Object, const context&, Views> || has_valid_call<Method, Object, Views>) || ...);

/// The byte count that `outcome` stands for, from a call that was given `size` bytes. A negative count wraps around,
/// and `checked_count` rejects it.
template <class Outcome>
  requires count_outcome<Outcome> || status_outcome<Outcome>
result<std::size_t> convert_to_count(const Outcome& outcome, std::size_t size) {
  if constexpr (std::same_as<Outcome, bool>) {
    return outcome ? result<std::size_t>(size) : error(std::errc::io_error, "the writer's write returned false");
  } else if constexpr (std::same_as<Outcome, error>) {
    return outcome ? outcome : result<std::size_t>(size);
  } else if constexpr (count_type<Outcome>) {
    return static_cast<std::size_t>(outcome);
  } else if constexpr (count_outcome<Outcome>) {
    return outcome ? result<std::size_t>(static_cast<std::size_t>(*outcome)) : outcome.error();
  } else {
    return outcome ? result<std::size_t>(size) : outcome.error();
  }
}

/// Calls it with the first view that it takes. A method that takes no context is not called once that is cancelled.
template <class Method, class Object, class View, class... Rest>
result<std::size_t> call_with_view(Object& object, const context& ctx, View view, Rest... rest) {
  const auto call = [&]<class... Args>(const Args&... args) -> result<std::size_t> {
    if constexpr (std::is_void_v<std::invoke_result_t<Method, Object&, const Args&...>>) {
      Method()(object, args...);
      return view.size();
    } else {
      return convert_to_count(Method()(object, args...), view.size());
    }
  };
  if constexpr (has_valid_call<Method, Object&, const context&, View>) {
    return call(ctx, view);
  } else if constexpr (has_valid_call<Method, Object&, View>) {
    return ctx.error() ? ctx.error() : call(view);
  } else {
    return call_with_view<Method>(object, ctx, rest...);
  }
}

/// One of weft's handles gives its own stream. Anything else gets an adapter, which keeps the value; or a pointer to an
/// lvalue, unless that can be copied and works when const, as a handle does.
template <template <class> class Adapter, bool WorksWhenConst, class Argument>
[[nodiscard]] ref<stream> as_stream(Argument&& argument) {
  using plain = std::remove_cvref_t<Argument>;
  if constexpr (stream_handle<plain>) {
    return handle_access::share<stream>(argument);
  } else if constexpr (std::is_lvalue_reference_v<Argument> && !(WorksWhenConst && std::copy_constructible<plain>)) {
    return ref<stream>(new Adapter<std::remove_reference_t<Argument>*>(std::addressof(argument)));
  } else {
    return ref<stream>(new Adapter<std::decay_t<Argument>>(std::forward<Argument>(argument)));
  }
}

/// Fails if the program's method has claimed more bytes than it was given, and turns none into `if_none`.
result<std::size_t> checked_count(result<std::size_t> count, std::size_t given, const error& if_none);

}  // namespace weft::detail

#pragma GCC visibility pop
