#include "http/http1_client.hpp"

#include <array>
#include <format>

#include "http/prefixed_connection.hpp"
#include "http/response_body.hpp"
#include "http/upload.hpp"

namespace weft::detail {
namespace {

/// A request up to this size fits into the system's buffers, so sending it cannot wait for the server to read.
constexpr std::size_t max_inline_body_size = std::size_t{16} << 10U;

/// One request on a connection.
class http1_call final : public response_source, upload_sink {
 public:
  http1_call(connection_pool& pool, std::unique_ptr<client_connection> connection)
      : pool_(pool), options_(pool.options()), connection_(std::move(connection)), wire_(connection_->wire) {}

  ~http1_call() override {
    const bool is_sent = upload_ ? upload_->stop() : is_sent_inline_;
    if (keep_alive_ && is_sent && wire_.body_has_ended() && wire_.buffered().empty()) {
      pool_.give_back(std::move(connection_));
    }
  }

  result<void> send_request(const context& ctx, const outgoing_request& request, std::optional<std::uint64_t> length) {
    is_chunked_ = !length || !request.trailer.empty();
    format_head(request, length.value_or(0));
    const std::optional<std::string_view> contents = contents_of(request.body);
    if (is_chunked_ || !contents || contents->size() > max_inline_body_size) {
      append_last_chunk(last_chunk_, request.trailer);
      upload_.emplace(ctx, static_cast<upload_sink&>(*this), request.body, length);
      return {};
    }
    std::array<io::const_bytes, 1> pieces{connection_->output += *contents};
    result<void> sent = wire_.send(ctx, pieces, options_.response_timeout);
    is_sent_inline_ = sent.has_value();
    // TLS counts only whole batches, so its zero proves nothing.
    is_unsent_ = !sent && sent.error().transferred() == 0 && !connection_->is_encrypted;
    return sent;
  }

  /// Reads up to the body of the final response.
  result<http::response> read_response(const context& ctx, const outgoing_request& request) {
    wire_.transport().set_read_deadline(deadline_in(options_.response_timeout));
    for (std::size_t interim_size = 0; options_.max_header_size == 0 || interim_size <= options_.max_header_size;) {
      const result<std::string_view> head = read_head(ctx);
      has_input_ = has_input_ || head || !wire_.buffered().empty();
      if (!head) {
        const error closed(std::errc::connection_aborted, "the server closed the connection without a response");
        return find_cause(head.error() == errc::eof ? closed : head.error());
      }
      http::response response;
      const result<message_terms> terms = parse_response_head(*head, response, request.method == "HEAD");
      if (!terms) {
        return terms.error();
      }
      if (response.status >= 200 || response.status == 101) {
        keep_alive_ =
            terms->keep_alive && response.status != 101 && !lists_word(request.header.get("Connection"), "close");
        begin_body(*terms, response);
        return response;
      }
      interim_size += head->size();
    }
    return error(std::errc::message_size,
                 std::format("the interim responses are longer than {} bytes", options_.max_header_size));
  }

  [[nodiscard]] attempt_result::retry_safety get_retry_safety(const result<http::response>& response) const {
    using enum attempt_result::retry_safety;
    // Some servers send 408 as they close an idle connection.
    const bool is_stale =
        response ? response->status == 408 && !keep_alive_ : !has_input_ && response.error() != std::errc::timed_out;
    return !is_stale ? none : is_unsent_ ? unsent : stale_connection;
  }

  /// Gives the response its body, unless that has yet to arrive.
  [[nodiscard]] bool try_complete(http::response& response) {
    if (response.status == 101 && response.header.contains("Upgrade")) {
      upload_.reset();
      wire_.transport().set_deadline({});
      response.body = response.upgraded = prepend_input(wire_.buffered(), wire_.transport());
    } else if (wire_.body_has_arrived()) {
      response.body = std::string(wire_.take_body());
    }
    return static_cast<bool>(response.body);
  }

  /// For a call that outlives the caller's reference to the pool.
  void retain_pool() { pool_owner_ = pool_.shared_from_this(); }

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    result<std::size_t> count = wire_.read_body(ctx, buffer);
    if (count || !wire_.body_failure()) {
      return count;
    }
    return find_cause(count.error() == std::errc::timed_out ? make_stall_error() : count.error());
  }

  [[nodiscard]] bool has_ended() const noexcept override { return wire_.body_has_ended(); }

 private:
  void format_head(const outgoing_request& request, std::uint64_t length) {
    std::string& head = connection_->output;
    head.assign(request.method).append(" ");
    if (connection_->forward_proxy != nullptr) {
      head.append("http://").append(request.url.get_host_field());
    }
    head.append(request.url.target).append(" HTTP/1.1\r\n");
    append_field(head, "Host", get_authority(request));
    for_each_request_field(request,
                           [&](std::string_view name, std::string_view value) { append_field(head, name, value); });
    if (connection_->forward_proxy != nullptr && !request.header.contains("Proxy-Authorization")) {
      append_proxy_authorization(head, *connection_->forward_proxy);
    }
    if (options_.max_idle_per_host == 0 && !lists_word(request.header.get("Connection"), "close") &&
        !request.header.contains("Upgrade")) {
      head += "Connection: close\r\n";
    }
    if (is_chunked_) {
      head += "Transfer-Encoding: chunked\r\n";
    } else if (needs_content_length(request, length)) {
      append_count(head += "Content-Length: ", length);
      head += "\r\n";
    }
    head += "\r\n";
  }

  result<void> send_data(const context& ctx, std::string_view data, bool is_last) override {
    std::string& prefix = connection_->output;  // In the first call it holds the head.
    const bool is_chunk = is_chunked_ && !data.empty();
    if (is_chunk) {
      append_count(prefix, data.size(), 16);
      prefix += "\r\n";
    }
    std::array<io::const_bytes, 4> pieces{prefix, data, std::string_view(is_chunk ? "\r\n" : ""),
                                          is_chunked_ && is_last ? last_chunk_ : std::string_view()};
    result<void> sent = wire_.send(ctx, pieces, options_.response_timeout);
    prefix.clear();
    return sent;
  }

  void abort_request(const error& /*cause*/) override { wire_.transport().close(); }

  /// The timeout runs from the end of the upload.
  result<std::string_view> read_head(const context& ctx) {
    for (;;) {
      result<std::string_view> head = wire_.read_head(ctx, options_.max_header_size);
      if (head || head.error() != std::errc::timed_out || ctx.error() || !options_.response_timeout.positive()) {
        return head;
      }
      const time_point deadline = upload_ ? upload_->get_response_deadline(options_.response_timeout) : time_point();
      if (deadline <= now()) {
        return make_response_timeout_error();
      }
      wire_.transport().set_read_deadline(deadline);
    }
  }

  void begin_body(const message_terms& terms, http::response& response) {
    if (terms.framing == body_framing::chunked) {
      trailer_ = std::make_shared<http::headers>();
    }
    response.trailer = trailer_ != nullptr ? trailer_ : get_empty_trailer();
    // It fails only at a size limit.
    static_cast<void>(wire_.begin_body(
        terms, {.timer = {options_.response_timeout, 1}, .mode = syntax_mode::lenient, .trailer = trailer_.get()}));
  }

  /// The failure of an upload is the cause of the failure that the reader then gets.
  [[nodiscard]] error find_cause(const error& failure) const {
    return upload_ && upload_->fault() ? upload_->fault() : failure;
  }

  std::shared_ptr<connection_pool> pool_owner_;
  connection_pool& pool_;
  const http::client_options& options_;
  std::unique_ptr<client_connection> connection_;
  http_wire& wire_;
  std::shared_ptr<http::headers> trailer_;
  std::string last_chunk_;
  bool is_chunked_ = false;
  bool is_sent_inline_ = false;
  bool is_unsent_ = false;
  bool has_input_ = false;
  bool keep_alive_ = false;
  std::optional<upload> upload_;
};

}  // namespace

attempt_result exchange_http1(const context& ctx, connection_pool& pool, std::unique_ptr<client_connection> connection,
                              const outgoing_request& request, std::optional<std::uint64_t> length) {
  auto call = std::make_unique<http1_call>(pool, std::move(connection));
  const result<void> sent = call->send_request(ctx, request, length);
  attempt_result attempt{sent ? call->read_response(ctx, request) : sent.error()};
  attempt.retry = call->get_retry_safety(attempt.response);
  if (attempt.response && !call->try_complete(*attempt.response)) {
    call->retain_pool();
    attempt.response->body = make_response_body(ctx, std::move(call));
  }
  return attempt;
}

}  // namespace weft::detail
