#include "http/http2_server.hpp"

#include <format>

#include "http/http2_session.hpp"
#include "http/parser.hpp"
#include "http/read_timer.hpp"
#include "http/server_exchange.hpp"
#include "http/text.hpp"
#include "weft/async/sync.hpp"

namespace weft::detail {
namespace {

class http2_server_session final : public http2_session {
 public:
  http2_server_session(http_server& owner, net::conn transport, peer_info client)
      : http2_session(std::move(transport), {.side = role::server,
                                             .max_header_size = owner.options.max_header_size,
                                             .max_concurrent_streams = owner.options.max_concurrent_streams,
                                             .stream_window = 1 << 20,
                                             .connection_window = 2 << 20,
                                             .max_buffered_size = std::size_t{8} << 20U,
                                             .header_timeout = owner.options.read_header_timeout,
                                             .write_timeout = owner.options.write_timeout,
                                             .idle_timeout = owner.options.idle_timeout}),
        server(owner),
        peer(std::move(client)) {}

  /// Does nothing after the head of the final response.
  void send_continue(http2_stream& stream) {
    const guard lock(lock_);
    if (!stream.is_head_submitted && !stream.failure) {
      submit_response(stream, {{":status", "100"}}, false, false);
      pump();
    }
  }

  // The writer may outlive the server, so only the reader and the handlers use these.
  http_server& server;
  const peer_info peer;
  wait_group handlers;

 private:
  void on_request(const std::shared_ptr<http2_stream>& stream) override;
};

class http2_response final : public response_stream {
 public:
  http2_response(http2_session& session, http2_stream& stream) : session_(session), stream_(stream) {}

 private:
  void begin_head(int status) override {
    head_.clear();
    head_.add(":status", std::to_string(status));
  }

  void add_field(std::string_view name, std::string_view value) override {
    if (same_word(name, "Connection") && lists_word(value, "close")) {
      session_.go_away();
    }
    add_http2_field(head_, name, value);
  }

  void end_head(const body_description& body) override {
    if (body.length) {
      head_.add("content-length", std::to_string(*body.length));
    }
  }

  result<void> send_body(const context& ctx, std::string_view buffered, std::string_view data, bool is_last) override {
    const defer clear_head{[&] { head_.clear(); }};
    return session_.write(ctx, stream_,
                          {.head = head_.empty() ? nullptr : &head_,
                           .data = {buffered, data},
                           .trailer = is_last ? &get_trailer() : nullptr});
  }

  result<void> check_hijack() const override {
    return error(std::errc::not_supported, "http: an HTTP/2 connection cannot be hijacked");
  }
  result<net::conn> release_connection() override { return check_hijack().error(); }

  http2_session& session_;
  http2_stream& stream_;
  http::headers head_;  ///< Empty once it is sent.
};

/// Joins the Cookie fields, which HTTP/2 splits, into the one that HTTP/1 has.
void join_cookies(http::headers& fields) {
  std::string joined;
  std::size_t count = 0;
  for (const auto& [name, value] : fields) {
    if (name == "cookie") {
      joined.append(count++ != 0 ? "; " : "").append(value);
    }
  }
  if (count > 1) {
    fields.set("cookie", joined);
  }
}

class http2_exchange final : public server_exchange {
 public:
  http2_exchange(http2_server_session& session, http2_stream& stream)
      : server_exchange(session.server, response_),
        session_(session),
        stream_(stream),
        response_(session, stream),
        read_timer_(session.server.options.read_timeout, read_timer::server_quantum) {}

  void serve(const cancel_context& ctx) {
    const result<void> parsed = take_head();
    begin(session_.peer);
    error failure;
    if (!parsed) {
      reject(status_for(parsed.error()), parsed.error().message());
    } else if (const result<bool> expects_continue = parse_expectation(); !expects_continue) {
      reject(417, expects_continue.error().message());
    } else {
      expects_continue_ = *expects_continue;
      failure = call_handler(ctx, stream_.has_body);
    }
    if (!failure) {
      failure = response_.finish().error();
    }
    report(failure);
    if (!failure && stream_.has_body) {
      discard_body();
    }
  }

 private:
  /// Delays the reset of a stream whose request is incomplete. curl 7 drops a response that a reset follows at once.
  void discard_body() {
    const time_point deadline = now() + linger_timeout;
    std::array<char, 16384> sink;
    while (now() < deadline && session_.read({}, stream_, sink, deadline, request_.trailer)) {
    }
  }

  result<void> take_head() {
    http2_head& head = stream_.head;
    request_.protocol = "HTTP/2.0";
    request_.method = std::move(head.method);
    request_.url = std::move(head.path);
    request_.header = std::move(head.fields);
    if (head.is_too_large) {
      return error(std::errc::message_size, std::format("the header is longer than {} bytes, or has too many fields",
                                                        server_.options.max_header_size));
    }
    if (!head.authority.empty()) {
      request_.header.set("host", head.authority);
    }
    join_cookies(request_.header);
    if (is_too_long(parse_count(request_.header.get("content-length")).value_or(0))) {
      return make_body_size_error(server_.options.max_body_size);
    }
    return normalize_target(request_);
  }

  [[nodiscard]] bool is_too_long(std::uint64_t body_size) const noexcept {
    return server_.options.max_body_size != 0 && body_size > server_.options.max_body_size;
  }

  result<std::size_t> read_body(const context& ctx, io::bytes buffer) override {
    if (body_failure_ || buffer.empty()) {
      return body_failure_ ? result<std::size_t>(body_failure_) : 0U;
    }
    if (std::exchange(expects_continue_, false)) {
      session_.send_continue(stream_);
    }
    result<std::size_t> count = session_.read(ctx, stream_, buffer, read_timer_.start(), request_.trailer);
    read_timer_.stop(count.value_or(0U));
    received_size_ += count.value_or(0U);
    if (is_too_long(received_size_)) {
      count = make_body_size_error(server_.options.max_body_size);
    }
    if (!count && count.error() != errc::eof && count.error() != ctx.error()) {
      body_failure_ = count.error();
    }
    return count;
  }

  void interrupt_read() override { session_.interrupt_input(stream_); }
  [[nodiscard]] error get_body_failure() const override { return body_failure_; }

  http2_server_session& session_;
  http2_stream& stream_;
  http2_response response_;
  read_timer read_timer_;
  bool expects_continue_ = false;
  std::uint64_t received_size_ = 0;
  error body_failure_;
};

void http2_server_session::on_request(const std::shared_ptr<http2_stream>& stream) {
  stream->on_failure = server.aborting.with_cancel();
  handlers.go({.stack_size = server.handler_stack_size}, [this, stream] {
    const defer release_stream{[&] { release(*stream); }};
    const http_server::active_request registration(server, transport_);
    if (const auto thrown = recover([&] { http2_exchange(*this, *stream).serve(*stream->on_failure); })) {
      server.log("http: panic serving a stream: " + thrown->message());
    }
  });
}

}  // namespace

task<> serve_http2(http_server& server, net::conn transport, peer_info peer, std::string input) {
  std::shared_ptr<http2_server_session> session;
  const context_callback abort = server.aborting.after_func([transport] { transport.close(); });
  const defer stop_abort{[&] { abort.stop(); }};
  try {
    session = std::make_shared<http2_server_session>(server, std::move(transport), std::move(peer));
    co_await session->run(server.draining.with_cancel(), std::move(input));
  } catch (const std::exception& thrown) {
    server.log(std::string("http: panic serving a connection: ") + thrown.what());
  }
  if (session != nullptr) {
    session->close(errc::closed);
    co_await async::wait(session->handlers);
  }
}

}  // namespace weft::detail
