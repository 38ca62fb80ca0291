#include "http/outgoing_request.hpp"

#include <algorithm>

#include "http/upload.hpp"

namespace weft::detail {
namespace {

error make_request_error(const std::string& cause) { return {std::errc::invalid_argument, cause}; }

error check_fields(const http::headers& fields) {
  for (const auto& [name, value] : fields) {
    if (!is_token(name)) {
      return make_request_error("invalid name of a header field");
    }
    if (std::ranges::any_of(value, is_control)) {
      return make_request_error("the value of " + name + " has a line end or another control character");
    }
  }
  return {};
}

}  // namespace

result<std::optional<std::uint64_t>> check_request(const outgoing_request& request) {
  if (!is_token(request.method)) {
    return make_request_error("invalid method");
  }
  for (const http::headers* fields : {&request.header, &request.trailer}) {
    if (error failure = check_fields(*fields)) {
      return failure;
    }
  }
  std::optional<std::uint64_t> length;
  if (const std::optional<std::string_view> contents = contents_of(request.body)) {
    length = contents->size();
  }
  for (const auto& [name, value] : request.header) {
    if (same_word(name, "Content-Length")) {
      const std::optional<std::uint64_t> declared = parse_count(without_blanks(value));
      if (!declared || length.value_or(*declared) != *declared) {
        return make_request_error("the body does not have the size of its Content-Length");
      }
      length = declared;
    }
  }
  return length;
}

std::string get_authority(const outgoing_request& request) {
  const std::string& host = request.header.get("Host");
  return host.empty() ? request.url.get_host_field() : host;
}

bool needs_content_length(const outgoing_request& request, std::uint64_t size) noexcept {
  return size != 0 || request.method == "POST" || request.method == "PUT" || request.method == "PATCH";
}

}  // namespace weft::detail
