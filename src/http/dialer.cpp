#include "http/dialer.hpp"

#include <format>
#include <mutex>

#include "http/metrics.hpp"
#include "http/prefixed_connection.hpp"
#include "http/wire.hpp"

namespace weft::detail {

dialer::dialer(const http::client_options& options)
    : options_(options),
      proxies_(options.proxy  ? *options.proxy
               : options.dial ? http::proxy_config()
                              : read_proxy_environment()) {}

result<dialed_connection> dialer::dial(const context& ctx, const http_url& url, connection_use use) {
  const context limited = options_.connect_timeout.positive() ? ctx.with_timeout(options_.connect_timeout) : ctx;
  result<dialed_connection> dialed = establish(limited, url, use);
  if (dialed) {
    add_to_counter(http_counter::client_dials);
  } else if (limited.error() && !ctx.error()) {
    return error(std::errc::timed_out, "no connection within connect_timeout");
  }
  return dialed;
}

result<dialed_connection> dialer::establish(const context& ctx, const http_url& url, connection_use use) {
  const result<const http_url*> proxy = proxies_.select_proxy(url);
  if (!proxy) {
    return proxy.error();
  }
  const bool is_forwarded = *proxy != nullptr && !url.secure && use == connection_use::http1;
  result<net::conn> transport = connect(ctx, (*proxy != nullptr ? **proxy : url).address());
  if (*proxy != nullptr) {
    if (transport && (*proxy)->secure) {
      transport = secure(ctx, std::move(*transport), **proxy, false);
    }
    if (transport && !is_forwarded) {
      transport = open_tunnel(ctx, std::move(*transport), **proxy, url.address());
    }
    if (!transport) {
      return error(transport.error().code(), "proxy " + (*proxy)->host + ": " + transport.error().message());
    }
  }
  bool is_http2 = use == connection_use::http2;
  if (transport && url.secure) {
    transport = secure(ctx, std::move(*transport), url, is_http2);
    if (transport && is_http2) {
      is_http2 = tls::handshake(*transport).value_or(tls::session()).protocol == "h2";
    }
  }
  if (!transport) {
    return transport.error();
  }
  return dialed_connection{std::move(*transport), is_http2, is_forwarded ? *proxy : nullptr};
}

result<net::conn> dialer::connect(const context& ctx, const std::string& address) const {
  return options_.dial ? options_.dial(ctx, address) : net::dial(ctx, "tcp", address);
}

result<net::conn> dialer::secure(const context& ctx, net::conn transport, const http_url& url, bool offers_http2) {
  std::unique_lock lock(endpoint_lock_);
  std::optional<tls_endpoint>& endpoint = endpoints_[offers_http2 ? 1 : 0];
  if (!endpoint) {
    tls::config settings = options_.tls;
    settings.protocols = {"h2", "http/1.1"};
    settings.protocols.erase(settings.protocols.begin(), settings.protocols.begin() + (offers_http2 ? 0 : 1));
    result<tls_endpoint> loaded = tls_endpoint::load(settings, tls_role::client);
    if (!loaded) {
      return loaded.error();
    }
    endpoint = std::move(*loaded);
  }
  lock.unlock();
  return endpoint->connect(ctx, std::move(transport), url.address());
}

result<net::conn> dialer::open_tunnel(const context& ctx, net::conn transport, const http_url& proxy,
                                      const std::string& address) const {
  std::string request = "CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\nUser-Agent: weft\r\n";
  append_proxy_authorization(request, proxy);
  const result<std::size_t> sent = transport.write(ctx, request += "\r\n");
  http_wire wire(std::move(transport));
  const result<std::string_view> head = sent ? wire.read_head(ctx, options_.max_header_size) : sent.error();
  if (head.error() == errc::eof) {
    return error(std::errc::connection_aborted, "the connection was closed with no response to CONNECT");
  }
  http::response response;
  if (const result<message_terms> terms = head ? parse_response_head(*head, response, true) : head.error(); !terms) {
    return terms.error();
  }
  if (response.status / 100 != 2) {
    return error(std::errc::connection_refused,
                 std::format("the response to CONNECT is {} {}", response.status, http::status_text(response.status)));
  }
  return prepend_input(wire.buffered(), wire.transport());
}

}  // namespace weft::detail
