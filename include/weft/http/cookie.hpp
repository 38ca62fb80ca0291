#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "weft/http/handler.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

enum class same_site : std::uint8_t { unspecified, lax, strict, none };

/// A cookie for `set_cookie`. An attribute that keeps its default is not sent.
struct cookie {
  std::string name;
  std::string value = {};
  std::string path = {};
  std::string domain = {};
  std::optional<std::chrono::system_clock::time_point> expires = {};
  /// Zero or less deletes the cookie.
  std::optional<std::chrono::seconds> max_age = {};
  bool secure = false;
  bool http_only = false;
  http::same_site same_site = http::same_site::unspecified;
  bool partitioned = false;
};

/// Adds a `Set-Cookie` field. A value with a space or a comma is quoted. It fails with `std::errc::invalid_argument`,
/// and adds nothing, if a member has a character that the syntax does not allow: pass arbitrary text through `escape`.
io::status set_cookie(response_writer& out, const cookie& entry);

}  // namespace weft::http

#pragma GCC visibility pop
