#include <algorithm>
#include <format>
#include <new>

#include "http/http2_session.hpp"
#include "http/parser.hpp"
#include "http/read_timer.hpp"
#include "http/text.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {
namespace {

[[nodiscard]] bool ends_stream(const nghttp2_frame& frame) noexcept {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

void store_field(http2_head& head, std::string_view name, std::string_view value) {
  if (!name.starts_with(':')) {
    head.fields.add(name, value);
  } else if (name == ":method") {
    head.method = value;
  } else if (name == ":path") {
    head.path = value;
  } else if (name == ":authority") {
    head.authority = value;
  } else if (name == ":status") {
    head.status = static_cast<int>(parse_count(value).value_or(0));
  }
}

}  // namespace

std::vector<nghttp2_nv> to_name_values(const http::headers& fields) {
  const auto to_bytes = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));  // nghttp2 only copies it.
  };
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(fields.size());
  for (const auto& [name, value] : fields) {
    pairs.push_back({to_bytes(name), to_bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  return pairs;
}

void notify(const std::optional<chan<void>>& signal) {
  if (signal) {
    signal->try_send();
  }
}

void fail_stream(http2_stream& stream, const error& cause) {
  if (stream.failure) {
    return;
  }
  stream.failure = cause;
  notify(stream.input_signal);
  notify(stream.output_signal);
  if (stream.on_failure && !stream.is_output_complete) {
    // Cancelling runs the program's stop callbacks, which may take the session's lock.
    go([ctx = *stream.on_failure, cause] { ctx.cancel(cause); });
  }
}

const nghttp2_session_callbacks* http2_session::callbacks::get_table() {
  static const nghttp2_session_callbacks* const shared_table = [] {
    using frame = const nghttp2_frame*;
    using bytes = const std::uint8_t*;
    nghttp2_session_callbacks* table = nullptr;
    if (nghttp2_session_callbacks_new(&table) != 0) {
      throw std::bad_alloc();
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, [](nghttp2_session*, frame begun, void* self) {
      return call<&callbacks::on_begin_headers>(self, begun);
    });
    nghttp2_session_callbacks_set_on_header_callback(
        table, [](nghttp2_session*, frame current, bytes name, std::size_t name_size, bytes value,
                  std::size_t value_size, std::uint8_t, void* self) {
          return call<&callbacks::on_header>(self, current->hd.stream_id, as_text(name, name_size),
                                             as_text(value, value_size));
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        table, [](nghttp2_session*, std::uint8_t, std::int32_t id, bytes data, std::size_t size, void* self) {
          return call<&callbacks::on_data>(self, id, as_text(data, size));
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, [](nghttp2_session*, frame received, void* self) {
      return call<&callbacks::on_frame_received>(self, received);
    });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        table, [](nghttp2_session*, frame sent, void* self) { return call<&callbacks::on_frame_sent>(self, sent); });
    nghttp2_session_callbacks_set_on_frame_not_send_callback(
        table, [](nghttp2_session*, frame dropped, int cause, void* self) {
          return call<&callbacks::on_frame_not_sent>(self, dropped, cause);
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        table, [](nghttp2_session*, std::int32_t id, std::uint32_t code, void* self) {
          return call<&callbacks::on_stream_close>(self, id, code);
        });
    nghttp2_session_callbacks_set_send_data_callback(table, [](nghttp2_session*, nghttp2_frame* data, bytes header,
                                                               std::size_t size, nghttp2_data_source*, void* self) {
      constexpr std::size_t frame_header_size = 9;
      return call<&callbacks::append_data>(self, data->hd.stream_id, as_text(header, frame_header_size), size);
    });
    return table;
  }();
  return shared_table;
}

nghttp2_data_provider http2_session::callbacks::get_data_provider() noexcept {
  return {.source = {},
          .read_callback = [](nghttp2_session*, std::int32_t id, std::uint8_t*, std::size_t max_size,
                              std::uint32_t* flags, nghttp2_data_source*, void* self) -> ssize_t {
            return call<&callbacks::measure_data>(self, id, max_size, flags);
          }};
}

http2_stream* http2_session::callbacks::find_stream(std::int32_t id) const {
  const auto found = session.streams_.find(id);
  return found != session.streams_.end() ? found->second.get() : nullptr;
}

int http2_session::callbacks::on_begin_headers(const nghttp2_frame* frame) const {
  if (!is_server() || frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
    return 0;
  }
  // nghttp2 limits the open streams, but the handler of a stream that was reset may still run.
  const std::size_t max_count = std::size_t{2} * session.settings_.max_concurrent_streams;
  if (max_count != 0 && session.streams_.size() >= max_count) {
    return nghttp2_submit_rst_stream(session.engine_.get(), NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                     NGHTTP2_REFUSED_STREAM);
  }
  auto stream = std::make_shared<http2_stream>();
  stream->id = frame->hd.stream_id;
  session.streams_.emplace(frame->hd.stream_id, std::move(stream));
  session.header_deadline_ = std::min(session.header_deadline_, deadline_in(session.settings_.header_timeout));
  return 0;
}

int http2_session::callbacks::on_header(std::int32_t id, std::string_view name, std::string_view value) const {
  http2_stream* const stream = find_stream(id);
  if (stream == nullptr || stream->failure) {
    return 0;
  }
  stream->field_bytes += name.size() + value.size() + std::string_view(": \r\n").size();
  const std::size_t max_size = session.settings_.max_header_size;
  const http::headers& fields = stream->has_head ? stream->trailer : stream->head.fields;
  const bool is_too_large =
      (max_size != 0 && stream->field_bytes > max_size) || (is_server() && fields.size() >= max_request_fields);
  if (is_too_large && is_server() && !stream->has_head) {
    stream->head.is_too_large = true;
  } else if (is_too_large) {
    session.reset(*stream, NGHTTP2_CANCEL,
                  {std::errc::message_size,
                   std::format("the header or trailer is longer than {} bytes, or has too many fields", max_size)});
  } else if (stream->has_head) {
    stream->trailer.add(name, value);
  } else {
    store_field(stream->head, name, value);
  }
  return 0;
}

int http2_session::callbacks::on_data(std::int32_t id, std::string_view data) const {
  session.withheld_credit_ += data.size();
  if (http2_stream* const stream = find_stream(id); stream != nullptr && !stream->failure) {
    if (stream->input_offset >= stream->input.size() - stream->input_offset) {
      stream->input.erase(0, std::exchange(stream->input_offset, 0));
    }
    stream->input += data;
    session.buffered_size_ += data.size();
    notify(stream->input_signal);
  }
  return 0;
}

void http2_session::callbacks::complete_head(http2_stream& stream, bool has_body) const {
  if (!is_server() && stream.head.status < 200) {
    stream.head = {};
    return;
  }
  stream.has_head = true;
  stream.has_body = has_body;
  stream.field_bytes = 0;
  if (is_server()) {
    session.header_deadline_ = never;
    session.on_request(session.streams_.at(stream.id));
  }
}

void http2_session::callbacks::record_go_away(const nghttp2_goaway& frame, std::string_view direction) const {
  if (frame.error_code != NGHTTP2_NO_ERROR && !session.protocol_failure_) {
    session.protocol_failure_ = {std::errc::connection_aborted, "HTTP/2: " + std::string(direction) + " GOAWAY with " +
                                                                    nghttp2_http2_strerror(frame.error_code)};
  }
}

int http2_session::callbacks::on_frame_received(const nghttp2_frame* frame) const {
  if (frame->hd.type == NGHTTP2_GOAWAY) {
    record_go_away(frame->goaway, "received");
  }
  http2_stream* const stream = find_stream(frame->hd.stream_id);
  if (stream == nullptr || stream->failure || (frame->hd.type != NGHTTP2_HEADERS && !ends_stream(*frame))) {
    return 0;
  }
  stream->is_input_complete = ends_stream(*frame);
  if (!stream->has_head) {
    complete_head(*stream, !stream->is_input_complete);
  }
  notify(stream->input_signal);
  return 0;
}

int http2_session::callbacks::on_frame_sent(const nghttp2_frame* frame) const {
  if (frame->hd.type == NGHTTP2_GOAWAY) {
    record_go_away(frame->goaway, "sent");
  }
  if (http2_stream* const stream = ends_stream(*frame) ? find_stream(frame->hd.stream_id) : nullptr) {
    stream->is_output_complete = true;
    notify(stream->output_signal);
  }
  return 0;
}

int http2_session::callbacks::on_frame_not_sent(const nghttp2_frame* frame, int cause) const {
  http2_stream* const stream = frame->hd.type == NGHTTP2_HEADERS ? find_stream(frame->hd.stream_id) : nullptr;
  if (stream == nullptr) {
    return 0;
  }
  const error failure(std::errc::connection_aborted, std::string("HTTP/2: ") + nghttp2_strerror(cause));
  if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {  // nghttp2 closes this stream itself.
    stream->is_refused = cause == NGHTTP2_ERR_START_STREAM_NOT_ALLOWED || cause == NGHTTP2_ERR_SESSION_CLOSING;
    stream->is_closed = true;
  }
  session.reset(*stream, NGHTTP2_INTERNAL_ERROR, failure);
  return 0;
}

int http2_session::callbacks::on_stream_close(std::int32_t id, std::uint32_t code) const {
  http2_stream* const stream = find_stream(id);
  if (stream == nullptr) {
    return 0;
  }
  stream->is_closed = true;
  stream->is_refused = stream->is_refused || (code == NGHTTP2_REFUSED_STREAM && !stream->failure);
  if (is_server() && !stream->has_head) {  // nghttp2 has rejected the head, so the stream has no user.
    session.header_deadline_ = never;
    session.remove_stream(*stream);
  } else if (!stream->is_input_complete || !stream->is_output_complete) {
    fail_stream(*stream, {std::errc::connection_reset,
                          std::string("HTTP/2: the stream was reset with ") + nghttp2_http2_strerror(code)});
  }
  return 0;
}

int http2_session::callbacks::measure_data(std::int32_t id, std::size_t max_size, std::uint32_t* flags) const {
  const http2_stream* const stream = find_stream(id);
  if (stream == nullptr || stream->failure) {
    return NGHTTP2_ERR_DEFERRED;
  }
  const std::size_t size = stream->unsent[0].size() + stream->unsent[1].size();
  if (stream->has_last_data && size <= max_size) {
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!stream->output_trailer.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const std::vector<nghttp2_nv> pairs = to_name_values(stream->output_trailer);
      if (nghttp2_submit_trailer(session.engine_.get(), id, pairs.data(), pairs.size()) != 0) {
        return NGHTTP2_ERR_CALLBACK_FAILURE;
      }
    }
  } else if (size == 0) {
    return NGHTTP2_ERR_DEFERRED;
  }
  *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  return static_cast<int>(std::min(size, max_size));
}

int http2_session::callbacks::append_data(std::int32_t id, std::string_view frame_header, std::size_t size) const {
  http2_stream& stream = *session.streams_.at(id);
  session.output_ += frame_header;
  stream.progress_size += size;
  for (std::string_view& piece : stream.unsent) {
    const std::size_t count = std::min(size, piece.size());
    session.output_ += piece.substr(0, count);
    piece.remove_prefix(count);
    size -= count;
  }
  const bool is_drained = stream.unsent[0].empty() && stream.unsent[1].empty();
  if (constexpr std::size_t quantum = std::size_t{16} << 10U; is_drained || stream.progress_size >= quantum) {
    stream.last_send_time = now();
    stream.progress_size = 0;
  }
  if (is_drained) {
    notify(stream.output_signal);
  }
  return session.output_.size() >= max_http2_output_size ? NGHTTP2_ERR_PAUSE : 0;
}

}  // namespace weft::detail
