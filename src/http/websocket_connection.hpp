// A WebSocket connection after its handshake.
//
// Lock order: `read_lock_`, `write_lock_`, `state_lock_`. A reader does not wait for a writer in order to answer a
// ping, since two peers that both write would deadlock. It stores the pong, and whoever releases `write_lock_` sends
// it.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "http/websocket_frame.hpp"
#include "weft/context/semaphore.hpp"
#include "weft/http/websocket.hpp"
#include "weft/net/conn.hpp"
#include "weft/sync/mutex.hpp"

namespace weft::detail {

enum class websocket_role : bool { server, client };

class websocket_connection : immovable {
 public:
  websocket_connection(net::conn transport, websocket_role role, std::string protocol,
                       const http::websocket_options& options);
  ~websocket_connection();

  result<http::websocket_message> read(const context& ctx);
  result<void> write(const context& ctx, websocket_opcode opcode, std::string_view payload);
  result<void> ping(const context& ctx);
  result<void> close(int code, std::string_view reason);

  [[nodiscard]] const std::string& get_protocol() const noexcept { return protocol_; }
  [[nodiscard]] std::optional<http::websocket_close_status> get_close_status();

 private:
  // These need `read_lock_`.
  [[nodiscard]] std::string_view get_buffered() const noexcept { return {input_.data() + begin_, end_ - begin_}; }
  result<http::websocket_message> read_message(const context& ctx);
  result<std::size_t> receive(const context& ctx, io::bytes buffer);
  result<void> fill_buffer(const context& ctx);
  result<void> read_frame_header(const context& ctx);
  result<void> read_data_payload(const context& ctx);
  result<void> read_control_payload(const context& ctx);
  error handle_close_frame(std::string_view payload);
  /// Sends a close frame with `code`, closes the connection, and returns `cause`.
  error fail_connection(int code, const error& cause);
  /// Makes every read fail with `cause`, and returns it.
  error end_input(error cause);

  // These need `write_lock_`.
  result<void> send_frame(const context& ctx, websocket_opcode opcode, std::string_view payload);
  masking_key generate_masking_key();

  result<void> send_close_frame(const context& ctx, int code, std::string_view reason);
  void send_pending_pong();

  const net::conn transport_;
  const websocket_role role_;
  const std::string protocol_;
  const std::size_t max_message_size_;
  const interval write_timeout_;
  const interval close_timeout_;

  semaphore read_lock_{1};
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::optional<websocket_frame_header> frame_;     ///< The frame whose payload is being read.
  std::uint64_t payload_offset_ = 0;                ///< How much of that payload has been read.
  std::optional<http::websocket_message> message_;  ///< The fragments so far.
  error read_failure_;
  std::array<char, 4096> input_;

  semaphore write_lock_{1};
  error write_failure_;
  std::string random_bytes_;  ///< For a client's masking keys, since each call of the generator is slow.

  mutex state_lock_;
  std::string pending_pong_;
  std::atomic<bool> has_pending_pong_{false};  ///< Written under `state_lock_`.
  chan<void> pong_event_ = nullptr;            ///< Closed at the next pong or the end of the input. Nil with no ping.
  bool input_has_ended_ = false;
  std::optional<http::websocket_close_status> close_status_;
};

}  // namespace weft::detail
