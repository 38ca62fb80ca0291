#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "weft/http/handler.hpp"
#include "weft/net/listener.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

/// The outcome of one request, for `server_options::on_complete`.
struct response_summary {
  int status = 0;                ///< The status that was sent. Zero if none was; 101 after a `hijack` with none.
  std::uint64_t byte_count = 0;  ///< Of the body.
  weft::duration duration = {};  ///< From the end of the request's header.
  error failure = {};            ///< Why the response is incomplete, if it is.
};

/// Zero turns a timeout or a limit off.
struct server_options {
  /// For a whole header, from its first byte; for the first request, from the connection, and so for a TLS handshake
  /// too.
  interval read_header_timeout = std::chrono::seconds(10);
  /// How long a handler may wait, in all, for each 16 KiB of a body.
  interval read_timeout = std::chrono::seconds(30);
  /// How long a client may take over a write, or over each 256 KiB of a longer one.
  interval write_timeout = std::chrono::seconds(30);
  /// Between the requests of a connection.
  interval idle_timeout = std::chrono::minutes(2);
  /// How long requests may go on once `serve` is cancelled.
  interval drain_timeout = std::chrono::seconds(30);

  /// Of the request line and the header together.
  std::size_t max_header_size = std::size_t{64} << 10U;
  std::uint64_t max_body_size = std::uint64_t{32} << 20U;
  /// Of the goroutines that run handlers. Zero means `default_stack_size()`, for any number of them.
  std::size_t stack_size = 0;

  /// Is given a line about each exception, failed handshake, failed `accept` and drain timeout, from any goroutine.
  /// Tracebacks follow it in the same call. By default it all goes to standard error.
  std::function<void(std::string_view line)> log = {};
  /// Is called once after each response, in the goroutine of its request. For a request that could not be parsed, the
  /// members of `in` may be empty.
  std::function<void(const request& in, const response_summary& summary)> on_complete = {};

  /// Of one HTTP/2 connection.
  std::uint32_t max_concurrent_streams = 250;
  /// Also accepts HTTP/2 with prior knowledge on connections without TLS.
  bool unencrypted_http2 = false;
};

/// Serves each connection in a goroutine, until the context is cancelled or the listener fails. Then it closes the
/// listener and the idle connections, and waits for the requests under way. At `drain_timeout` it cancels their
/// contexts and closes their connections. It never returns before every handler has.
///
/// It succeeds if it was cancelled and every request finished in time. Handlers get the context's values.
result<void> serve(const context& ctx, const net::listener& listener, const handler& action,
                   const server_options& options = {});

}  // namespace weft::http

#pragma GCC visibility pop
