#include "http/server_exchange.hpp"

#include <mutex>

#include "context/cancel_scope.hpp"
#include "http/metrics.hpp"
#include "http/parser.hpp"
#include "http/text.hpp"
#include "http/url.hpp"
#include "platform/throw_watch.hpp"
#include "traceback/traceback.hpp"

namespace weft::detail {

/// A handle to it may outlive its request, or be in use by another goroutine when that ends.
class server_exchange::body_reader final : public stream {
 public:
  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    const std::scoped_lock guard(lock);
    if (source == nullptr) {
      return error(errc::closed, "http: read of a body after its handler has returned or hijacked the connection");
    }
    return source->read_body(ctx, buffer);
  }

  mutex lock;  ///< Guards `source`, and is held for a whole read.
  server_exchange* source = nullptr;
};

server_exchange::server_exchange(http_server& server, response_stream& response)
    : server_(server), response_stream_(response) {}

server_exchange::~server_exchange() = default;

void server_exchange::begin(const peer_info& peer) {
  start_time_ = now();
  request_.remote_address = peer.address;
  request_.tls = peer.tls;
  request_.pattern.clear();
  request_.params.clear();
  request_.body = empty_body_;
  was_read_interrupted_ = false;
  response_stream_.begin(request_.method == "HEAD");
}

result<bool> server_exchange::parse_expectation() const {
  const std::string& expectation = request_.header.get("Expect");
  if (expectation.empty() || same_word(expectation, "100-continue")) {
    return !expectation.empty();
  }
  return error("the only supported expectation is 100-continue");
}

bool server_exchange::close_body() {
  if (std::exchange(is_body_open_, false)) {
    if (!body_->lock.try_lock()) {
      was_read_interrupted_ = true;
      interrupt_read();
      body_->lock.lock();
    }
    body_->source = nullptr;
    body_->lock.unlock();
  }
  return !was_read_interrupted_;
}

std::optional<panic_info> server_exchange::run_handler(const cancel_context& ctx, bool has_body) {
  if (has_body) {
    if (!body_ || !body_->is_unique()) {
      body_ = ref(new body_reader);
    }
    body_->source = this;
    is_body_open_ = true;
    request_.body = handle_access::adopt<io::reader>(ref(body_).detach());
  }
  response_stream_.set_handler_context(&ctx);
  add_to_counter(http_counter::active_requests);
  const defer end_handler{[&] {
    add_to_counter(http_counter::active_requests, -1);
    cancellation_ = ctx.error().code();
    if (cancel_scope::is_observable(ctx)) {
      ctx.cancel();
    }
    close_body();
    request_.body = empty_body_;  // Middleware may have replaced it with a reader that owns resources.
    response_stream_.set_handler_context(nullptr);
  }};
  auto invoke = [&] {
    server_.action(ctx, request_, response_stream_.get_writer());
    response_stream_.check_complete();
  };
  return recover([&] { platform::call_watched(+[](decltype(invoke)& function) { function(); }, invoke); });
}

void server_exchange::log_exception(const panic_info& thrown, const error& body_failure) const {
  // A handler that calls `value()` on a read or a write has no bug just because its client is at fault.
  const std::error_code code = error(thrown.exception()).code();
  if (code != body_failure.code() && code != cancellation_ &&
      (code != response_stream_.get_failure().code() || response_stream_.is_hijacked())) {
    server_.log("http: panic serving " + request_.method + ' ' + std::string(split_target(request_.url).path) + " to " +
                    request_.remote_address + ": " + thrown.message(),
                traceback_of_throw(thrown.exception()));
  }
}

error server_exchange::call_handler(const cancel_context& ctx, bool has_body) {
  const std::optional<panic_info> thrown = run_handler(ctx, has_body);
  const error body_failure = get_body_failure();
  error failure = response_stream_.get_truncation();
  if (!thrown && !body_failure && !failure) [[likely]] {
    return {};
  }
  if (thrown) {
    log_exception(*thrown, body_failure);
    failure = error(thrown->exception());
  }
  if (response_stream_.is_hijacked()) {
    return thrown ? failure : error();
  }
  const bool is_body_invalid = body_failure && !was_read_interrupted_;
  if (response_stream_.get_sent_status() != 0) {
    return !failure && is_body_invalid ? body_failure : failure;
  }
  const int status = is_body_invalid ? status_for(body_failure) : 0;
  if (status != 0 && (failure || response_stream_.get_writer().status < 400 || status == 413)) {
    reject(status, body_failure.message());
  } else if (failure) {
    response_stream_.restart();
    http::send_error(response_stream_.get_writer(), 500);
  }
  return {};
}

void server_exchange::reject(int status, const std::string& cause) {
  response_stream_.restart();
  http::send_error(response_stream_.get_writer(), status,
                   status == 408 ? "" : std::string(http::status_text(status)) + ": " + cause);
}

void server_exchange::report(const error& failure) {
  const int status = response_stream_.get_sent_status();
  const http::response_summary summary{.status = status == 0 && response_stream_.is_hijacked() ? 101 : status,
                                       .byte_count = response_stream_.get_sent_size(),
                                       .duration = now() - start_time_,
                                       .failure = failure};
  record_response(summary);
  if (server_.options.on_complete) {
    if (const std::optional<panic_info> thrown = recover([&] { server_.options.on_complete(request_, summary); })) {
      server_.log("http: panic in on_complete: " + thrown->message());
    }
  }
}

}  // namespace weft::detail
