// Serves HTTP/1 requests. An exchange has all the buffers that a request needs. A connection borrows one from the
// server's pool only while it has input, so an idle connection has none, and a busy server reuses a few that stay in
// the CPU's cache.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "http/disconnect_watch.hpp"
#include "http/http1_response.hpp"
#include "http/server_exchange.hpp"

namespace weft::detail {

/// When the server drains, a request that is already in transit has this long to arrive.
inline constexpr duration drain_grace_period = std::chrono::milliseconds(100);

enum class connection_state : std::uint8_t { accepted, idle, closed, hijacked, http2 };

/// All that an idle connection holds.
struct server_connection {
  net::conn transport;
  cancel_context draining;  ///< A child of the server's, so that idle connections do not all queue on one.
  peer_info peer;
  connection_state state = connection_state::accepted;
  std::string http2_input = {};  ///< What had been read when the state became `http2`.
};

class http1_exchange final : public server_exchange, http1_response_owner {
 public:
  explicit http1_exchange(http_server& server);

  /// Serves requests until no input is buffered, and updates the connection's state.
  void serve(server_connection& connection);

 private:
  result<std::size_t> read_body(const context& ctx, io::bytes buffer) override;
  void interrupt_read() override { get_transport().close_read(); }
  [[nodiscard]] error get_body_failure() const override { return wire_.body_failure(); }
  [[nodiscard]] bool decide_keep_alive(bool has_handler_returned) override;
  result<void> release_input() override;

  [[nodiscard]] const net::conn& get_transport() const noexcept { return wire_.transport(); }
  [[nodiscard]] connection_state serve_available();
  [[nodiscard]] bool read_first_input();
  /// The result is `idle` if the connection can carry another request.
  [[nodiscard]] connection_state serve_request(bool is_first);
  result<std::string_view> read_head(bool is_first);
  result<void> parse_head(std::string_view head);
  [[nodiscard]] connection_state respond();
  [[nodiscard]] connection_state refuse(int status, const error& cause);
  void stop_watch();
  [[nodiscard]] bool discard_body();
  void linger();
  void clear_request();

  const http::server_options& options_;
  server_connection* connection_ = nullptr;
  http_wire wire_;
  http1_response response_;
  disconnect_watch watch_;
  cancel_context handler_context_;

  message_terms terms_;
  std::size_t head_size_ = 0;
  std::atomic<bool> has_body_failed_{false};

  bool expects_continue_ = false;
  mutex continue_lock_;  ///< Guards these two, and orders the interim response before the head of the final one.
  bool may_send_continue_ = false;
  bool has_sent_continue_ = false;
};

}  // namespace weft::detail
