#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <format>
#include <iosfwd>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#pragma GCC visibility push(default)

namespace weft {

/// The failures that the system has no number for.
enum class errc : std::uint8_t {
  failed = 1,         ///< Described by its message alone.
  eof,                ///< The input has ended.
  closed,             ///< The handle was closed on this side.
  too_long,           ///< The input is past the limit that the caller gave.
  canceled,           ///< A context was cancelled. Also equals `std::errc::operation_canceled`.
  deadline_exceeded,  ///< A context's deadline passed. Also equals `std::errc::timed_out`.
  no_such_host,       ///< A name stands for no address.
  unexpected_eof,     ///< The input ended inside a record.
};

[[nodiscard]] std::error_code make_error_code(errc code) noexcept;

}  // namespace weft

template <>
struct std::is_error_code_enum<weft::errc> : std::true_type {};

namespace weft {

/// Go's `error`: a code and a message, or nothing at all, which converts to false.
class error {
 public:
  error() noexcept = default;
  // NOLINTBEGIN(google-explicit-constructor): a function that returns a `result` can return a code.
  error(std::error_code code) noexcept : code_(code) {}
  error(std::errc code) noexcept : code_(std::make_error_code(code)) {}
  error(errc code) noexcept : code_(code) {}
  // NOLINTEND(google-explicit-constructor)

  /// `message` replaces the code's own text.
  error(std::error_code code, std::string message);
  error(std::errc code, std::string message);
  /// An error with the code `errc::failed`.
  explicit error(std::string message);
  /// Keeps the exception, with its message and, if it has one, its code.
  explicit error(const std::exception_ptr& exception);

  explicit operator bool() const noexcept { return static_cast<bool>(code_); }
  [[nodiscard]] std::error_code code() const noexcept { return code_; }
  /// Empty if there is no error.
  [[nodiscard]] std::string message() const;
  /// The exception that this error was made from, or null.
  [[nodiscard]] std::exception_ptr exception() const noexcept;
  /// The bytes that the operation moved before it failed.
  [[nodiscard]] std::size_t transferred() const noexcept { return transferred_; }
  [[nodiscard]] error with_transferred(std::size_t bytes) const noexcept;

  friend bool operator==(const error& a, const error& b) { return a.code_ == b.code_ && a.message() == b.message(); }
  friend bool operator==(const error& a, std::errc b) noexcept { return a.code_ == b; }
  friend bool operator==(const error& a, errc b) noexcept { return a.code_ == b; }
  friend bool operator==(const error& a, std::error_code b) noexcept { return a.code_ == b; }

 private:
  struct description;

  std::error_code code_;
  std::shared_ptr<const description> description_;
  std::size_t transferred_ = 0;
};

/// Writes the message.
std::ostream& operator<<(std::ostream& stream, const error& printed);

/// An `error` as an exception: what `result::value` and `task_group::wait` throw.
class failure : public std::runtime_error {
 public:
  explicit failure(weft::error cause);

  [[nodiscard]] const weft::error& error() const noexcept { return error_; }

 private:
  weft::error error_;
};

}  // namespace weft

/// Writes the message, with a string's format options.
template <>
struct std::formatter<weft::error> : std::formatter<std::string_view> {
  template <class Context>
  auto format(const weft::error& formatted, Context& context) const {
    return formatter<string_view>::format(formatted.message(), context);
  }
};

template <>
struct std::formatter<weft::errc> : std::formatter<weft::error> {};

#pragma GCC visibility pop
