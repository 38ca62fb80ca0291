#include "http/http2_client.hpp"

#include "http/read_timer.hpp"
#include "http/response_body.hpp"
#include "http/upload.hpp"

namespace weft::detail {
namespace {

http::headers make_http2_head(const outgoing_request& request, std::optional<std::uint64_t> length) {
  http::headers head;
  head.add(":method", request.method);
  head.add(":authority", without_blanks(get_authority(request)));
  if (request.method != "CONNECT") {
    head.add(":scheme", request.url.secure ? "https" : "http");
    head.add(":path", request.url.target);
  }
  for_each_request_field(request,
                         [&](std::string_view name, std::string_view value) { add_http2_field(head, name, value); });
  if (length && needs_content_length(request, *length)) {
    head.add("content-length", std::to_string(*length));
  }
  return head;
}

}  // namespace

/// One request on a stream.
class http2_client::call final : public response_source, upload_sink {
 public:
  explicit call(std::shared_ptr<http2_client> session) : session_(std::move(session)) {}

  ~call() override {
    upload_.reset();
    if (stream_->id != 0) {
      session_->release(*stream_);
    }
  }

  result<void> send_request(const context& ctx, const outgoing_request& request, std::optional<std::uint64_t> length) {
    const http::headers head = make_http2_head(request, length);
    const std::optional<std::string_view> contents = contents_of(request.body);
    const bool has_data = !contents || !contents->empty() || !request.trailer.empty();
    guard lock(session_->lock_);
    --session_->reserved_count_;
    session_->is_retired_ = session_->is_retired_ || lists_word(request.header.get("Connection"), "close");
    initial_read_count_ = session_->read_count_;
    if (result<void> submitted = session_->submit_request(stream_, head, has_data); !submitted) {
      stream_->is_refused = true;
      return submitted;
    }
    if (contents) {  // nghttp2 frames it as the window allows, with no goroutine to wait for that.
      request_body_ = request.body;
      set_unsent(*stream_, {*contents, {}}, &request.trailer);
    }
    session_->pump();
    lock.unlock();
    if (!contents) {
      request_trailer_ = request.trailer;
      upload_.emplace(ctx, static_cast<upload_sink&>(*this), request.body, length);
    }
    return {};
  }

  /// The response has a body only if all of that has arrived.
  result<http::response> read_response(const context& ctx) {
    guard lock(session_->lock_);
    while (!stream_->has_head) {
      if (stream_->failure) {
        return stream_->failure;
      }
      const error interruption = wait(lock, stream_->input_signal, ctx, get_response_deadline());
      if (interruption && !stream_->has_head && (ctx.error() || get_response_deadline() <= now())) {
        // A connection that was silent until a timeout may be dead, and would fail every later request.
        const bool is_silent = session_->read_count_ == initial_read_count_;
        session_->is_retired_ = session_->is_retired_ || (is_silent && interruption == std::errc::timed_out);
        return ctx.error() ? ctx.error() : make_response_timeout_error();
      }
    }
    http::response response{
        .status = stream_->head.status, .header = std::move(stream_->head.fields), .protocol = "HTTP/2.0"};
    if (stream_->is_input_complete && stream_->trailer.empty()) {
      response.body = stream_->input;
      response.trailer = get_empty_trailer();
    } else {
      response.trailer = response_trailer_ = std::make_shared<http::headers>();
    }
    return response;
  }

  [[nodiscard]] attempt_result::retry_safety get_retry_safety() const {
    using enum attempt_result::retry_safety;
    const guard lock(session_->lock_);
    if (stream_->is_refused) {
      return refused;
    }
    const bool is_disconnected = stream_->failure && !stream_->is_closed && !session_->can_open_stream(0);
    return is_disconnected && stream_->field_bytes == 0 ? stale_connection : none;
  }

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    if (buffer.empty()) {
      return 0U;
    }
    result<std::size_t> count = session_->read(ctx, *stream_, buffer, deadline_in(get_timeout()), *response_trailer_);
    return !count && count.error() == std::errc::timed_out && !ctx.error() ? make_stall_error() : count;
  }

 private:
  [[nodiscard]] interval get_timeout() const noexcept { return session_->settings_.write_timeout; }

  /// Under the lock. The timeout runs from the last progress of the request.
  [[nodiscard]] time_point get_response_deadline() const noexcept {
    if (!get_timeout().positive()) {
      return never;
    }
    return upload_ ? upload_->get_response_deadline(get_timeout()) : get_timeout().after(stream_->last_send_time);
  }

  result<void> send_data(const context& ctx, std::string_view data, bool is_last) override {
    return session_->write(ctx, *stream_, {.data = {data, {}}, .trailer = is_last ? &request_trailer_ : nullptr});
  }

  void abort_request(const error& cause) override { session_->abort(*stream_, cause); }

  const std::shared_ptr<http2_client> session_;
  const std::shared_ptr<http2_stream> stream_ = std::make_shared<http2_stream>();
  std::uint64_t initial_read_count_ = 0;
  io::reader request_body_;  ///< Owns the stream's unsent data, if the body is in memory.
  http::headers request_trailer_;
  std::shared_ptr<http::headers> response_trailer_;
  std::optional<upload> upload_;
};

http2_client::http2_client(net::conn transport, const http::client_options& options)
    : http2_session(std::move(transport), {.side = role::client,
                                           .max_header_size = options.max_header_size,
                                           .max_concurrent_streams = 0,
                                           .stream_window = 4 << 20,
                                           .connection_window = 64 << 20,
                                           .max_buffered_size = SIZE_MAX,
                                           .header_timeout = duration::zero(),
                                           .write_timeout = options.response_timeout,
                                           .idle_timeout = options.idle_timeout}) {}

bool http2_client::try_reserve() {
  const guard lock(lock_);
  const bool is_available = !is_retired_ && can_open_stream(reserved_count_);
  reserved_count_ += is_available ? 1 : 0;
  return is_available;
}

attempt_result http2_client::exchange(const context& ctx, const outgoing_request& request,
                                      std::optional<std::uint64_t> length) {
  auto current = std::make_unique<call>(std::static_pointer_cast<http2_client>(shared_from_this()));
  const result<void> sent = current->send_request(ctx, request, length);
  attempt_result attempt{sent ? current->read_response(ctx) : sent.error()};
  if (!attempt.response) {
    attempt.retry = current->get_retry_safety();
  } else if (!attempt.response->body) {
    attempt.response->body = make_response_body(ctx, std::move(current));
  }
  return attempt;
}

void http2_client::retire() {
  const guard lock(lock_);
  is_retired_ = true;
  on_stream_released();
}

void http2_client::retire_if_idle() {
  const guard lock(lock_);
  is_retired_ = is_retired_ || (!has_streams() && reserved_count_ == 0);
  on_stream_released();
}

void http2_client::on_stream_released() {
  if (is_retired_ && !has_streams() && reserved_count_ == 0) {
    terminate();
  }
}

}  // namespace weft::detail
