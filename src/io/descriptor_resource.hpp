// What sockets and files share.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "io/descriptor.hpp"

namespace weft::detail {

/// `cause` with the message "<what>: <its own>". The end of the input and a context's error stay as they are, since
/// programs compare them.
[[nodiscard]] error in_operation(std::string_view what, const error& cause);

/// The part of an interface that is the same for everything with a descriptor.
template <std::derived_from<resource> Interface>
class descriptor_resource : public Interface {
 public:
  result<void> close() override { return named("close", descriptor_.close()); }
  result<void> set_deadline(direction way, time_point deadline) override {
    return named("set", descriptor_.set_deadline(way, deadline));
  }
  result<void> await_readiness(const context& ctx, direction way) override {
    return named("wait", descriptor_.await_readiness(ctx, way));
  }
  [[nodiscard]] bool poll_readiness(readiness_request& request, wait_stage stage) override {
    const bool over = descriptor_.poll_readiness(request, stage);
    if (request.failure) {
      request.failure = failed("wait", request.failure);
    }
    return over;
  }
  [[nodiscard]] int native_handle() const noexcept override { return descriptor_.native_handle(); }

 protected:
  explicit descriptor_resource(platform::owned_descriptor number) : descriptor_(std::move(number)) {}

  /// Such as "tcp 127.0.0.1:80->127.0.0.1:50000", or a path.
  [[nodiscard]] virtual std::string subject() const = 0;
  [[nodiscard]] virtual const char* closed_message() const noexcept = 0;

  [[nodiscard]] error worded(const error& cause) const {
    return cause == errc::closed ? error(cause.code(), closed_message()).with_transferred(cause.transferred()) : cause;
  }

  [[nodiscard, gnu::cold]] error failed(const char* operation, const error& cause) const {
    return cause == errc::eof ? cause : in_operation(operation + (' ' + subject()), worded(cause));
  }

  /// Puts the operation and the subject into the message of a failure.
  template <class T>
  result<T> named(const char* operation, result<T> outcome) const {
    if (!outcome) [[unlikely]] {
      return failed(operation, outcome.error());
    }
    return outcome;
  }

  descriptor descriptor_;
};

/// What a stream's read returns for what the system returned.
inline result<std::size_t> count_or_end(result<std::size_t> got, std::size_t asked) {
  if (got && *got == 0 && asked != 0) {
    return errc::eof;
  }
  return got;
}

}  // namespace weft::detail
