#pragma once

#include <concepts>
#include <expected>
#include <format>
#include <functional>
#include <memory>
#include <system_error>
#include <type_traits>
#include <utility>

#include "weft/base/error.hpp"

#pragma GCC visibility push(default)

namespace weft {

template <class T>
class result;

namespace detail {

template <class E>
concept error_source =
    std::same_as<E, error> || std::same_as<E, errc> || std::same_as<E, std::errc> || std::same_as<E, std::error_code>;

template <class T>
inline constexpr bool is_outcome = false;
template <class T>
inline constexpr bool is_outcome<result<T>> = true;
template <class T, error_source E>
inline constexpr bool is_outcome<std::expected<T, E>> = true;

template <class T>
inline constexpr bool is_unexpected = false;
template <error_source E>
inline constexpr bool is_unexpected<std::unexpected<E>> = true;

/// A `result`, or a `std::expected` whose error type converts to `error`.
template <class T>
concept outcome = is_outcome<std::remove_cvref_t<T>>;

template <outcome Outcome>
using outcome_value = typename std::remove_cvref_t<Outcome>::value_type;

template <class T>
concept failure_source = error_source<std::remove_cvref_t<T>> || is_unexpected<std::remove_cvref_t<T>>;

/// `Source` initialises the value of a `result<T>`. An outcome does so only if `T` is one too.
template <class Source, class T>
concept value_source = !std::same_as<std::remove_cvref_t<Source>, result<T>> && !failure_source<Source> &&
                       (!outcome<Source> || outcome<T>) && std::convertible_to<Source, T>;

/// `Source` initialises a `result<T>` with its own value or its own error.
template <class Source, class T>
concept outcome_source =
    outcome<Source> && !std::same_as<std::remove_cvref_t<Source>, result<T>> && !value_source<Source, T> &&
    (std::is_void_v<outcome_value<Source>> ? std::is_void_v<T> : requires(Source&& source) {
      { *std::forward<Source>(source) } -> std::convertible_to<T>;
    });

}  // namespace detail

/// A value, or the `error` that prevented it. `value`, `*` and `->` throw `failure` if there is no value.
template <class T>
class [[nodiscard]] result {
  static constexpr bool is_void = std::is_void_v<T>;
  using state = std::expected<T, weft::error>;

 public:
  using value_type = T;
  using error_type = weft::error;

  result()
    requires is_void
  = default;

  // NOLINTBEGIN(google-explicit-constructor, bugprone-forwarding-reference-overload): each is a plain `return`.
  template <detail::value_source<T> U = T>
  result(U&& value) : state_(std::in_place, std::forward<U>(value)) {}

  /// An empty error is success for a `result<void>`, so `return ctx.error();` means what it does in Go. For any other
  /// `T` it becomes `errc::failed`, or the next `return r.error();` would report success.
  template <detail::error_source E>
  result(E cause) : state_(make_state(weft::error(std::move(cause)))) {}

  /// Always a failure.
  template <detail::error_source E>
  result(std::unexpected<E> cause) : state_(make_failure(std::move(cause).error())) {}

  template <detail::outcome_source<T> Source>
  result(Source&& source) : state_(convert_state(std::forward<Source>(source))) {}

  template <class Self>
    requires std::constructible_from<state, decltype(std::forward_like<Self>(std::declval<state&>()))>
  operator std::expected<T, weft::error>(this Self&& self) {
    return std::forward<Self>(self).state_;
  }
  // NOLINTEND(google-explicit-constructor, bugprone-forwarding-reference-overload)

  [[nodiscard]] bool has_value() const noexcept { return state_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// The failure, or an empty error after success.
  [[nodiscard]] weft::error error() const noexcept { return has_value() ? weft::error() : state_.error(); }

  /// A reference for a named result, and a value for a temporary one, which therefore cannot dangle.
  template <class Self>
  decltype(auto) value(this Self&& self) {
    if (!self.has_value()) {
      throw failure(self.state_.error());
    }
    if constexpr (std::is_lvalue_reference_v<Self>) {
      return *self.state_;
    } else if constexpr (!is_void) {
      return T(std::move(*self.state_));
    }
  }

  template <class Self>
    requires(!is_void)
  decltype(auto) operator*(this Self&& self) {
    return std::forward<Self>(self).value();
  }

  template <class Self>
    requires(!is_void)
  auto* operator->(this Self&& self) {
    return std::addressof(self.value());
  }

  template <class Self, std::convertible_to<T> U = T>
    requires(!is_void)
  [[nodiscard]] T value_or(this Self&& self, U&& fallback) {
    return std::forward<Self>(self).state_.value_or(std::forward<U>(fallback));
  }

  /// Calls `f`, which returns a `result` or a `std::expected`, with the value. A failure is passed on instead.
  template <class Self, class F>
  auto and_then(this Self&& self, F&& f) {
    using returned = decltype(invoke_with_value(std::forward<F>(f), std::forward<Self>(self)));
    static_assert(detail::outcome<returned>, "the function of and_then must return a result; transform takes others");
    using next = result<detail::outcome_value<returned>>;
    return self.has_value() ? next(invoke_with_value(std::forward<F>(f), std::forward<Self>(self)))
                            : next(self.error());
  }

  /// Calls `f` with the value, and gives a `result` of what it returns. A failure is passed on instead.
  template <class Self, class F>
  auto transform(this Self&& self, F&& f) {
    auto transformed = std::forward<Self>(self).state_.transform(std::forward<F>(f));
    return result<typename decltype(transformed)::value_type>(std::in_place, std::move(transformed));
  }

  /// After a failure, gives what `f` returns for the error: a `result`, a value or another error.
  template <class Self, std::invocable<weft::error> F>
    requires std::convertible_to<std::invoke_result_t<F, weft::error>, result>
  result or_else(this Self&& self, F&& f) {
    if (self.has_value()) {
      return std::forward<Self>(self);
    }
    return std::invoke(std::forward<F>(f), self.error());
  }

  /// Compares with another outcome, with a value, or with an error, which a success never equals.
  template <detail::outcome Other>
    requires requires(const state& own, const std::expected<detail::outcome_value<Other>, weft::error>& other) {
      own == other;
    }
  [[nodiscard]] bool operator==(const Other& other) const {
    if (!has_value() || !other.has_value()) {
      return has_value() == other.has_value() && state_.error() == other.error();
    }
    if constexpr (is_void) {
      return true;
    } else {
      return *state_ == *other;
    }
  }

  template <class Other>
    requires(!detail::outcome<Other> && !detail::failure_source<Other> && !is_void &&
             requires(const state& own, const Other& other) { *own == other; })
  [[nodiscard]] bool operator==(const Other& other) const {
    return has_value() && *state_ == other;
  }

  template <detail::error_source E>
  [[nodiscard]] bool operator==(const E& other) const {
    return !has_value() && state_.error() == other;
  }

  template <detail::error_source E>
  [[nodiscard]] bool operator==(const std::unexpected<E>& other) const {
    return *this == other.error();
  }

 private:
  template <class>
  friend class result;

  result(std::in_place_t /*tag*/, state&& given) : state_(std::move(given)) {}

  static state make_failure(weft::error cause) { return state(std::unexpect, cause ? std::move(cause) : errc::failed); }

  static state make_state(weft::error cause) {
    if constexpr (is_void) {
      if (!cause) {
        return state();
      }
    }
    return make_failure(std::move(cause));
  }

  template <detail::outcome Source>
  static state convert_state(Source&& source) {
    if (!source.has_value()) {
      return make_failure(source.error());
    }
    if constexpr (is_void) {
      return state();
    } else {
      return state(std::in_place, *std::forward<Source>(source));
    }
  }

  template <class F, class Self>
  static decltype(auto) invoke_with_value(F&& f, Self&& self) {
    if constexpr (is_void) {
      return std::invoke(std::forward<F>(f));
    } else {
      return std::invoke(std::forward<F>(f), *std::forward<Self>(self).state_);
    }
  }

  state state_;
};

}  // namespace weft

// `std::expected<bool, E>(x)` initialises its value from any `x` that has an `operator bool`, and that constructor is a
// better match than any conversion. A failed `result` would become the value `false`. The standard excludes only
// `std::expected` itself (LWG 3836), and has no customisation point, so `result` joins the library's own trait.
#if defined(__GLIBCXX__)
template <class T>
inline constexpr bool std::__expected::__is_expected<weft::result<T>> = true;
#elif defined(_LIBCPP_VERSION)
template <class T>
struct std::__is_std_expected<weft::result<T>> : std::true_type {};
#endif

/// Writes the value, with the format options of `T`, or else the error's message.
template <std::formattable<char> T>
struct std::formatter<weft::result<T>> {
  constexpr auto parse(std::format_parse_context& context) { return value_formatter_.parse(context); }

  template <class Context>
  auto format(const weft::result<T>& formatted, Context& context) const {
    return formatted ? value_formatter_.format(*formatted, context)
                     : std::formatter<weft::error>().format(formatted.error(), context);
  }

 private:
  std::formatter<T> value_formatter_;
};

/// Writes "ok" or the error's message, with a string's format options.
template <>
struct std::formatter<weft::result<void>> : std::formatter<std::string_view> {
  template <class Context>
  auto format(const weft::result<void>& formatted, Context& context) const {
    return formatter<string_view>::format(formatted ? "ok" : formatted.error().message(), context);
  }
};

#pragma GCC visibility pop
