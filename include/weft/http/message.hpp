#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/http/headers.hpp"
#include "weft/io/reader.hpp"
#include "weft/tls/tls.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

/// What a client sends, and what a handler is given.
struct request {
  std::string method = "GET";
  /// For a client, the whole URL. In a handler, the path and the query as they were sent: "/items/a%20b?x=1".
  std::string url = {};
  headers header = {};
  /// For a client: nothing, a string, or any reader. In a handler it is never nil, and can be read until that returns.
  io::reader body = {};
  /// A client sends it after the body. In a handler it is valid once `body` has returned `errc::eof`.
  headers trailer = {};

  // The server and the router fill these in. A client ignores them.
  std::string_view protocol = {};  ///< "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0".
  std::string remote_address = {};
  std::shared_ptr<const tls::session> tls = {};  ///< Null over a plain connection.
  std::string pattern = {};                      ///< The route that matched.
  std::vector<field> params = {};                ///< Its wildcards, decoded.

  /// The path of `url`, decoded.
  [[nodiscard]] std::string path() const;
  /// What the route's wildcard of this name matched, or an empty string.
  [[nodiscard]] const std::string& param(std::string_view name) const noexcept;
  /// The first value of this name in the query, decoded, or an empty string.
  [[nodiscard]] std::string query(std::string_view name) const;
  /// The whole query, decoded and in order.
  [[nodiscard]] std::vector<field> query() const;
  /// The value of the first cookie with this name, without surrounding quotes.
  [[nodiscard]] std::optional<std::string> cookie(std::string_view name) const;
};

struct response {
  int status = 0;
  headers header = {};
  /// Never nil. Once it is read to its end the connection is reused; dropping it sooner closes that.
  io::reader body = {};
  /// Where it came from, after any redirects.
  std::string url = {};
  /// After a 101 response with an `Upgrade` field: the connection, which `body` also reads. Otherwise nil.
  net::conn upgraded = {};
  /// Never null in a client's response. It is valid once `body` has returned `errc::eof`.
  std::shared_ptr<const headers> trailer = {};
  std::string_view protocol = {};  ///< "HTTP/1.0", "HTTP/1.1" or "HTTP/2.0".
};

/// Such as "Not Found". Empty for a code that has no name.
[[nodiscard]] std::string_view status_text(int status) noexcept;

}  // namespace weft::http

#pragma GCC visibility pop
