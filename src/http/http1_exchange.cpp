#include "http/http1_exchange.hpp"

#include <array>
#include <mutex>

namespace weft::detail {
namespace {

/// Of a body that the handler has left unread. For more than this, a new connection is cheaper.
constexpr std::uint64_t max_discarded_size = std::uint64_t{256} << 10U;
/// The part of HTTP/2's connection preface that has the form of an HTTP/1 head.
constexpr std::string_view http2_preface_head = "PRI * HTTP/2.0\r\n\r\n";

}  // namespace

http1_exchange::http1_exchange(http_server& server)
    : server_exchange(server, response_),
      options_(server.options),
      response_(*this, wire_, options_.write_timeout),
      watch_(wire_.transport()),
      handler_context_(server.aborting.with_cancel()) {}

void http1_exchange::serve(server_connection& connection) {
  connection_ = &connection;
  wire_.reset(connection.transport);
  has_body_failed_.store(false, std::memory_order_relaxed);
  const http_server::active_request registration(server_, connection.transport);
  const defer detach{[&] {
    response_.flush_batch();
    clear_request();
    wire_.reset({});
  }};
  connection.state = serve_available();
}

connection_state http1_exchange::serve_available() {
  const bool is_new = connection_->state == connection_state::accepted;
  if (!read_first_input()) {
    return connection_state::closed;
  }
  if (is_new) {
    if (result<tls::session> session = tls::handshake(get_transport())) {
      connection_->peer.tls = std::make_shared<const tls::session>(std::move(*session));
      if (connection_->peer.tls->protocol == "h2") {
        connection_->http2_input = wire_.buffered();
        return connection_state::http2;
      }
    }
  }
  connection_state state = serve_request(is_new);
  // Empty lines after a request do not begin another.
  while (state == connection_state::idle && wire_.buffered().find_first_not_of("\r\n") != std::string_view::npos) {
    state = serve_request(false);
  }
  return state;
}

bool http1_exchange::read_first_input() {
  result<void> filled = wire_.fill(connection_->draining);
  if (!filled && filled.error() == errc::canceled) {
    filled = wire_.fill(context().with_timeout(drain_grace_period));
  }
  if (!filled && connection_->state == connection_state::accepted && filled.error() == std::errc::protocol_error) {
    server_.log("http: " + filled.error().message());
  }
  return filled.has_value();
}

connection_state http1_exchange::serve_request(bool is_first) {
  clear_request();
  terms_ = {};
  expects_continue_ = false;
  const result<std::string_view> head = read_head(is_first);
  if (is_first && options_.unencrypted_http2 && !connection_->peer.tls && head && *head == http2_preface_head) {
    connection_->http2_input = std::string(*head).append(wire_.buffered());
    return connection_state::http2;
  }
  const result<void> parsed = head ? parse_head(*head) : head.error();
  begin(connection_->peer);
  response_.set_version(terms_.is_http11);
  if (!parsed) {
    return parsed.error() == errc::eof ? connection_state::closed : refuse(status_for(parsed.error()), parsed.error());
  }
  if (terms_.is_http11) {
    const result<bool> expects_continue = parse_expectation();
    if (!expects_continue) {
      return refuse(417, expects_continue.error());
    }
    expects_continue_ = may_send_continue_ = *expects_continue && !wire_.body_has_arrived();
    has_sent_continue_ = false;
  }
  return respond();
}

void http1_exchange::clear_request() {
  // The memory of the previous request is reused, unless it may be large.
  if (constexpr std::size_t max_reused_size = 4096;
      std::exchange(head_size_, 0) > max_reused_size || !request_.trailer.empty()) {
    static_cast<void>(std::exchange(request_, {}));
  }
  request_.method.clear();
  request_.url.clear();
  request_.header.clear();
  request_.protocol = {};
  request_.tls.reset();
}

result<std::string_view> http1_exchange::read_head(bool is_first) {
  result<std::string_view> head = wire_.take_head(options_.max_header_size);
  if (head && head->empty()) {
    response_.flush_batch();
    if (!is_first) {
      get_transport().set_read_deadline(deadline_in(options_.read_header_timeout));
    }
    head = wire_.read_head({}, options_.max_header_size);
  }
  if (!head && head.error() == std::errc::timed_out && wire_.buffered().empty()) {
    return errc::eof;
  }
  return head;
}

result<void> http1_exchange::parse_head(std::string_view head) {
  head_size_ = head.size();
  const result<message_terms> terms = parse_request_head(head, request_);
  if (!terms) {
    return terms.error();
  }
  terms_ = *terms;
  request_.protocol = terms_.is_http11 ? "HTTP/1.1" : "HTTP/1.0";
  if (result<void> normalized = normalize_target(request_); !normalized) {
    return normalized;
  }
  return wire_.begin_body(terms_, {.max_size = options_.max_body_size,
                                   .timer = {options_.read_timeout, read_timer::server_quantum},
                                   .trailer = &request_.trailer});
}

connection_state http1_exchange::respond() {
  if (handler_context_.error()) {
    handler_context_ = server_.aborting.with_cancel();
  }
  if (wire_.body_has_arrived()) {
    watch_.begin(handler_context_);
  }
  error failure;
  {
    const defer end_watch{[&] { stop_watch(); }};
    failure = call_handler(handler_context_, !wire_.body_has_ended());
  }
  if (response_.is_hijacked()) {
    report(failure);
    return failure ? connection_state::closed : connection_state::hijacked;
  }
  terms_.keep_alive = close_body() && terms_.keep_alive;
  if (!failure) {
    failure = response_.finish().error();
  }
  report(failure);
  if (!failure && response_.keeps_alive() && discard_body()) {
    return connection_state::idle;
  }
  if (failure && response_.get_sent_status() != 0 && response_.ends_by_closing()) {
    get_transport().set_linger(std::chrono::seconds(0));  // Only a reset shows that the body is incomplete.
  } else if (!wire_.body_has_ended() || !wire_.buffered().empty() || connection_->draining.error()) {
    linger();
  }
  return connection_state::closed;
}

connection_state http1_exchange::refuse(int status, const error& cause) {
  if (status != 0) {
    terms_.keep_alive = false;
    reject(status, cause.message());
    report(response_.finish().error());
  }
  linger();
  return connection_state::closed;
}

result<std::size_t> http1_exchange::read_body(const context& ctx, io::bytes buffer) {
  if (expects_continue_) {
    const std::scoped_lock lock(continue_lock_);
    if (std::exchange(may_send_continue_, false)) {
      has_sent_continue_ = response_.send_continue().has_value();
    }
  }
  const bool had_arrived = wire_.body_has_arrived();
  result<std::size_t> count = wire_.read_body(ctx, buffer);
  if (const error& failure = wire_.body_failure()) {
    has_body_failed_.store(true);
    if (failure == std::errc::connection_aborted || status_for(failure) == 0) {
      handler_context_.cancel(failure);
    }
  } else if (!had_arrived && wire_.body_has_arrived()) {
    watch_.begin(handler_context_);
  }
  return count;
}

bool http1_exchange::decide_keep_alive(bool has_handler_returned) {
  if (expects_continue_) {
    const std::scoped_lock lock(continue_lock_);
    may_send_continue_ = false;
    if (!has_sent_continue_) {
      return false;  // The client may or may not send the body.
    }
  }
  if (has_handler_returned && wire_.body_remaining() > max_discarded_size) {
    return false;
  }
  return terms_.keep_alive && !has_body_failed_.load() && !connection_->draining.error();
}

result<void> http1_exchange::release_input() {
  if (!close_body()) {
    return error(std::errc::device_or_resource_busy, "http: hijack during a read of the request body");
  }
  stop_watch();
  return {};
}

void http1_exchange::stop_watch() {
  if (const std::optional<char> byte = watch_.end()) {
    wire_.append(*byte);
  }
}

bool http1_exchange::discard_body() {
  if (!terms_.keep_alive) {
    return false;
  }
  std::array<char, 2048> sink;
  for (std::uint64_t total = 0; !wire_.body_has_ended();) {
    const result<std::size_t> count = wire_.read_body(connection_->draining, sink);
    if (!count || (total += *count) > max_discarded_size) {
      return count.error() == errc::eof;
    }
  }
  return true;
}

// Closing with input unread sends a reset, which can destroy the response before the client has read it.
void http1_exchange::linger() {
  response_.flush_batch();
  get_transport().set_deadline(now() + linger_timeout);
  std::array<char, 2048> sink;
  for (bool is_open = get_transport().close_write().has_value(); is_open;) {
    is_open = get_transport().read(sink).has_value();
  }
}

}  // namespace weft::detail
