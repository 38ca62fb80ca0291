#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/base/detail/refuse.hpp"
#include "weft/chan/chan.hpp"
#include "weft/chan/detail/select_entry.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class Handle>
using value_of = typename std::remove_cvref_t<Handle>::value_type;

template <class Handle>
concept sending_handle = std::convertible_to<Handle, sender<value_of<Handle>>>;
template <class Handle>
concept receiving_handle = std::convertible_to<Handle, receiver<value_of<Handle>>>;

template <class F, class T>
concept receive_handler =
    std::invocable<F&> || std::invocable<F&, reception<T>> || (!std::is_void_v<T> && std::invocable<F&, reception<T>&>);

template <class Case>
concept select_case = requires(Case& one) {
  { one.entry() } -> std::same_as<select_entry>;
  one.handle();
};

/// A case borrows a named handle, which saves a reference count, and keeps a temporary one.
template <class Handle>
using channel_holder = std::conditional_t<std::is_lvalue_reference_v<Handle>, channel*, ref<channel>>;

template <class Handle>
[[nodiscard]] channel_holder<Handle> hold_channel(Handle&& handle) noexcept {
  if constexpr (std::is_lvalue_reference_v<Handle>) {
    return chan_access::core(handle).get();
  } else {
    return chan_access::core(std::forward<Handle>(handle));
  }
}

[[nodiscard]] inline channel* core_of(channel* held) noexcept { return held; }
[[nodiscard]] inline channel* core_of(const ref<channel>& held) noexcept { return held.get(); }

template <class T, class Holder, class F>
struct [[nodiscard]] receive_case {
  [[nodiscard]] select_entry entry() noexcept {
    value.reset();
    return {case_kind::receive, core_of(held), &value};
  }

  decltype(auto) handle() {
    if constexpr (std::is_void_v<T> && std::invocable<F&, reception<T>>) {
      return std::invoke(handler, value.has_value());
    } else if constexpr (std::invocable<F&, reception<T>>) {
      return std::invoke(handler, std::move(value));
    } else if constexpr (std::invocable<F&>) {
      return std::invoke(handler);
    } else {
      return std::invoke(handler, value);
    }
  }

  Holder held;
  F handler;
  std::optional<element_of<T>> value{};
};

/// `Value` is the element, or a reference to one that is borrowed.
template <class Value, class Holder, class F>
struct [[nodiscard]] send_case {
  [[nodiscard]] select_entry entry() noexcept { return {case_kind::send, core_of(held), std::addressof(value)}; }
  decltype(auto) handle() { return std::invoke(handler); }

  Holder held;
  F handler;
  Value value;
};

template <case_kind Kind, class F>
struct [[nodiscard]] time_case {
  [[nodiscard]] select_entry entry() const noexcept { return select_entry(Kind, time); }
  decltype(auto) handle() { return std::invoke(handler); }

  duration time;
  F handler;
};

/// What a refused case would be, so that the select around it adds no error of its own.
struct no_case {
  [[nodiscard]] select_entry entry() const noexcept;
  void handle() const;
};

template <class Case>
inline constexpr bool is_otherwise = false;
template <class F>
inline constexpr bool is_otherwise<time_case<case_kind::otherwise, F>> = true;

template <class... Cases>
constexpr void refuse_second_otherwise() noexcept {
  static_assert((0 + ... + int{is_otherwise<std::remove_cvref_t<Cases>>}) <= 1,
                "a select takes at most one weft::otherwise");
}

template <class... Cases>
inline constexpr bool handlers_agree =
    requires { typename std::common_type_t<decltype(std::declval<Cases&>().handle())...>; };

/// Whether `on_send` can leave a `V` where it is until the case wins. Otherwise it takes a copy, as Go does.
template <class V, class T>
concept borrowable = std::same_as<V, T> || (std::same_as<V, T&> && !std::copy_constructible<T>);

template <class Result, class First, class... Rest>
[[gnu::always_inline]] inline Result handle_chosen(std::size_t index, First& first, Rest&... rest) {
  if constexpr (sizeof...(Rest) != 0) {
    if (index != 0) {
      return handle_chosen<Result>(index - 1, rest...);
    }
  }
  return first.handle();
}

}  // namespace detail

/// A case that receives. The handler takes nothing, or what `recv` would return.
template <detail::receiving_handle Channel, detail::receive_handler<detail::value_of<Channel>> F>
auto on_recv(Channel&& channel, F handler) {
  return detail::receive_case<detail::value_of<Channel>, detail::channel_holder<Channel>, F>{
      detail::hold_channel(std::forward<Channel>(channel)), std::move(handler)};
}

/// A case that sends. An rvalue, or a value that cannot be copied, is borrowed and moved from only if the case wins.
/// A value of another type is converted at once, whether it wins or not.
template <detail::sending_handle Channel, std::invocable F, class V = detail::element_of<detail::value_of<Channel>>>
  requires detail::borrowable<V, detail::value_of<Channel>> || std::convertible_to<V, detail::value_of<Channel>>
auto on_send(Channel&& channel, V&& value, F handler) {
  using element = detail::value_of<Channel>;
  using holder = detail::channel_holder<Channel>;
  holder held = detail::hold_channel(std::forward<Channel>(channel));
  if constexpr (detail::borrowable<V, element> && !std::is_scalar_v<element>) {
    return detail::send_case<element&, holder, F>{std::move(held), std::move(handler), value};
  } else {
    return detail::send_case<element, holder, F>{std::move(held), std::move(handler),
                                                 static_cast<element>(std::forward<V>(value))};
  }
}

/// A case that signals on a `void` channel.
template <detail::sending_handle Channel, std::invocable F>
  requires std::is_void_v<detail::value_of<Channel>>
auto on_send(Channel&& channel, F handler) {
  return detail::send_case<detail::unit, detail::channel_holder<Channel>, F>{
      detail::hold_channel(std::forward<Channel>(channel)), std::move(handler), {}};
}

template <detail::receiving_handle Channel, class F>
  requires(!detail::receive_handler<F, detail::value_of<Channel>>)
detail::no_case on_recv(Channel&&, F) = WEFT_REFUSE("the handler must take nothing, or std::optional<T>; never T");
template <class T, class F>
detail::no_case on_recv(sender<T>, F) = WEFT_REFUSE("a weft::sender cannot receive");
template <class T, class... Rest>
detail::no_case on_send(receiver<T>, Rest&&...) = WEFT_REFUSE("a weft::receiver cannot send");
template <detail::sending_handle Channel, class V, class F>
  requires(!std::invocable<F>)
detail::no_case on_send(Channel&&, V&&, F) = WEFT_REFUSE("the handler of a send must take nothing");

/// A case that is ready once the select has waited this long. It allocates nothing, unlike `after`.
template <std::invocable F>
auto on_timeout(interval timeout, F handler) {
  return detail::time_case<detail::case_kind::timeout, F>{timeout.length(), std::move(handler)};
}

/// A case that is ready from this time on.
template <std::invocable F>
auto on_deadline(time_point deadline, F handler) {
  return detail::time_case<detail::case_kind::deadline, F>{deadline.time_since_epoch(), std::move(handler)};
}

/// Go's `default`: chosen if no other case is ready.
template <std::invocable F>
auto otherwise(F handler) {
  return detail::time_case<detail::case_kind::otherwise, F>{{}, std::move(handler)};
}

/// Waits until a case is ready, carries out one of the ready ones, each as likely as another, and returns what its
/// handler returns. The handler runs with no lock held.
template <detail::select_case... Cases>
auto select(Cases&&... cases) {
  detail::refuse_second_otherwise<Cases...>();
  if constexpr (sizeof...(Cases) == 0) {
    static_cast<void>(detail::select_entries({}, nullptr));
  } else if constexpr (!detail::handlers_agree<Cases...>) {
    static_assert((std::same_as<Cases, detail::no_case> || ...),  // Which has had its error.
                  "the handlers of a select must return the same type, or all nothing");
  } else {
    using common = std::common_type_t<decltype(cases.handle())...>;
    std::array<detail::select_entry, sizeof...(Cases)> entries{cases.entry()...};
    std::array<detail::select_entry*, sizeof...(Cases)> scratch;
    return detail::handle_chosen<common>(detail::select_entries(entries, scratch.data()), cases...);
  }
}

}  // namespace weft

#pragma GCC visibility pop
