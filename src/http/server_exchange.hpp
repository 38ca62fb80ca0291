// The server's side of a request and its response, as far as it is the same in every version of HTTP.
#pragma once

#include <optional>
#include <string>

#include "http/response_stream.hpp"
#include "http/server_state.hpp"

namespace weft::detail {

class server_exchange : immovable {
 public:
  virtual ~server_exchange();

 protected:
  /// `response` is a member of the derived class, and is not used during construction.
  server_exchange(http_server& server, response_stream& response);

  /// Once the head of the request is in `request_`, or has failed to parse.
  void begin(const peer_info& peer);
  /// Runs the handler, and replaces its response with an error status where that is required and still possible. The
  /// result is why the response must be aborted, if it must.
  ///
  /// `ctx` is cancelled afterwards, unless nothing else can observe it. The caller may then use it again.
  [[nodiscard]] error call_handler(const cancel_context& ctx, bool has_body);
  /// Replaces the response, which is unsent, with one for a request that failed with `cause`.
  void reject(int status, const std::string& cause);
  /// Reports the end of the response to `on_complete` and the metrics.
  void report(const error& failure);
  /// Makes later reads of the request body fail. False if a read was in progress and had to be interrupted.
  bool close_body();

  /// Whether the request has `Expect: 100-continue`. Any other expectation is an error.
  [[nodiscard]] result<bool> parse_expectation() const;

  http_server& server_;
  http::request request_;

 private:
  class body_reader;

  /// From any goroutine, one call at a time.
  virtual result<std::size_t> read_body(const context& ctx, io::bytes buffer) = 0;
  /// Makes a `read_body` that is in progress return.
  virtual void interrupt_read() = 0;
  /// After `close_body`.
  [[nodiscard]] virtual error get_body_failure() const = 0;

  [[nodiscard]] std::optional<panic_info> run_handler(const cancel_context& ctx, bool has_body);
  void log_exception(const panic_info& thrown, const error& body_failure) const;

  response_stream& response_stream_;
  time_point start_time_;
  const io::reader empty_body_{std::string()};
  ref<body_reader> body_;
  bool is_body_open_ = false;
  bool was_read_interrupted_ = false;
  std::error_code cancellation_;  ///< Of the handler's context, before it returned.
};

}  // namespace weft::detail
