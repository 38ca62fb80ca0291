// Establishes a client's connections: TCP, a proxy's tunnel, and TLS.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "http/proxy.hpp"
#include "tls/endpoint.hpp"
#include "weft/sync/mutex.hpp"

namespace weft::detail {

enum class connection_use : std::uint8_t {
  http1,
  upgrade,  ///< HTTP/1.1, end to end even through a proxy.
  http2,    ///< Over TLS, only if the server agrees.
};

struct dialed_connection {
  net::conn transport;
  bool is_http2 = false;
  const http_url* forward_proxy = nullptr;  ///< Not null if the peer is a proxy that takes absolute URLs.
};

class dialer : immovable {
 public:
  explicit dialer(const http::client_options& options);

  result<dialed_connection> dial(const context& ctx, const http_url& url, connection_use use);

 private:
  result<dialed_connection> establish(const context& ctx, const http_url& url, connection_use use);
  [[nodiscard]] result<net::conn> connect(const context& ctx, const std::string& address) const;
  result<net::conn> secure(const context& ctx, net::conn transport, const http_url& url, bool offers_http2);
  [[nodiscard]] result<net::conn> open_tunnel(const context& ctx, net::conn transport, const http_url& proxy,
                                              const std::string& address) const;

  const http::client_options& options_;
  const proxy_selector proxies_;
  mutex endpoint_lock_;
  std::array<std::optional<tls_endpoint>, 2> endpoints_;  ///< Without and with HTTP/2. Loaded on first use.
};

}  // namespace weft::detail
