#include "http/response_stream.hpp"

#include <array>
#include <chrono>
#include <ctime>
#include <format>

#include "http/date.hpp"
#include "http/response_filter.hpp"
#include "http/text.hpp"

namespace weft {
namespace detail {
namespace {

/// A body up to this size is sent in one write with its head, and so has a length.
constexpr std::size_t max_buffered_body_size = std::size_t{16} << 10U;

/// The value of the Date field. It is valid until the caller next waits.
[[gnu::noinline]] std::string_view get_current_date() {
  constinit thread_local std::time_t cached_time = 0;
  constinit thread_local std::array<char, 32> text{};
  if (const std::time_t time = std::time(nullptr); time != std::exchange(cached_time, time)) {
    format_http_date(std::chrono::sys_seconds(std::chrono::seconds(time))).copy(text.data(), text.size() - 1);
  }
  return text.data();
}

}  // namespace

void response_stream::begin(bool answers_head) noexcept {
  answers_head_ = answers_head;
  is_head_sent_ = false;
  is_hijacked_ = false;
  sent_size_ = 0;
  failure_ = {};
  restart();
}

void response_stream::restart() noexcept {
  writer_.status = 200;
  writer_.header.clear();
  writer_.trailer.clear();
  is_committed_ = false;
  written_size_ = 0;
  truncation_ = {};
  buffered_.clear();
}

void response_stream::cancel_handler(const error& cause) const noexcept {
  if (handler_context_ != nullptr) {
    handler_context_->cancel(cause);
  }
}

void response_stream::commit() {
  if (is_committed_) {
    return;
  }
  if (writer_.status < 200 || writer_.status > 999) {
    panic(std::format("http: invalid status {}", writer_.status));
  }
  if (std::exchange(status_, writer_.status) != writer_.status) {
    truncation_ = {};  // The cancelled write belonged to a response that the handler has replaced.
  }
  allows_body_ = status_ != 204 && status_ != 304;
  has_type_ = false;
  declared_size_.reset();
  begin_head(status_);
  bool has_date = false;
  for (const auto& [name, value] : writer_.header) {
    if (same_word(name, "Content-Length")) {
      declared_size_ = parse_count(without_blanks(value));
      if (!declared_size_) {
        panic("http: invalid Content-Length \"" + value + '"');
      }
    } else if (is_token(name) && !same_word(name, "Transfer-Encoding")) {
      has_type_ = has_type_ || same_word(name, "Content-Type");
      has_date = has_date || same_word(name, "Date");
      add_field(name, value);
    }
  }
  if (!has_date) {
    add_field("Date", get_current_date());
  }
  is_committed_ = true;
}

void response_stream::complete_head(bool is_last) {
  body_description body{.is_present = allows_body_ && !answers_head_, .length = {}, .is_complete = is_last};
  if (allows_body_) {
    if (!has_type_ && (written_size_ != 0 || !is_last)) {
      add_field("Content-Type", "text/plain; charset=utf-8");  // Or a browser may guess that it is HTML.
    }
    if (declared_size_ || (is_last && (written_size_ != 0 || !answers_head_))) {
      body.length = declared_size_.value_or(written_size_);
    }
  }
  end_head(body);
  is_head_sent_ = true;
}

result<void> response_stream::begin_write(const context& ctx) {
  if (failure_) [[unlikely]] {
    return failure_;
  }
  if (const error cancellation = ctx.error()) [[unlikely]] {
    status_ = is_committed_ ? status_ : writer_.status;
    return truncation_ = cancellation;
  }
  commit();
  return truncation_;
}

result<std::size_t> response_stream::write(const context& ctx, io::const_bytes data) {
  if (const result<void> begun = begin_write(ctx); !begun) {
    return begun.error();
  }
  if (!allows_body_ && !data.empty()) {
    return error(std::errc::operation_not_permitted, "http: a response with this status has no body");
  }
  if (declared_size_ && data.size() > *declared_size_ - written_size_) {
    return error(errc::too_long, "http: the body is longer than its Content-Length");
  }
  written_size_ += data.size();
  if (answers_head_) {
    return data.size();
  }
  if (buffered_.size() + data.size() <= max_buffered_body_size) {
    buffered_ += data.text();
  } else if (const result<void> sent = send(ctx, data.text(), false); !sent) {
    return sent.error();
  }
  return data.size();
}

result<void> response_stream::flush(const context& ctx) {
  const result<void> begun = begin_write(ctx);
  return begun ? send(ctx, {}, false) : begun;
}

result<std::size_t> response_stream::copy_from_file(const context& ctx, const io::reader& file, std::size_t max_count) {
  constexpr std::size_t min_size = std::size_t{32} << 10U;  // For less, a separate write of the head costs more.
  // Without a length nothing is committed here, so a handler can still report a failure to read the file.
  if (!writer_.header.contains("Content-Length") || max_count < min_size || answers_head_ || !supports_zero_copy()) {
    return 0U;
  }
  if (const result<void> begun = begin_write(ctx); !begun) {
    return begun.error();
  }
  const std::size_t size = std::min<std::uint64_t>(max_count, declared_size_.value_or(written_size_) - written_size_);
  if (size < min_size || !allows_body_) {
    return 0U;
  }
  const result<void> flushed = send(ctx, {}, false);
  const result<std::size_t> sent = flushed ? send_file(ctx, file, size) : flushed.error();
  const std::size_t count = sent.value_or(sent.error().transferred());
  written_size_ += count;
  sent_size_ += count;
  if (!sent && sent.error() != errc::unexpected_eof) {
    return record_failure(sent.error()).with_transferred(count);
  }
  return count;
}

const error& response_stream::record_failure(const error& cause) {
  failure_ = cause.with_transferred(0);
  cancel_handler(failure_);
  return failure_;
}

result<net::conn> response_stream::hijack() {
  result<void> step = failure_ ? failure_ : check_hijack();
  if (step && is_committed_) {
    step = flush({});
  }
  result<net::conn> released = step ? release_connection() : step.error();
  if (released) {
    is_hijacked_ = true;
    failure_ = {errc::closed, "http: the connection has been hijacked"};
  }
  return released;
}

void response_stream::check_complete() {
  if (failure_) {
    return;
  }
  commit();
  if (declared_size_ && written_size_ < *declared_size_ && allows_body_ && !answers_head_ && !truncation_) {
    panic(std::format("http: the handler wrote {} bytes of a Content-Length of {}", written_size_, *declared_size_));
  }
}

result<void> response_stream::finish() {
  const result<void> begun = begin_write({});
  return begun ? send({}, {}, true) : begun;
}

result<void> response_stream::send(const context& ctx, std::string_view data, bool is_last) {
  if (!is_head_sent_) {
    complete_head(is_last);
  }
  if (const result<void> sent = send_body(ctx, buffered_, data, is_last); !sent) [[unlikely]] {
    return record_failure(sent.error());
  }
  sent_size_ += buffered_.size() + data.size();
  buffered_.clear();
  return {};
}

}  // namespace detail

namespace http {

result<std::size_t> response_writer::write(const context& ctx, io::const_bytes data) {
  return filter_ != nullptr ? filter_->write(ctx, data) : stream_.write(ctx, data);
}

result<void> response_writer::flush(const context& ctx) {
  return filter_ != nullptr ? filter_->flush(ctx) : stream_.flush(ctx);
}

result<net::conn> response_writer::hijack() { return stream_.hijack(); }

result<std::size_t> weft_copy_from_file(response_writer& out, const context& ctx, const io::reader& file,
                                        std::size_t max_count) {
  return out.filter_ != nullptr ? 0U : out.stream_.copy_from_file(ctx, file, max_count);
}

void send_error(response_writer& out, int status, std::string_view message) {
  const std::string line = std::string(message.empty() ? status_text(status) : message) + '\n';
  out.status = status;
  out.header.erase("Content-Length");
  out.header.erase("Content-Encoding");
  out.header.set("Content-Type", "text/plain; charset=utf-8");
  out.header.set("X-Content-Type-Options", "nosniff");
  static_cast<void>(out.write(line));
}

void redirect(response_writer& out, std::string_view location, int status) {
  out.status = status;
  out.header.set("Location", location);
}

}  // namespace http
}  // namespace weft
