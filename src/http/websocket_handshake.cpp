// The opening handshake of both roles: RFC 6455, section 4.
#include "http/field_list.hpp"
#include "http/upgrade.hpp"
#include "http/url.hpp"
#include "http/websocket_connection.hpp"
#include "tls/base64.hpp"
#include "tls/crypto.hpp"
#include "weft/http/client.hpp"

#include <format>

namespace weft {
namespace detail {
namespace {

std::string compute_accept_key(const std::string& key) {
  return to_base64(compute_sha1(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

bool has_websocket_upgrade(const http::headers& header) noexcept {
  return field_contains_token(header, "Connection", "upgrade") && field_contains_token(header, "Upgrade", "websocket");
}

/// Whether `key` is 16 bytes in Base64.
bool is_valid_websocket_key(std::string_view key) noexcept {
  static constexpr character_set base64_characters("+/");
  return key.size() == 24 && key.ends_with("==") && base64_characters.covers(key.substr(0, 22));
}

/// Only browsers need the check, and they always send `Origin`.
bool is_origin_allowed(const http::request& in, const std::vector<std::string>& allowed_origins) {
  if (!in.header.contains("Origin") || std::ranges::contains(allowed_origins, "*")) {
    return true;
  }
  const result<http_url> origin = parse_http_url(in.header.get("Origin"));
  const auto matches = [&](const std::string& text) {
    const result<http_url> other = parse_http_url(text);
    return other && origin ? other->same_origin(*origin) : same_word(text, in.header.get("Origin"));
  };
  // A plain connection may come from a proxy that has terminated TLS, so it matches either scheme.
  return matches("https://" + in.header.get("Host")) || (!in.tls && matches("http://" + in.header.get("Host"))) ||
         std::ranges::any_of(allowed_origins, matches);
}

error reject_handshake(http::response_writer& out, int status, const std::string& reason) {
  const error failure(status == 403 ? std::errc::permission_denied : std::errc::bad_message, "websocket: " + reason);
  http::send_error(out, status, failure.message());
  return failure;
}

result<void> validate_handshake(const http::request& in, http::response_writer& out,
                                const http::websocket_options& options) {
  if (in.method != "GET") {
    out.header.set("Allow", "GET");
    return reject_handshake(out, 405, "the method is " + in.method + ", expected GET");
  }
  if (!has_websocket_upgrade(in.header) || !field_contains_token(in.header, "Sec-WebSocket-Version", "13")) {
    out.header.set("Upgrade", "websocket");
    out.header.set("Sec-WebSocket-Version", "13");
    return reject_handshake(out, 426, "expected Connection: Upgrade, Upgrade: websocket and Sec-WebSocket-Version: 13");
  }
  if (!is_valid_websocket_key(in.header.get("Sec-WebSocket-Key"))) {
    return reject_handshake(out, 400, "Sec-WebSocket-Key is not 16 bytes in Base64");
  }
  if (!is_origin_allowed(in, options.allowed_origins)) {
    return reject_handshake(out, 403, "the origin " + in.header.get("Origin") + " is not in allowed_origins");
  }
  return {};
}

/// Why `response` does not complete the handshake, or an empty string.
std::string find_handshake_error(const http::response& response, const std::string& key,
                                 const std::vector<std::string>& protocols) {
  if (response.status != 101) {
    return std::format("the status is {}, expected 101", response.status);
  }
  if (!response.upgraded || !has_websocket_upgrade(response.header)) {
    return "the response does not upgrade to websocket";
  }
  if (response.header.get("Sec-WebSocket-Accept") != compute_accept_key(key)) {
    return "Sec-WebSocket-Accept does not match the key";
  }
  const std::string& protocol = response.header.get("Sec-WebSocket-Protocol");
  if ((!protocol.empty() && !std::ranges::contains(protocols, protocol)) ||
      !response.header.get("Sec-WebSocket-Extensions").empty()) {
    return "the server selected a subprotocol or an extension that was not offered";
  }
  return {};
}

}  // namespace
}  // namespace detail

namespace http {

result<websocket> accept_websocket(const request& in, response_writer& out, const websocket_options& options) {
  if (const result<void> valid = detail::validate_handshake(in, out, options); !valid) {
    return valid.error();
  }
  headers header = out.header;
  header.set("Upgrade", "websocket");
  header.set("Connection", "Upgrade");
  header.set("Sec-WebSocket-Accept", detail::compute_accept_key(in.header.get("Sec-WebSocket-Key")));
  const auto selected =
      std::ranges::find_first_of(options.protocols, detail::split_field_list(in.header, "Sec-WebSocket-Protocol"));
  std::string protocol = selected != options.protocols.end() ? *selected : "";
  if (!protocol.empty()) {
    header.set("Sec-WebSocket-Protocol", protocol);
  }
  result<net::conn> transport = detail::switch_protocols(out, header, options.write_timeout);
  if (!transport) {
    return transport.error();
  }
  return websocket(std::make_shared<detail::websocket_connection>(std::move(*transport), detail::websocket_role::server,
                                                                  std::move(protocol), options));
}

result<websocket> client::dial_websocket(const context& ctx, std::string_view url,
                                         const websocket_options& options) const {
  request handshake{.url = std::string(detail::without_blanks(url)), .header = options.header};
  if (const std::string scheme = handshake.url.substr(0, handshake.url.find(':'));
      detail::same_word(scheme, "ws") || detail::same_word(scheme, "wss")) {
    handshake.url.replace(0, 2, "http");
  } else if (!detail::same_word(scheme, "http") && !detail::same_word(scheme, "https")) {
    return error(std::errc::invalid_argument, "invalid URL: it must start with ws:// or wss://");
  }
  std::string nonce(16, '\0');
  detail::generate_random_bytes(nonce);
  const std::string key = detail::to_base64(nonce);
  handshake.header.set("Connection", "Upgrade");
  handshake.header.set("Upgrade", "websocket");
  handshake.header.set("Sec-WebSocket-Version", "13");
  handshake.header.set("Sec-WebSocket-Key", key);
  std::string offer;
  for (const std::string& protocol : options.protocols) {
    offer.append(offer.empty() ? "" : ", ").append(protocol);
  }
  if (!offer.empty()) {
    handshake.header.set("Sec-WebSocket-Protocol", offer);
  }
  const result<response> reply = send(ctx, handshake);
  if (!reply) {
    return reply.error();
  }
  if (const std::string reason = detail::find_handshake_error(*reply, key, options.protocols); !reason.empty()) {
    return error(std::errc::protocol_error, "websocket: the handshake failed: " + reason);
  }
  return websocket(std::make_shared<detail::websocket_connection>(
      reply->upgraded, detail::websocket_role::client, reply->header.get("Sec-WebSocket-Protocol"), options));
}

}  // namespace http
}  // namespace weft
