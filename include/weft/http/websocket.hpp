// WebSocket, as in RFC 6455. A client connects with `client::dial_websocket`.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/http/handler.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class websocket_connection;

}  // namespace detail

namespace http {

struct websocket_message {
  std::string data;
  /// Text must be valid UTF-8. Otherwise the message is binary.
  bool is_text = false;

  friend bool operator==(const websocket_message&, const websocket_message&) = default;
};

/// The contents of a close frame. `code` is 1005 if the frame had none.
struct websocket_close_status {
  int code = 0;
  std::string reason = {};

  friend bool operator==(const websocket_close_status&, const websocket_close_status&) = default;
};

/// Zero turns a timeout or a limit off.
struct websocket_options {
  /// Of a received message, with all its fragments.
  std::size_t max_message_size = std::size_t{16} << 20U;
  /// How long the peer may take to accept each 256 KiB of a write.
  interval write_timeout = std::chrono::seconds(30);
  /// How long `close` waits for the peer's close frame.
  interval close_timeout = std::chrono::seconds(5);
  /// Subprotocols, in order of preference.
  std::vector<std::string> protocols = {};
  /// For a server: the origins to accept besides its own, such as "https://app.example.com". "*" accepts all.
  std::vector<std::string> allowed_origins = {};
  /// For a client: more fields for the handshake.
  headers header = {};
};

/// A connection, as a handle. Any number of goroutines may use it at once: reads are serialized, and so are writes.
/// Destroying the last copy sends the close code 1001, and closes the connection without waiting for the reply.
class websocket {
 public:
  explicit websocket(std::shared_ptr<detail::websocket_connection> connection) noexcept
      : connection_(std::move(connection)) {}

  /// Waits for a whole message, and answers pings and a close frame meanwhile. A cancelled call loses no input.
  ///
  /// | Error | Cause |
  /// |---|---|
  /// | `errc::eof` | A close frame with the code 1000 or 1001, or with none |
  /// | `std::errc::connection_aborted` | A close frame with another code |
  /// | `errc::unexpected_eof` | The connection ended without a close frame |
  /// | `errc::too_long` | A message over `max_message_size` |
  /// | `std::errc::protocol_error` | A malformed frame, or text that is not UTF-8 |
  result<websocket_message> read(const context& ctx = {}) const;

  /// Sends one message. It fails with `errc::closed` after a close frame was sent, and with
  /// `std::errc::invalid_argument` for text that is not UTF-8. A failure in the middle of a message is permanent.
  result<void> write(const context& ctx, const websocket_message& message) const {
    return message.is_text ? write_text(ctx, message.data) : write_binary(ctx, message.data);
  }
  result<void> write(const websocket_message& message) const { return write({}, message); }
  result<void> write_text(const context& ctx, std::string_view text) const;
  result<void> write_binary(const context& ctx, io::const_bytes data) const;

  /// Sends a ping and waits for a pong, which another goroutine's `read` must receive.
  result<void> ping(const context& ctx) const;

  /// Sends a close frame, discards messages until the peer's arrives, and closes the connection. `code` is 1000 to
  /// 1003, 1007 to 1014 or 3000 to 4999, and `reason` is at most 123 bytes of UTF-8. It succeeds if the peer has closed
  /// too.
  io::status close(int code = 1000, std::string_view reason = {}) const;

  /// The negotiated subprotocol, or an empty string.
  [[nodiscard]] const std::string& get_protocol() const noexcept;
  /// The peer's close frame, once it has been read.
  [[nodiscard]] std::optional<websocket_close_status> get_close_status() const;

 private:
  std::shared_ptr<detail::websocket_connection> connection_;
};

/// Completes the handshake, with the fields in `out.header`. The connection may outlive the handler. After a failure
/// the response has been written: 403 if `Origin` is neither the request's `Host` nor allowed, else 400, 405 or 426.
result<websocket> accept_websocket(const request& in, response_writer& out, const websocket_options& options = {});

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
