#include "http/websocket_connection.hpp"

#include <cstring>
#include <format>
#include <mutex>

#include "tls/crypto.hpp"
#include "weft/chan/select.hpp"
#include "weft/io/transfer.hpp"

namespace weft {
namespace detail {
namespace {

namespace close_code {
constexpr int normal = 1000;
constexpr int going_away = 1001;
constexpr int protocol_error = 1002;
constexpr int absent = 1005;
constexpr int invalid_text = 1007;
constexpr int too_large = 1009;
}  // namespace close_code

/// Bounds the close frames that are sent without a call of `close`, and the draining after a protocol error.
constexpr duration implicit_close_timeout = std::chrono::milliseconds(500);

}  // namespace

websocket_connection::websocket_connection(net::conn transport, websocket_role role, std::string protocol,
                                           const http::websocket_options& options)
    : transport_(std::move(transport)),
      role_(role),
      protocol_(std::move(protocol)),
      max_message_size_(options.max_message_size != 0 ? options.max_message_size : SIZE_MAX),
      write_timeout_(options.write_timeout),
      close_timeout_(options.close_timeout) {}

websocket_connection::~websocket_connection() {
  static_cast<void>(send_close_frame(context().with_timeout(implicit_close_timeout), close_code::going_away, {}));
  transport_.close();
}

result<http::websocket_message> websocket_connection::read(const context& ctx) {
  if (const result<void> acquired = read_lock_.acquire(ctx); !acquired) {
    return acquired.error();
  }
  const std::scoped_lock lock(std::adopt_lock, read_lock_);
  return read_message(ctx);
}

result<http::websocket_message> websocket_connection::read_message(const context& ctx) {
  while (!read_failure_) {
    result<void> status = frame_ ? result<void>() : read_frame_header(ctx);
    if (status) {
      status = frame_->is_control() ? read_control_payload(ctx) : read_data_payload(ctx);
    }
    if (!status) {
      return status.error();
    }
    const bool is_complete = frame_->is_final && !frame_->is_control();
    frame_.reset();
    if (is_complete) {
      if (message_->is_text && !is_valid_utf8(message_->data)) {
        return fail_connection(close_code::invalid_text, {std::errc::protocol_error, "a text message is not UTF-8"});
      }
      return *std::exchange(message_, std::nullopt);
    }
  }
  return read_failure_;
}

result<std::size_t> websocket_connection::receive(const context& ctx, io::bytes buffer) {
  result<std::size_t> count = transport_.read(ctx, buffer);
  if (count || (ctx.error() && count.error().code() == ctx.error().code())) {
    return count;
  }
  transport_.close();
  return end_input(count.error() == errc::eof
                       ? error(errc::unexpected_eof, "websocket: the connection ended without a close frame")
                       : count.error());
}

result<void> websocket_connection::fill_buffer(const context& ctx) {
  std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  const result<std::size_t> count = receive(ctx, std::span(input_).subspan(end_));
  end_ += count.value_or(0U);
  return count.error();
}

result<void> websocket_connection::read_frame_header(const context& ctx) {
  websocket_frame_header header;
  result<std::size_t> size = 0U;
  while ((size = decode_frame_header(get_buffered(), header)) && *size == 0) {
    if (const result<void> filled = fill_buffer(ctx); !filled) {
      return filled;
    }
  }
  if (!size) {
    return fail_connection(close_code::protocol_error, size.error());
  }
  if (header.key.has_value() != (role_ == websocket_role::server)) {
    const char* const reason = header.key ? "a server's frame is masked" : "a client's frame is not masked";
    return fail_connection(close_code::protocol_error, {std::errc::protocol_error, reason});
  }
  if (!header.is_control()) {
    if ((header.opcode == websocket_opcode::continuation) != message_.has_value()) {
      const char* const reason = message_ ? "a message starts inside another" : "a continuation frame has no message";
      return fail_connection(close_code::protocol_error, {std::errc::protocol_error, reason});
    }
    if (!message_) {
      message_ = {{}, header.opcode == websocket_opcode::text};
    }
    if (header.payload_size > max_message_size_ - message_->data.size()) {
      return fail_connection(
          close_code::too_large,
          {errc::too_long, std::format("a message is longer than max_message_size ({} bytes)", max_message_size_)});
    }
  }
  begin_ += *size;
  frame_ = header;
  payload_offset_ = 0;
  return {};
}

result<void> websocket_connection::read_data_payload(const context& ctx) {
  constexpr std::size_t min_direct_read_size = std::size_t{64} << 10U;
  std::string& data = message_->data;
  while (payload_offset_ < frame_->payload_size) {
    const std::size_t remaining = frame_->payload_size - payload_offset_;
    const std::size_t start = data.size();
    error failure;
    if (begin_ != end_) {
      data += get_buffered().substr(0, remaining);
      begin_ += data.size() - start;
    } else if (remaining < input_.size()) {
      failure = fill_buffer(ctx).error();
    } else {
      // Memory grows with the bytes that have arrived, whatever size the header declares.
      const std::size_t growth = std::min(remaining, std::max(start, min_direct_read_size));
      data.resize_and_overwrite(start + growth, [&](char* memory, std::size_t) {
        const result<std::size_t> count = receive(ctx, {memory + start, growth});
        failure = count.error();
        return start + count.value_or(0U);
      });
    }
    if (failure) {
      return failure;
    }
    if (frame_->key) {
      apply_mask(std::span(data).subspan(start), *frame_->key, payload_offset_);
    }
    payload_offset_ += data.size() - start;
  }
  return {};
}

result<void> websocket_connection::read_control_payload(const context& ctx) {
  while (get_buffered().size() < frame_->payload_size) {
    if (const result<void> filled = fill_buffer(ctx); !filled) {
      return filled;
    }
  }
  std::string payload(get_buffered().substr(0, frame_->payload_size));
  begin_ += payload.size();
  if (frame_->key) {
    apply_mask(payload, *frame_->key, 0);
  }
  if (frame_->opcode == websocket_opcode::close) {
    return handle_close_frame(payload);
  }
  {
    const std::scoped_lock lock(state_lock_);
    if (frame_->opcode == websocket_opcode::ping) {
      pending_pong_ = std::move(payload);
      has_pending_pong_.store(true);
    } else if (pong_event_) {
      std::exchange(pong_event_, nullptr).close();
    }
  }
  send_pending_pong();
  return {};
}

error websocket_connection::handle_close_frame(std::string_view payload) {
  http::websocket_close_status status{close_code::absent};
  if (payload.size() >= 2) {
    status = {static_cast<unsigned char>(payload[0]) * 256 + static_cast<unsigned char>(payload[1]),
              std::string(payload.substr(2))};
  }
  if (!payload.empty() && !is_valid_close_code(status.code)) {
    return fail_connection(close_code::protocol_error,
                           {std::errc::protocol_error, "a close frame has an invalid code"});
  }
  if (!is_valid_utf8(status.reason)) {
    return fail_connection(close_code::invalid_text, {std::errc::protocol_error, "a close reason is not UTF-8"});
  }
  {
    const std::scoped_lock lock(state_lock_);
    close_status_ = status;
  }
  static_cast<void>(send_close_frame(context().with_timeout(implicit_close_timeout), status.code, {}));
  transport_.close();
  const bool is_normal =
      status.code == close_code::normal || status.code == close_code::going_away || status.code == close_code::absent;
  return end_input({is_normal ? make_error_code(errc::eof) : std::make_error_code(std::errc::connection_aborted),
                    "websocket: the peer closed with code " + std::to_string(status.code) +
                        (status.reason.empty() ? "" : ": " + status.reason)});
}

error websocket_connection::fail_connection(int code, const error& cause) {
  // Closing with unread input resets the connection, which can destroy the close frame before the peer reads it.
  const context ctx = context().with_timeout(implicit_close_timeout);
  if (send_close_frame(ctx, code, cause.message()) && transport_.close_write()) {
    static_cast<void>(io::copy(ctx, io::discard(), transport_));
  }
  transport_.close();
  return end_input({cause.code(), "websocket: " + cause.message()});
}

error websocket_connection::end_input(error cause) {
  const std::scoped_lock lock(state_lock_);
  input_has_ended_ = true;
  if (pong_event_) {
    std::exchange(pong_event_, nullptr).close();
  }
  return read_failure_ = std::move(cause);
}

result<void> websocket_connection::write(const context& ctx, websocket_opcode opcode, std::string_view payload) {
  result<void> status = write_lock_.acquire(ctx);
  if (status) {
    const std::scoped_lock lock(std::adopt_lock, write_lock_);
    status = send_frame(ctx, opcode, payload);
  }
  send_pending_pong();
  return status;
}

// If `try_lock` fails, the holder's unlock comes after it, and so the holder's next load sees the flag.
void websocket_connection::send_pending_pong() {
  while (has_pending_pong_.load() && write_lock_.try_lock()) {
    const std::scoped_lock lock(std::adopt_lock, write_lock_);
    std::unique_lock state(state_lock_);
    if (has_pending_pong_.exchange(false)) {
      const std::string payload = std::move(pending_pong_);
      state.unlock();
      static_cast<void>(send_frame({}, websocket_opcode::pong, payload));
    }
  }
}

masking_key websocket_connection::generate_masking_key() {
  masking_key key;
  if (random_bytes_.empty()) {
    random_bytes_.resize(128 * key.size());
    generate_random_bytes(random_bytes_);
  }
  const std::size_t offset = random_bytes_.size() - key.size();
  random_bytes_.copy(key.data(), key.size(), offset);
  random_bytes_.resize(offset);
  return key;
}

result<void> websocket_connection::send_frame(const context& ctx, websocket_opcode opcode, std::string_view payload) {
  constexpr std::size_t max_write_size = std::size_t{256} << 10U;
  if (write_failure_) {
    return write_failure_;
  }
  websocket_frame_header header{.opcode = opcode, .payload_size = payload.size()};
  if (role_ == websocket_role::client) {
    header.key = generate_masking_key();
  }
  std::array<char, websocket_frame_header::max_size> encoded;
  std::size_t header_size = encode_frame_header(header, encoded);
  std::string masked;
  for (std::size_t offset = 0; offset < payload.size() || header_size != 0; offset += max_write_size) {
    std::string_view piece = payload.substr(offset, max_write_size);
    if (header.key) {
      apply_mask(masked = piece, *header.key, offset);
      piece = masked;
    }
    if (write_timeout_.positive()) {
      transport_.set_write_deadline(write_timeout_.from_now());
    }
    const io::const_bytes prefix(encoded.data(), std::exchange(header_size, 0));
    if (const result<std::size_t> written = transport_.write_gathered(ctx, {prefix, piece}); !written) {
      write_failure_ = written.error().with_transferred(0);
      // After a reset the input may still hold a close frame, so only a local failure closes the connection.
      if (ctx.error() || write_failure_ == std::errc::timed_out) {
        transport_.close();
      }
      return write_failure_;
    }
  }
  if (opcode == websocket_opcode::close) {
    write_failure_ = error(errc::closed, "websocket: write after the close frame");
  }
  return {};
}

result<void> websocket_connection::send_close_frame(const context& ctx, int code, std::string_view reason) {
  std::string payload;
  if (code != close_code::absent) {
    payload.append({static_cast<char>(code / 256), static_cast<char>(code % 256)}).append(reason);
  }
  return write(ctx, websocket_opcode::close, payload);
}

result<void> websocket_connection::ping(const context& ctx) {
  std::unique_lock lock(state_lock_);
  if (!input_has_ended_) {
    const chan<void> event = pong_event_ ? pong_event_ : pong_event_ = chan<void>();
    lock.unlock();
    if (const result<void> sent = write(ctx, websocket_opcode::ping, {}); !sent) {
      return sent;
    }
    if (select(on_recv(event, [] { return false; }), on_recv(ctx.done(), [] { return true; }))) {
      return ctx.error();
    }
    lock.lock();
  }
  return input_has_ended_ ? error(errc::closed, "websocket: the connection is closed") : error();
}

result<void> websocket_connection::close(int code, std::string_view reason) {
  if (!is_valid_close_code(code)) {
    return error(std::errc::invalid_argument, std::format("websocket: invalid close code {}", code));
  }
  if (reason.size() > websocket_frame_header::max_control_payload_size - 2 || !is_valid_utf8(reason)) {
    return error(std::errc::invalid_argument, "websocket: a close reason must be at most 123 bytes of UTF-8");
  }
  const context ctx = close_timeout_.positive() ? context(context().with_timeout(close_timeout_)) : context();
  static_cast<void>(send_close_frame(ctx, code, reason));  // If it fails, the reads below report the cause.
  error failure;
  while (!failure) {
    failure = read(ctx).error();
  }
  transport_.close();
  if (get_close_status()) {
    return {};
  }
  return ctx.error() ? error(std::errc::timed_out, "websocket: no close frame within close_timeout") : failure;
}

std::optional<http::websocket_close_status> websocket_connection::get_close_status() {
  const std::scoped_lock lock(state_lock_);
  return close_status_;
}

}  // namespace detail

namespace http {

result<websocket_message> websocket::read(const context& ctx) const { return connection_->read(ctx); }

result<void> websocket::write_text(const context& ctx, std::string_view text) const {
  if (!detail::is_valid_utf8(text)) {
    return error(std::errc::invalid_argument, "websocket: a text message must be UTF-8");
  }
  return connection_->write(ctx, detail::websocket_opcode::text, text);
}

result<void> websocket::write_binary(const context& ctx, io::const_bytes data) const {
  return connection_->write(ctx, detail::websocket_opcode::binary, data.text());
}

result<void> websocket::ping(const context& ctx) const { return connection_->ping(ctx); }

io::status websocket::close(int code, std::string_view reason) const {
  const auto connection = connection_;  // A goroutine that this wakes may destroy the handle.
  return connection->close(code, reason);
}

const std::string& websocket::get_protocol() const noexcept { return connection_->get_protocol(); }

std::optional<websocket_close_status> websocket::get_close_status() const { return connection_->get_close_status(); }

}  // namespace http
}  // namespace weft
