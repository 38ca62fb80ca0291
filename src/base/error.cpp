#include "weft/base/error.hpp"

#include <ostream>
#include <utility>

#include "weft/base/panic.hpp"

namespace weft {
namespace {

class category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "weft"; }

  [[nodiscard]] std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::failed:
        return "failed";
      case errc::eof:
        return "EOF";
      case errc::closed:
        return "use of closed handle";
      case errc::too_long:
        return "input too long";
      case errc::canceled:
        return "context canceled";
      case errc::deadline_exceeded:
        return "context deadline exceeded";
      case errc::no_such_host:
        return "no such host";
      case errc::unexpected_eof:
        return "unexpected EOF";
    }
    return "unknown error";
  }

  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    switch (static_cast<errc>(code)) {
      case errc::canceled:
        return std::errc::operation_canceled;
      case errc::deadline_exceeded:
        return std::errc::timed_out;
      default:
        return {code, *this};
    }
  }
};

/// Never destroyed: errors are made and compared in static destructors too.
union immortal_category {
  constexpr immortal_category() : value() {}
  ~immortal_category() {}  // NOLINT(modernize-use-equals-default): the default would be deleted.
  category value;
};
constinit const immortal_category errors;

std::error_code code_of(const std::exception_ptr& exception) {
  std::error_code code;
  try {
    std::rethrow_exception(exception);
  } catch (const failure& thrown) {
    code = thrown.error().code();
  } catch (const error& thrown) {
    code = thrown.code();
  } catch (const std::system_error& thrown) {
    code = thrown.code();
  } catch (...) {
    return errc::failed;
  }
  return code ? code : errc::failed;
}

}  // namespace

std::error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), errors.value}; }

struct error::description {
  std::string message;
  std::exception_ptr exception;
};

error::error(std::error_code code, std::string message)
    : code_(code), description_(std::make_shared<description>(description{std::move(message), nullptr})) {}

error::error(std::errc code, std::string message) : error(std::make_error_code(code), std::move(message)) {}

error::error(std::string message) : error(errc::failed, std::move(message)) {}

error::error(const std::exception_ptr& exception) {
  if (exception) {
    code_ = code_of(exception);
    description_ = std::make_shared<description>(description{detail::describe(exception), exception});
  }
}

std::string error::message() const {
  if (description_) {
    return description_->message;
  }
  return code_ ? code_.message() : std::string();
}

std::exception_ptr error::exception() const noexcept { return description_ ? description_->exception : nullptr; }

error error::with_transferred(std::size_t bytes) const noexcept {
  error counted = *this;
  counted.transferred_ = bytes;
  return counted;
}

std::ostream& operator<<(std::ostream& stream, const error& printed) { return stream << printed.message(); }

failure::failure(weft::error cause) : std::runtime_error(cause.message()), error_(std::move(cause)) {}

}  // namespace weft
