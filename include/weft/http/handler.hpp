#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "weft/context/context.hpp"
#include "weft/http/message.hpp"
#include "weft/io/bytes.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class response_filter;
class response_stream;

}  // namespace detail

namespace http {

/// A handler's answer. One goroutine at a time may use it, until the handler returns. It converts to an `io::writer`.
///
/// `status` and `header` are fixed by the first `write` or `flush`. The server adds the date and the framing: a short
/// answer gets a length, and a longer or a flushed one is chunked unless the handler has set `Content-Length`.
class response_writer : detail::immovable {
 public:
  int status = 200;
  headers header;
  /// Sent after the body, when the handler returns. HTTP/1.1 cannot send it after a header with `Content-Length`.
  headers trailer;

  /// After a failure, including a cancellation of `ctx`, the response is never sent as complete.
  result<std::size_t> write(io::const_bytes data) { return write({}, data); }
  result<std::size_t> write(const context& ctx, io::const_bytes data);

  /// Sends what has been written so far.
  result<void> flush(const context& ctx = {});

  /// Takes over an HTTP/1 connection, after flushing any written response data. The result has no deadlines, its reads
  /// start with the input that the server has buffered, and it may outlive the handler. The request body and this
  /// writer then fail with `errc::closed`.
  result<net::conn> hijack();

 private:
  friend detail::response_filter;
  friend detail::response_stream;

  /// Lets `io::copy` from a regular file use `sendfile`.
  friend result<std::size_t> weft_copy_from_file(response_writer& out, const context& ctx, const io::reader& file,
                                                 std::size_t max_count);

  explicit response_writer(detail::response_stream& stream) noexcept : stream_(stream) {}

  detail::response_stream& stream_;
  detail::response_filter* filter_ = nullptr;
};

/// It is called from many goroutines at once. The context ends when it returns, when the client leaves, or when the
/// server has run out of time to drain.
using handler = std::function<void(const context& ctx, request& in, response_writer& out)>;

/// Answers with a line of plain text: by default, the name of the status.
void send_error(response_writer& out, int status, std::string_view message = {});

void redirect(response_writer& out, std::string_view location, int status = 302);

}  // namespace http
}  // namespace weft

#pragma GCC visibility pop
