#pragma once

#include <functional>
#include <string_view>

#include "weft/http/client.hpp"
#include "weft/http/handler.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

struct reverse_proxy_options {
  /// For the connections to the backend. The proxy never follows a redirect, decodes a body or keeps a cookie.
  client_options client = {};
  /// Extends the request's `X-Forwarded-*` fields instead of replacing them. Only for a server behind a trusted proxy.
  bool trust_forwarded_fields = false;
  /// Called last before `outgoing` is sent. It may change the URL, or erase `Host` to send the backend's own name.
  std::function<void(const request& in, request& outgoing)> rewrite = {};
  /// Called before the backend's response is forwarded.
  std::function<void(response& reply)> modify_response = {};
  /// Receives a line for each failure of the backend. By default that goes to standard error.
  std::function<void(std::string_view line)> log = {};
};

/// Forwards each request to `url`, with the request's path and query appended to those of `url`. Bodies are streamed in
/// both directions, and upgraded connections such as WebSockets are tunnelled. An unreachable backend is 502, and a
/// timeout 504. An invalid `url` is a panic.
[[nodiscard]] handler reverse_proxy(std::string_view url, reverse_proxy_options options = {});

}  // namespace weft::http

#pragma GCC visibility pop
