// URL parsing. The grammar is that of Go's net/url, so both connect to the same host and port for a given URL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/http/headers.hpp"

namespace weft::detail {

/// An http or https URL, in the forms that a request needs.
struct http_url {
  bool secure = false;
  std::string host;         ///< In ASCII and lower case, with the port unless that is the scheme's default.
  std::string target;       ///< The path and the query.
  std::string credentials;  ///< "user:password", decoded; or empty.

  [[nodiscard]] bool same_origin(const http_url& other) const noexcept {
    return secure == other.secure && host == other.host;
  }
  /// `host` without the port.
  [[nodiscard]] std::string_view get_hostname() const noexcept;
  /// The value of the `Host` field: `host` without an IPv6 zone.
  [[nodiscard]] std::string get_host_field() const;
  /// To dial.
  [[nodiscard]] std::string address() const;
  /// Without the credentials.
  [[nodiscard]] std::string text() const { return (secure ? "https://" : "http://") + host + target; }
};

/// Takes it as people write it: white space around it is dropped, and what ought to have been escaped is. With a base
/// it may be relative.
result<http_url> parse_http_url(std::string_view text, const http_url* base = nullptr);

/// Whether every percent sign starts an escape.
[[nodiscard]] bool has_valid_escapes(std::string_view text) noexcept;

enum class plus_sign : bool { is_itself, is_space };

/// As in browsers, a percent sign that starts no escape is kept, and the valid escapes around it are decoded.
[[nodiscard]] std::string unescaped(std::string_view text, plus_sign plus = plus_sign::is_itself);

/// Decodes a query, or an `application/x-www-form-urlencoded` body.
[[nodiscard]] std::vector<http::field> parse_query(std::string_view query);

enum class empty_segments : bool { stay, go };

/// Applies the "." and ".." of a path that starts with a slash. If it names a folder, it still ends in one.
[[nodiscard]] std::string without_dot_segments(std::string_view path, empty_segments empties);

struct path_and_query {
  std::string_view path;
  std::string_view query;  ///< Without its question mark.
};

/// Of a whole URL, or of a request's target.
[[nodiscard]] path_and_query split_target(std::string_view url) noexcept;

}  // namespace weft::detail
