#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "weft/http/cookie_jar.hpp"
#include "weft/http/message.hpp"
#include "weft/http/websocket.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class connection_pool;

}  // namespace detail

namespace http {

/// The values of Go's environment variables of these names. A loopback host is always dialled directly.
struct proxy_config {
  std::string http_proxy = {};   ///< The URL, or "host:port", of the proxy for http URLs. Empty for none.
  std::string https_proxy = {};  ///< The same for https URLs.
  std::string no_proxy = {};     ///< The domains, IP addresses and CIDR ranges to dial directly, with commas.
};

/// Zero turns a timeout off. To limit a whole request, give its context a deadline.
struct client_options {
  /// For the lookup, the connection and a TLS handshake together.
  interval connect_timeout = std::chrono::seconds(30);
  /// How long a server may take over each 256 KiB of a request, then to send the header of its response, and then
  /// over each read of the body.
  interval response_timeout = std::chrono::minutes(2);
  /// How long a connection is kept unused.
  interval idle_timeout = std::chrono::seconds(90);

  /// With zero, no connection is reused.
  std::size_t max_idle_per_host = 256;
  /// Zero turns it off.
  std::size_t max_header_size = std::size_t{256} << 10U;
  /// With zero, a redirect is returned like any other response.
  int max_redirects = 10;

  tls::config tls = {};
  /// Makes the connection to "host:port", in place of TCP: to a Unix socket, say. TLS goes on top of it.
  std::function<result<net::conn>(const context& ctx, std::string_view address)> dial = {};

  /// Stores the cookies of responses, and adds them to later requests. Without one, cookies are ordinary fields.
  std::optional<cookie_jar> jar = {};
  /// Requests gzip and decodes the response, unless the request is HEAD or has an `Accept-Encoding` or a `Range`.
  bool accept_gzip = true;
  /// A read of a decoded body past this size fails with `errc::too_long`. Zero turns the limit off.
  std::uint64_t max_decoded_size = std::uint64_t{1} << 30U;
  /// By default it is read from the environment when the client is constructed, unless `dial` is set.
  std::optional<proxy_config> proxy = {};
  /// Uses HTTP/2 with prior knowledge for http URLs.
  bool unencrypted_http2 = false;
};

/// A pool of connections, as a handle. Any number of goroutines may use it at once.
class client {
 public:
  client() : client(client_options()) {}
  explicit client(client_options options);

  /// Returns once the header of the response has come, whatever its status. The context covers its body too.
  ///
  /// A body that is a string is sent with its length, and is not used up. Any other is streamed while the response is
  /// awaited: chunked, unless the request has a `Content-Length`. What it borrows must outlive the response.
  ///
  /// If a pooled connection turns out to be dead, the request is repeated on another only where that is safe.
  result<response> send(const context& ctx, const request& wanted) const;

  result<response> get(const context& ctx, std::string url) const { return send(ctx, {.url = std::move(url)}); }

  /// Connects to a `ws` or `wss` URL; `http` and `https` are equivalent. The context covers only the handshake, and a
  /// server that rejects it is `std::errc::protocol_error`.
  result<websocket> dial_websocket(const context& ctx, std::string_view url,
                                   const websocket_options& options = {}) const;

  void close_idle_connections() const;

 private:
  std::shared_ptr<detail::connection_pool> pool_;
};

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
