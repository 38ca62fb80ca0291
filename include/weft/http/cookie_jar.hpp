#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/base/result.hpp"
#include "weft/http/headers.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class cookie_store;

}  // namespace detail

namespace http {

/// A client's cookies in memory, by the rules of RFC 6265 and the Public Suffix List. It is a handle, and any number of
/// goroutines and clients may use it at once.
class cookie_jar {
 public:
  cookie_jar();

  /// Stores the `Set-Cookie` fields of a response from `url`, apart from invalid ones. It fails if `url` is invalid.
  result<void> store_cookies(std::string_view url, const headers& header) const;
  /// The value of the `Cookie` field for a request to `url`. It is empty if no cookie matches or `url` is invalid.
  [[nodiscard]] std::string get_cookie_field(std::string_view url) const;

 private:
  std::shared_ptr<detail::cookie_store> store_;
};

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
