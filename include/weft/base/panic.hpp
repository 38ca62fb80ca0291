#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/base/detail/fault_mark.hpp"
#include "weft/base/error.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// What `panic` throws for a text, and what weft throws for misuse that a Go program could recover from.
class panic_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// What `goexit` throws. It is no `std::exception`, and `recover` lets it pass. It ends the process if a handler
/// swallows it, since the goroutine would otherwise run on.
class goexit_signal {
 public:
  goexit_signal() = default;
  goexit_signal(const goexit_signal& other) noexcept { other.acknowledge(); }
  goexit_signal& operator=(const goexit_signal&) = delete;
  ~goexit_signal();

  void acknowledge() const noexcept { acknowledged_ = true; }

 private:
  mutable bool acknowledged_ = false;
};

[[noreturn, gnu::cold]] void throw_panic(const char* message);

/// Prints `panic: <what>` and ends the process with status 2.
[[noreturn, gnu::cold]] void die_of_panic(const std::exception_ptr& exception) noexcept;

/// The text that stands for an exception of any type.
[[nodiscard]] std::string describe(const std::exception_ptr& exception);

}  // namespace detail

/// Throws `value`: a text as a `panic_error`, an `error` as a `failure`, an `exception_ptr` as its exception, and
/// anything else as it is.
// Always inlined, because each frame between a throw and its handler is unwound twice.
template <class T>
  requires std::constructible_from<std::decay_t<T>, T>
[[noreturn, gnu::always_inline]] inline void panic(T&& value) {
  using plain = std::decay_t<T>;
  constexpr const char* nil = "panic called with nil argument";
  if constexpr (std::is_null_pointer_v<plain>) {
    throw panic_error(nil);
  } else if constexpr (std::convertible_to<T, const char*>) {
    const char* const text = value;
    throw panic_error(text != nullptr ? text : nil);
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    throw panic_error(std::string(std::string_view(value)));
  } else if constexpr (std::same_as<plain, error>) {
    throw failure(std::forward<T>(value));
  } else if constexpr (std::same_as<plain, std::exception_ptr>) {
    if (value) {
      std::rethrow_exception(std::forward<T>(value));
    }
    throw panic_error(nil);
  } else {
    throw std::forward<T>(value);
  }
}

/// A panic that `recover` stopped.
class panic_info {
 public:
  explicit panic_info(std::exception_ptr exception) noexcept : exception_(std::move(exception)) {}

  [[nodiscard]] std::string message() const { return detail::describe(exception_); }
  [[nodiscard]] const std::exception_ptr& exception() const noexcept { return exception_; }
  [[noreturn]] void rethrow() const { std::rethrow_exception(exception_); }

 private:
  std::exception_ptr exception_;
};

/// Runs `f` and returns the panic that left it, if one did. `goexit` is not a panic, and goes on.
template <std::invocable F>
std::optional<panic_info> recover(F&& f) {
  try {
    static_cast<void>(std::invoke(std::forward<F>(f)));
  } catch (const detail::goexit_signal&) {
    throw;
  } catch (...) {
    std::exception_ptr exception = std::current_exception();
    if (!exception) {
      throw;  // No C++ exception: the thread is being cancelled, or is exiting.
    }
    return panic_info(std::move(exception));
  }
  return std::nullopt;
}

/// Runs a function when the scope ends: by return, by panic or by `goexit`.
///
/// The function may panic when the scope ends normally. C++ cannot unwind for two exceptions at once, so a panic
/// that leaves it during another one ends the process through `std::terminate`.
template <std::invocable F>
class [[nodiscard]] defer {
 public:
  explicit defer(F action) noexcept(std::is_nothrow_move_constructible_v<F>) : action_(std::move(action)) {}
  defer(const defer&) = delete;
  defer& operator=(const defer&) = delete;
  ~defer() noexcept(std::is_nothrow_invocable_v<F&>) { static_cast<void>(action_()); }

 private:
  F action_;
};

}  // namespace weft

#pragma GCC visibility pop
