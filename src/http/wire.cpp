#include "http/wire.hpp"

#include <algorithm>
#include <format>

#include "http/text.hpp"
#include "weft/io/transfer.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t usual_input_size = 4096;
/// Of a chunk's line, with the trailer if it is the last.
constexpr std::size_t longest_chunk_start = std::size_t{16} << 10U;
/// What a plain one takes. The rest counts as body, or extensions could go on for ever.
constexpr std::size_t plain_chunk_start = 20;
constexpr std::size_t write_quantum = std::size_t{256} << 10U;

/// Never `errc::eof`, which would pass for the end of the body.
error cut_short() { return {std::errc::connection_aborted, "unexpected EOF"}; }

}  // namespace

void http_wire::reset(net::conn transport) noexcept {
  transport_ = std::move(transport);
  if (input_.size() > usual_input_size) {
    input_ = std::vector<char>();
  }
  begin_ = end_ = searched_ = 0;
  framing_ = body_framing::counted;
  remaining_ = 0;
  body_failure_ = {};
}

std::string_view http_wire::take(std::size_t count) noexcept {
  const std::string_view taken = buffered().substr(0, count);
  begin_ += taken.size();
  return taken;
}

io::bytes http_wire::room() {
  if (begin_ == end_ && input_.size() != usual_input_size) {
    input_ = std::vector<char>(usual_input_size);
  } else if (begin_ != 0) {
    std::copy(input_.data() + begin_, input_.data() + end_, input_.data());
  } else if (end_ == input_.size()) {
    input_.resize(input_.size() * 2);
  }
  end_ -= std::exchange(begin_, 0);
  return std::span(input_).subspan(end_);
}

result<void> http_wire::fill(const context& ctx) {
  const result<std::size_t> got = transport_.read(ctx, room());
  if (!got) {
    return got.error();
  }
  end_ += *got;
  return {};
}

void http_wire::append(char byte) {
  room().front() = static_cast<std::byte>(byte);
  ++end_;
}

result<std::string_view> http_wire::take_head(std::size_t limit) {
  take(buffered().find_first_not_of("\r\n"));  // Some clients end a body with an empty line too many.
  const std::string_view text = buffered().substr(0, limit != 0 ? limit : std::string_view::npos);
  if (text.empty()) {
    return text;
  }
  if (!token_characters(text.front())) {
    constexpr char tls_handshake = 22;
    return malformed(text.front() == tls_handshake ? "this is TLS, where plain HTTP was expected" : "bad first line");
  }
  if (const std::size_t size = find_head_end(text, searched_); size != 0) {
    searched_ = 0;
    return take(size);
  }
  searched_ = text.size();
  if (text.size() != limit) {
    return std::string_view();
  }
  const bool in_first_line = !text.contains('\n');
  return error(in_first_line ? std::errc::filename_too_long : std::errc::message_size,
               std::format("the header is longer than {} bytes", limit));
}

result<std::string_view> http_wire::read_head(const context& ctx, std::size_t limit) {
  for (;;) {
    result<std::string_view> head = take_head(limit);
    if (!head || !head->empty()) {
      return head;
    }
    if (const result<void> filled = fill(ctx); !filled) {
      return filled.error() == errc::eof && begin_ != end_ ? cut_short() : filled.error();
    }
  }
}

result<void> http_wire::begin_body(const message_terms& terms, const body_options& options) {
  framing_ = terms.framing;
  remaining_ = framing_ == body_framing::until_close ? UINT64_MAX : terms.length;
  follows_chunk_ = false;
  options_ = options;
  allowance_ = options.max_size != 0 ? options.max_size : UINT64_MAX;
  return terms.length > allowance_ ? make_body_size_error(options.max_size) : error();
}

result<std::size_t> http_wire::read_body(const context& ctx, io::bytes buffer) {
  if (body_failure_) {
    return body_failure_;
  }
  if (buffer.empty()) {
    return 0U;
  }
  result<std::size_t> got = next_body_data(ctx, buffer);
  if (!got && got.error() != errc::eof && got.error() != ctx.error()) {
    body_failure_ = got.error();
  }
  return got;
}

result<std::size_t> http_wire::next_body_data(const context& ctx, io::bytes buffer) {
  while (remaining_ == 0 && framing_ == body_framing::chunked) {
    result<void> step = advance_chunk();
    if (step && remaining_ == 0 && framing_ == body_framing::chunked) {
      step = fill_body(ctx);
    }
    if (!step) {
      return step.error();
    }
  }
  if (remaining_ == 0) {
    return errc::eof;
  }
  buffer = buffer.first(std::min<std::uint64_t>(buffer.size(), remaining_));
  // Much goes straight to the caller, and a little through the buffer, along with whatever follows it.
  if (begin_ == end_ && buffer.size() < usual_input_size) {
    if (const result<void> filled = fill_body(ctx); !filled) {
      return filled.error();
    }
  }
  char* const first = reinterpret_cast<char*>(buffer.data());
  result<std::size_t> got = begin_ == end_ ? receive_body(ctx, buffer) : take(buffer.size()).copy(first, buffer.size());
  if (!got) {
    return got;
  }
  remaining_ -= *got;
  if (framing_ == body_framing::chunked && remaining_ == 0) {
    body_failure_ = advance_chunk().error();  // So the end is known without another call.
  }
  return got;
}

result<void> http_wire::advance_chunk() {
  const std::string_view text = buffered().substr(0, longest_chunk_start);
  const result<chunk_start> start = parse_chunk_start(text, follows_chunk_, options_.mode, *options_.trailer);
  if (!start) {
    return start.error();
  }
  if (start->consumed == 0) {
    return text.size() == longest_chunk_start ? malformed("a chunk's line or the trailer is too long") : error();
  }
  take(start->consumed);
  follows_chunk_ = true;
  const std::uint64_t excess = start->size != 0 ? start->consumed - std::min(start->consumed, plain_chunk_start) : 0;
  if (start->size > allowance_ || excess > allowance_ - start->size) {
    return make_body_size_error(options_.max_size != 0 ? options_.max_size : UINT64_MAX);
  }
  allowance_ -= start->size + excess;
  remaining_ = start->size;
  framing_ = remaining_ != 0 ? body_framing::chunked : body_framing::counted;
  return {};
}

result<void> http_wire::fill_body(const context& ctx) {
  const result<std::size_t> got = receive_body(ctx, room());
  end_ += got.value_or(0U);
  return got.error();
}

result<std::size_t> http_wire::receive_body(const context& ctx, io::bytes buffer) {
  transport_.set_read_deadline(options_.timer.start());
  result<std::size_t> got = transport_.read(ctx, buffer);
  options_.timer.stop(got.value_or(0U));
  if (!got && got.error() == errc::eof) {
    if (framing_ != body_framing::until_close) {
      return cut_short();
    }
    framing_ = body_framing::counted;
    remaining_ = 0;
  }
  return got;
}

result<std::size_t> http_wire::send_file(const context& ctx, const io::reader& file, std::size_t size,
                                         interval timeout) const {
  for (std::size_t total = 0; total < size; total += write_quantum) {
    transport_.set_write_deadline(deadline_in(timeout));
    if (const auto sent = io::copy_n(ctx, transport_, file, std::min(size - total, write_quantum)); !sent) {
      return sent.error().with_transferred(total + sent.error().transferred());
    }
  }
  return size;
}

result<void> http_wire::send(const context& ctx, std::span<io::const_bytes> pieces, interval timeout) const {
  for (std::size_t total = 0; !pieces.empty(); total += write_quantum) {
    // The piece that crosses the quantum is cut in two, unless little would be left over.
    std::size_t count = 0;
    io::const_bytes rest;
    for (std::size_t size = 0; count < pieces.size() && rest.empty(); size += pieces[count++].size()) {
      if (size + pieces[count].size() > write_quantum + (write_quantum / 16)) {
        const std::size_t taken = write_quantum - std::min(size, write_quantum);
        rest = pieces[count].subspan(taken);
        pieces[count] = pieces[count].first(taken);
      }
    }
    transport_.set_write_deadline(deadline_in(timeout));
    if (const result<std::size_t> sent = transport_.write_gathered(ctx, pieces.first(count)); !sent) {
      return sent.error().with_transferred(total + sent.error().transferred());
    }
    if (!rest.empty()) {
      pieces[--count] = rest;
    }
    pieces = pieces.subspan(count);
  }
  return {};
}

}  // namespace weft::detail
