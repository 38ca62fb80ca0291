#include "http/http1_response.hpp"

#include <array>

#include "http/prefixed_connection.hpp"
#include "http/text.hpp"

namespace weft::detail {

void http1_response::begin_head(int status) {
  keep_alive_ = true;
  framing_ = body_framing::counted;
  if (status == 200) [[likely]] {
    output_ = "HTTP/1.1 200 OK\r\n";
  } else {
    append_count(output_ = "HTTP/1.1 ", static_cast<std::uint64_t>(status));
    output_.append(" ").append(http::status_text(status)).append("\r\n");
  }
}

void http1_response::add_field(std::string_view name, std::string_view value) {
  if (same_word(name, "Connection")) {
    keep_alive_ = keep_alive_ && !lists_word(value, "close");
  } else {
    append_field(output_, name, value);
  }
}

void http1_response::end_head(const body_description& body) {
  const bool needs_chunks = body.is_present && is_http11_ && !get_trailer().empty();
  if (body.length && !needs_chunks) {
    append_count(output_ += "Content-Length: ", *body.length);
    output_ += "\r\n";
  } else if (body.is_present) {
    framing_ = is_http11_ ? body_framing::chunked : body_framing::until_close;
    output_ += is_http11_ ? "Transfer-Encoding: chunked\r\n" : "";
  }
  keep_alive_ = owner_.decide_keep_alive(body.is_complete) && keep_alive_ && !ends_by_closing();
  if (!keep_alive_) {
    output_ += "Connection: close\r\n";
  } else if (!is_http11_) {
    output_ += "Connection: keep-alive\r\n";
  }
  output_ += "\r\n";
}

result<void> http1_response::send_body(const context& ctx, std::string_view buffered, std::string_view data,
                                       bool is_last) {
  const defer clear_output{[&] { output_.clear(); }};
  const bool is_chunk = framing_ == body_framing::chunked && buffered.size() + data.size() != 0;
  if (is_chunk) {
    append_count(output_, buffered.size() + data.size(), 16);
    output_ += "\r\n";
  }
  output_ += buffered;
  if (is_chunk && data.empty()) {
    output_ += "\r\n";
  }
  if (is_last) {
    if (framing_ == body_framing::chunked) {
      append_last_chunk(output_, get_trailer());
    }
    const bool is_pipelined = keep_alive_ && wire_.body_has_ended() && !wire_.buffered().empty();
    if (is_pipelined || !batch_.is_empty()) {
      const result<void> appended = batch_.append(output_);
      return appended && !is_pipelined ? batch_.flush() : appended;
    }
  }
  std::array<io::const_bytes, 3> pieces{output_, data, "\r\n"};
  const std::size_t count = data.empty() ? (output_.empty() ? 0 : 1) : (is_chunk ? 3 : 2);
  return send_pieces(ctx, std::span(pieces).first(count));
}

bool http1_response::supports_zero_copy() const {
  return get_trailer().empty() && handle_access::core(wire_.transport())->get_endpoint() != nullptr;
}

result<std::size_t> http1_response::send_file(const context& ctx, const io::reader& file, std::size_t size) {
  return framing_ == body_framing::counted ? wire_.send_file(ctx, file, size, write_timeout_) : 0U;
}

result<void> http1_response::send_continue() {
  std::array<io::const_bytes, 1> pieces{"HTTP/1.1 100 Continue\r\n\r\n"};
  return send_pieces({}, pieces);
}

result<void> http1_response::send_pieces(const context& ctx, std::span<io::const_bytes> pieces) {
  const result<void> flushed = batch_.flush();
  return flushed ? wire_.send(ctx, pieces, write_timeout_) : flushed;
}

result<net::conn> http1_response::release_connection() {
  const result<void> flushed = batch_.flush();
  if (const result<void> released = flushed ? owner_.release_input() : flushed; !released) {
    return released.error();
  }
  wire_.transport().set_deadline({});
  return prepend_input(wire_.buffered(), wire_.transport());
}

}  // namespace weft::detail
