#include "weft/http/reverse_proxy.hpp"

#include <cstdio>

#include "http/field_list.hpp"
#include "http/upgrade.hpp"
#include "http/url.hpp"
#include "tls/base64.hpp"
#include "weft/io/transfer.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft {
namespace detail {
namespace {

/// Appends the fields of `source` to `destination`, apart from those that describe one connection.
void copy_end_to_end_fields(const http::headers& source, http::headers& destination) {
  constexpr std::array hop_by_hop_names{"Connection", "Keep-Alive",        "Proxy-Authenticate", "Proxy-Authorization",
                                        "TE",         "Transfer-Encoding", "Proxy-Connection",   "Upgrade"};
  const std::vector<std::string_view> listed_names = split_field_list(source, "Connection");
  for (const auto& [name, value] : source) {
    const auto is_same_name = [&name](std::string_view other) { return same_word(name, other); };
    if (std::ranges::none_of(hop_by_hop_names, is_same_name) && std::ranges::none_of(listed_names, is_same_name)) {
      destination.add(name, value);
    }
  }
}

/// The protocol that `header` upgrades to, or an empty string. A tunnel to h2c would bypass the proxy's routes.
std::string_view get_upgrade_protocol(const http::headers& header) noexcept {
  const bool is_upgrade = field_contains_token(header, "Connection", "upgrade");
  return is_upgrade && !field_contains_token(header, "Upgrade", "h2c") ? header.get("Upgrade") : std::string_view();
}

void set_upgrade_protocol(http::headers& header, std::string_view protocol) {
  header.set("Connection", "Upgrade");
  header.set("Upgrade", protocol);
}

void set_forwarded_fields(const http::request& in, http::headers& header, bool is_trusted) {
  if (!is_trusted) {
    for (const char* name : {"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}) {
      header.erase(name);
    }
  }
  std::string addresses;
  for (const std::string_view address : split_field_list(header, "X-Forwarded-For")) {
    addresses.append(address).append(", ");
  }
  std::string_view address = std::string_view(in.remote_address).substr(0, in.remote_address.rfind(':'));
  address = address.starts_with('[') ? address.substr(1, address.size() - 2) : address;
  header.set("X-Forwarded-For", addresses.append(address.empty() ? "unknown" : address));
  if (!header.contains("X-Forwarded-Host")) {
    header.add("X-Forwarded-Host", in.header.get("Host"));
  }
  if (!header.contains("X-Forwarded-Proto")) {
    header.add("X-Forwarded-Proto", in.tls ? "https" : "http");
  }
}

/// Copies in both directions until both have ended, either fails, or `ctx` is cancelled.
void run_tunnel(const context& ctx, const net::conn& frontend, const net::conn& backend) {
  const cancel_context tunnel = ctx.with_cancel();
  const auto forward = [&](const net::conn& destination, const net::conn& source) {
    if (!io::copy(tunnel, destination, source) || !destination.close_write()) {
      tunnel.cancel();
    }
  };
  wait_group upstream;
  upstream.go([&] { forward(backend, frontend); });
  forward(frontend, backend);
}

/// Flushes after each write, for responses that may be endless streams.
struct flushing_writer {
  result<void> write(const context& ctx, std::string_view data) const {
    const result<std::size_t> written = out.write(ctx, data);
    return written ? out.flush(ctx) : written.error();
  }

  http::response_writer& out;
};

http::client make_backend_client(http::client_options options) {
  options.max_redirects = 0;
  options.accept_gzip = false;
  options.jar.reset();
  return http::client(std::move(options));
}

class proxy_handler {
 public:
  proxy_handler(http_url backend, http::reverse_proxy_options options)
      : backend_(std::move(backend)), options_(std::move(options)), client_(make_backend_client(options_.client)) {}

  void serve(const context& ctx, http::request& in, http::response_writer& out) const {
    std::optional<std::string> url = make_backend_url(in);
    if (!url) {
      return http::send_error(out, 400, "the path must start with a slash, and have no \"..\" segment");
    }
    result<http::response> reply = client_.send(ctx, make_backend_request(in, std::move(*url)));
    if (!reply) {
      return report_failure(ctx, out, reply.error());
    }
    if (options_.modify_response) {
      options_.modify_response(*reply);
    }
    if (reply->status == 101) {
      return forward_upgrade(ctx, in, *reply, out);
    }
    out.status = reply->status;
    copy_end_to_end_fields(reply->header, out.header);
    // An exception aborts the response, so the client cannot take a truncated body for a complete one.
    const bool has_body = in.method != "HEAD" && reply->status != 204 && reply->status != 304;
    if (reply->header.contains("Content-Length") || !has_body) {
      io::copy(ctx, out, reply->body).value();
    } else {
      out.flush(ctx).value();
      io::copy(ctx, flushing_writer{out}, reply->body).value();
    }
    if (reply->trailer != nullptr) {  // `modify_response` may have replaced the response.
      out.trailer = *reply->trailer;
    }
  }

 private:
  /// Nothing if the backend could resolve the request's path to one outside the base path.
  [[nodiscard]] std::optional<std::string> make_backend_url(const http::request& in) const {
    const auto [path, query] = split_target(in.url);
    auto [base_path, base_query] = split_target(backend_.target);
    base_path.remove_suffix(base_path.ends_with('/') ? 1 : 0);
    if (!path.starts_with('/') || (unescaped(path) + '/').contains("/../") || path.contains('#')) {
      return std::nullopt;
    }
    std::string url = (backend_.secure ? "https://" : "http://") + backend_.host;
    url.append(base_path).append(path);
    if (!base_query.empty() || !query.empty()) {
      url.append("?").append(base_query).append(base_query.empty() || query.empty() ? "" : "&").append(query);
    }
    return url;
  }

  [[nodiscard]] http::request make_backend_request(const http::request& in, std::string url) const {
    http::request outgoing{.method = in.method, .url = std::move(url), .body = in.body};
    copy_end_to_end_fields(in.header, outgoing.header);
    outgoing.header.erase("Expect");
    set_forwarded_fields(in, outgoing.header, options_.trust_forwarded_fields);
    if (const std::string_view protocol = get_upgrade_protocol(in.header); !protocol.empty()) {
      set_upgrade_protocol(outgoing.header, protocol);
    }
    if (!backend_.credentials.empty()) {
      outgoing.header.set("Authorization", "Basic " + to_base64(backend_.credentials));
    }
    if (options_.rewrite) {
      options_.rewrite(in, outgoing);
    }
    return outgoing;
  }

  void forward_upgrade(const context& ctx, const http::request& in, const http::response& reply,
                       http::response_writer& out) const {
    const std::string_view protocol = get_upgrade_protocol(reply.header);
    if (!reply.upgraded || protocol.empty() || !lists_word(get_upgrade_protocol(in.header), protocol)) {
      return report_failure(ctx, out, error("the backend switched to a protocol that the client did not request"));
    }
    http::headers header = out.header;
    copy_end_to_end_fields(reply.header, header);
    set_upgrade_protocol(header, protocol);
    if (const result<net::conn> frontend = switch_protocols(out, header, options_.client.response_timeout)) {
      run_tunnel(ctx, *frontend, reply.upgraded);
    }
  }

  /// The response omits the cause, which names internal addresses.
  void report_failure(const context& ctx, http::response_writer& out, const error& failure) const {
    if (ctx.error() != errc::canceled) {
      const std::string line = "http: reverse proxy: " + failure.message();
      options_.log ? options_.log(line) : static_cast<void>(std::fprintf(stderr, "%s\n", line.c_str()));
    }
    http::send_error(out, failure == std::errc::timed_out ? 504 : 502);
  }

  const http_url backend_;
  const http::reverse_proxy_options options_;
  const http::client client_;
};

}  // namespace
}  // namespace detail

http::handler http::reverse_proxy(std::string_view url, reverse_proxy_options options) {
  result<detail::http_url> backend = detail::parse_http_url(url);
  if (!backend) {
    panic("http: reverse_proxy: " + backend.error().message());
  }
  const auto proxy = std::make_shared<const detail::proxy_handler>(std::move(*backend), std::move(options));
  return [proxy](const context& ctx, request& in, response_writer& out) { proxy->serve(ctx, in, out); };
}

}  // namespace weft
