// An HTTP/2 connection on nghttp2, as far as it is the same in a server and a client.
//
// nghttp2 never sees the transport and never waits. `lock_` guards it, the streams and `output_`, and no I/O happens
// under that lock. Three kinds of goroutine take it:
//
// - The reader, `run`, passes input to nghttp2, whose callbacks fill the streams' buffers and wake their users.
// - The user of a stream reads that buffer, which returns flow-control credit to the peer. Its writes lend their data
//   to nghttp2, and wait until the peer's window and the space in `output_` have allowed all of it to be framed.
// - The writer exists only while there is output. It sends `output_`, which collects the frames of all streams.
//
// Every change of state ends with `pump`, which moves frames from nghttp2 to `output_`. Callbacks find a stream by its
// id in `streams_`, so nghttp2 holds no pointer to one, and a user may release it at any time.
#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/async/task.hpp"
#include "weft/http/headers.hpp"
#include "weft/net/conn.hpp"
#include "weft/sync/mutex.hpp"

namespace weft::detail {

/// A request's or a response's head, as it was received.
struct http2_head {
  std::string method;
  std::string path;
  std::string authority;
  int status = 0;
  http::headers fields;
  bool is_too_large = false;  ///< Fields past the limit were dropped.
};

/// The session's lock guards it. Once `has_head` is set, `head` belongs to the stream's user.
struct http2_stream {
  std::int32_t id = 0;
  error failure;                             ///< Applies to each direction that is not complete.
  bool is_refused = false;                   ///< The peer has not processed the request.
  bool is_closed = false;                    ///< In nghttp2.
  std::optional<cancel_context> on_failure;  ///< Is cancelled with `failure`.

  bool has_head = false;
  bool has_body = false;
  http2_head head;
  http::headers trailer;
  std::size_t field_bytes = 0;  ///< Of all heads so far, or of the trailer.
  std::string input;
  std::size_t input_offset = 0;
  bool is_input_complete = false;
  bool is_input_interrupted = false;
  std::optional<chan<void>> input_signal;  ///< Created by the first wait.

  bool is_head_submitted = false;
  std::array<std::string_view, 2> unsent;
  bool has_last_data = false;  ///< Nothing follows `unsent` except `output_trailer`.
  http::headers output_trailer;
  bool is_output_complete = false;
  time_point last_send_time;      ///< When `unsent` last became empty, or `progress_size` reached its quantum.
  std::size_t progress_size = 0;  ///< Bytes framed since then.
  std::optional<chan<void>> output_signal;
};

/// Appends a field in HTTP/2's form: the name in lower case, and the value trimmed and free of control characters. A
/// field that is specific to an HTTP/1 connection is dropped.
void add_http2_field(http::headers& fields, std::string_view name, std::string_view value);

class http2_session : public std::enable_shared_from_this<http2_session>, immovable {
 public:
  enum class role : bool { client, server };

  struct settings {
    role side;
    std::size_t max_header_size;
    std::uint32_t max_concurrent_streams;  ///< That the peer may open. Zero is no limit.
    std::int32_t stream_window;
    std::int32_t connection_window;
    std::size_t max_buffered_size;  ///< With more unread input in all streams, the connection's window stops growing.
    interval header_timeout;        ///< Of a request's head. For the first, from the start of the session.
    interval write_timeout;
    interval idle_timeout;
  };

  /// What one write sends. The views must stay valid until it returns.
  struct message_part {
    const http::headers* head = nullptr;  ///< Of a response, with `:status` first.
    std::array<std::string_view, 2> data = {};
    const http::headers* trailer = nullptr;  ///< Not null in the last part.
  };

  virtual ~http2_session();

  /// Reads `input` and then the transport, until the connection ends. Cancelling `draining` acts as `go_away`.
  task<> run(context draining, std::string input);
  /// Tells the peer to open no more streams. The connection ends after the open ones.
  void go_away();
  /// Fails all streams, and closes the transport.
  void close(const error& cause);

  /// At the end of the body it fails with `errc::eof`, after moving the stream's trailer to `trailer`.
  result<std::size_t> read(const context& ctx, http2_stream& stream, io::bytes buffer, time_point deadline,
                           http::headers& trailer);
  /// Makes a read that waits, and all later ones, fail with `errc::closed`.
  void interrupt_input(http2_stream& stream);
  /// A failure resets the stream. It is a timeout if 16 KiB cannot be framed within `write_timeout`.
  result<void> write(const context& ctx, http2_stream& stream, const message_part& part);
  /// Fails the stream with `cause`, and sends a reset.
  void abort(http2_stream& stream, const error& cause);
  /// Ends the use of a stream, and resets it if it is open.
  void release(http2_stream& stream);

 protected:
  using guard = std::unique_lock<mutex>;

  http2_session(net::conn transport, const settings& values);

  // All of these require the lock.
  void pump();
  /// Sends GOAWAY, and ends the connection without waiting for streams.
  void terminate();
  /// An interim response, or the final one, whose `has_data` says whether DATA or a trailer follows.
  void submit_response(http2_stream& stream, const http::headers& head, bool is_final, bool has_data);
  /// Sets the stream's id, and adds it to the session.
  result<void> submit_request(const std::shared_ptr<http2_stream>& stream, const http::headers& head, bool has_data);
  /// Makes `data` the next of the stream's body. With a trailer, which may be empty, it is the last.
  static void set_unsent(http2_stream& stream, std::array<std::string_view, 2> data, const http::headers* trailer);
  /// Unlocks until the signal comes, `ctx` is cancelled or the deadline passes. The caller then checks its condition.
  [[nodiscard]] static error wait(guard& lock, std::optional<chan<void>>& signal, const context& ctx,
                                  time_point deadline);
  [[nodiscard]] bool can_open_stream(std::size_t reserved_count) const;
  [[nodiscard]] bool has_streams() const noexcept { return !streams_.empty(); }

  const net::conn transport_;
  const settings settings_;
  mutex lock_;
  std::uint64_t read_count_ = 0;  ///< Of successful reads of the transport.

 private:
  struct callbacks;

  /// A server has received the head of a request. Under the lock.
  virtual void on_request(const std::shared_ptr<http2_stream>& /*stream*/) {}
  /// Under the lock.
  virtual void on_stream_released() {}

  /// False when the connection has ended.
  [[nodiscard]] bool read_input(context& draining);
  void receive(std::string_view input);
  [[nodiscard]] bool handle_timeout();
  void write_output();

  // All of these require the lock.
  [[nodiscard]] time_point get_read_deadline() const;
  void schedule_close();
  void reset(http2_stream& stream, std::uint32_t code, const error& cause);
  void fail_streams(const error& cause);
  void remove_stream(http2_stream& stream);
  void return_connection_credit();

  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> engine_;
  std::unordered_map<std::int32_t, std::shared_ptr<http2_stream>> streams_;
  std::string output_;
  std::size_t buffered_size_ = 0;    ///< Unread input, in all streams.
  std::size_t withheld_credit_ = 0;  ///< Received bytes that have not been returned to the connection's window.
  bool is_writer_running_ = false;
  bool is_finished_ = false;  ///< nghttp2 has nothing more to read or write, or the transport is closed.
  bool has_sent_go_away_ = false;
  error protocol_failure_;  ///< From a GOAWAY with an error code, in either direction.
  time_point idle_since_;
  time_point header_deadline_;
  time_point close_deadline_ = never;
};

/// `pump` frames no more while this much output is unsent.
inline constexpr std::size_t max_http2_output_size = std::size_t{128} << 10U;

/// The result refers to `fields`.
[[nodiscard]] std::vector<nghttp2_nv> to_name_values(const http::headers& fields);

[[nodiscard]] inline std::string_view as_text(const std::uint8_t* data, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(data), size};
}

/// Only the first failure of a stream counts.
void fail_stream(http2_stream& stream, const error& cause);
void notify(const std::optional<chan<void>>& signal);

/// What nghttp2 calls, always under the session's lock. http2_callbacks.cpp defines it.
struct http2_session::callbacks {
  [[nodiscard]] static const nghttp2_session_callbacks* get_table();
  /// For the body of any stream.
  [[nodiscard]] static nghttp2_data_provider get_data_provider() noexcept;

  [[nodiscard]] http2_stream* find_stream(std::int32_t id) const;
  [[nodiscard]] bool is_server() const noexcept { return session.settings_.side == role::server; }

  int on_begin_headers(const nghttp2_frame* frame) const;
  int on_header(std::int32_t id, std::string_view name, std::string_view value) const;
  int on_data(std::int32_t id, std::string_view data) const;
  int on_frame_received(const nghttp2_frame* frame) const;
  int on_frame_sent(const nghttp2_frame* frame) const;
  int on_frame_not_sent(const nghttp2_frame* frame, int cause) const;
  int on_stream_close(std::int32_t id, std::uint32_t code) const;
  /// The result is the size of the next DATA frame, which `append_data` then writes.
  int measure_data(std::int32_t id, std::size_t max_size, std::uint32_t* flags) const;
  int append_data(std::int32_t id, std::string_view frame_header, std::size_t size) const;

  void complete_head(http2_stream& stream, bool has_body) const;
  void record_go_away(const nghttp2_goaway& frame, std::string_view direction) const;

  /// Calls a member for the session `self`. No exception passes through the library.
  template <auto Member, class... Arguments>
  static int call(void* self, Arguments... arguments) noexcept {
    try {
      return (callbacks{*static_cast<http2_session*>(self)}.*Member)(arguments...);
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  http2_session& session;
};

}  // namespace weft::detail
