#include "http/parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <format>
#include <utility>

#include "http/text.hpp"
#include "http/url.hpp"

namespace weft {
namespace detail {
namespace {

namespace beast_http = boost::beast::http;
using beast_error = boost::beast::error_code;
using beast_text = boost::beast::string_view;

/// Parses one request head.
class request_parser : public beast_http::basic_parser<true> {
 public:
  explicit request_parser(http::request& message) : message_(message) {
    header_limit(UINT32_MAX);
    body_limit(boost::none);
  }

  int version = 0;
  int host_count = 0;
  int length_count = 0;
  int coding_count = 0;

 private:
  void on_request_impl(beast_http::verb, beast_text method, beast_text target, int number, beast_error&) override {
    message_.method = std::string_view(method);
    message_.url = std::string_view(target);
    version = number;
  }

  void on_field_impl(beast_http::field known, beast_text name, beast_text value, beast_error& failure) override {
    message_.header.add(name, value);
    if (known == beast_http::field::host) {
      ++host_count;
    } else if (known == beast_http::field::transfer_encoding) {
      ++coding_count;
    } else if (known == beast_http::field::content_length) {
      length_count += value.contains(',') ? 2 : 1;
    }
    if (message_.header.size() > max_request_fields) {
      failure = beast_http::error::header_limit;
    }
  }

  /// Pure virtual in newer versions of Beast, and absent from older ones.
  // NOLINTNEXTLINE(modernize-use-override)
  virtual void on_trailer_field_impl(beast_http::field, beast_text, beast_text, beast_error&) final {}

  void on_response_impl(int, beast_text, int, beast_error&) override {}
  void on_chunk_header_impl(std::uint64_t, beast_text, beast_error&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, beast_text data, beast_error&) override { return data.size(); }
  std::size_t on_body_impl(beast_text data, beast_error&) override { return data.size(); }
  void on_header_impl(beast_error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, beast_error&) override {}
  void on_finish_impl(beast_error&) override {}

  http::request& message_;
};

std::string with_carriage_returns(std::string_view head) {
  std::string normalized;
  while (!head.empty()) {
    normalized.append(take_until(head, '\n')).append("\r\n");
  }
  return normalized;
}

error explain_head(const beast_error& failure, std::string_view head) {
  if (failure == beast_http::error::header_limit) {
    return {std::errc::message_size, "the header has too many fields, or a folded one that is too long"};
  }
  if (failure == beast_http::error::bad_version) {
    std::string_view version = take_until(head, '\r');
    take_until(version, ' ');  // The method.
    take_until(version, ' ');  // The target.
    if (version.starts_with("HTTP/") && version.size() == std::string_view("HTTP/2.0").size()) {
      return {std::errc::protocol_not_supported, "only HTTP/1.1 and HTTP/1.0 are supported"};
    }
  }
  return malformed(failure ? failure.message() : "bad line ending");
}

/// Where two readers could disagree about the end of a message, one of them could be fed a forged one.
error check_framing(const request_parser& parser, const http::headers& header) {
  if (parser.length_count > 1) {
    return malformed("more than one Content-Length");
  }
  if (parser.coding_count == 0) {
    return {};
  }
  if (parser.length_count != 0 || parser.coding_count > 1 || parser.version < 11) {
    return malformed("Transfer-Encoding with Content-Length, twice, or in HTTP/1.0");
  }
  const std::string_view codings = header.get("Transfer-Encoding");
  if (same_word(codings, "chunked")) {
    return {};
  }
  if (same_word(without_blanks(codings.substr(codings.rfind(',') + 1)), "chunked")) {
    return {std::errc::not_supported, "the only supported transfer coding is chunked"};
  }
  return malformed("Transfer-Encoding does not end in chunked");
}

}  // namespace

result<message_terms> parse_request_head(std::string_view head, http::request& message) {
  // A head that was typed has bare line feeds. A proxy may have read it otherwise, so nothing after it is trusted.
  const bool is_typed = !head.contains('\r');
  const std::string normalized = is_typed ? with_carriage_returns(head) : std::string();
  head = is_typed ? normalized : head;

  request_parser parser(message);
  beast_error failure;
  if (parser.put(boost::asio::const_buffer(head.data(), head.size()), failure) != head.size() || failure) {
    return explain_head(failure == beast_http::error::need_more ? beast_error() : failure, head);
  }
  if (error ambiguity = check_framing(parser, message.header)) {
    return ambiguity;
  }
  if (parser.host_count > 1 || (parser.host_count == 0 && parser.version == 11)) {
    return malformed("there must be one Host field");
  }
  return message_terms{.is_http11 = parser.version == 11,
                       .keep_alive = parser.keep_alive() && !is_typed,
                       .framing = parser.chunked() ? body_framing::chunked : body_framing::counted,
                       .length = parser.content_length().value_or(0)};
}

result<void> normalize_target(http::request& message) {
  if (!host_characters.covers(message.header.get("Host"))) {
    return malformed("bad Host");
  }
  std::string& target = message.url;
  if (target.starts_with('/')) [[likely]] {
    return has_valid_escapes(split_target(target).path) ? error() : malformed("a bad escape in the path");
  }
  if (message.method == "CONNECT") {
    return error(std::errc::not_supported, "CONNECT is not supported");
  }
  if (target == "*" && message.method == "OPTIONS") {
    return {};
  }
  result<http_url> whole = parse_http_url(target);
  if (!whole || !whole->credentials.empty()) {
    return malformed("bad target");
  }
  target = std::move(whole->target);
  message.header.set("Host", whole->host);
  return {};
}

error malformed(std::string_view why) { return {std::errc::bad_message, "malformed HTTP: " + std::string(why)}; }

error make_body_size_error(std::uint64_t max_size) {
  return {errc::too_long, std::format("the body is longer than {} bytes", max_size)};
}

int status_for(const error& failure) noexcept {
  if (failure == errc::too_long) {
    return 413;
  }
  constexpr std::array<std::pair<std::errc, int>, 7> statuses{{{std::errc::bad_message, 400},
                                                               {std::errc::connection_aborted, 400},
                                                               {std::errc::timed_out, 408},
                                                               {std::errc::filename_too_long, 414},
                                                               {std::errc::message_size, 431},
                                                               {std::errc::not_supported, 501},
                                                               {std::errc::protocol_not_supported, 505}}};
  const auto* const found =
      std::find_if(statuses.begin(), statuses.end(), [&](const auto& one) { return failure == one.first; });
  return found != statuses.end() ? found->second : 0;
}

}  // namespace detail

std::string_view http::status_text(int status) noexcept {
  const auto known = boost::beast::http::int_to_status(static_cast<unsigned>(status));
  return known == boost::beast::http::status::unknown ? "" : std::string_view(obsolete_reason(known));
}

}  // namespace weft
