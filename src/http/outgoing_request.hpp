// What the client's exchanges share, in every version of HTTP.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "http/text.hpp"
#include "http/url.hpp"
#include "weft/http/message.hpp"

namespace weft::detail {

struct outgoing_request {
  std::string_view method;
  const http_url& url;
  const http::headers& header;
  const io::reader& body;
  const http::headers& trailer;
};

/// Validates the method and the fields. The result is the size of the body, if that is known.
result<std::optional<std::uint64_t>> check_request(const outgoing_request& request);

[[nodiscard]] std::string get_authority(const outgoing_request& request);
/// Whether a body of this size is announced with Content-Length.
[[nodiscard]] bool needs_content_length(const outgoing_request& request, std::uint64_t size) noexcept;

/// Calls `add` with the name and the value of each field of the request, except Host and those that frame its body.
template <std::invocable<std::string_view, std::string_view> Add>
void for_each_request_field(const outgoing_request& request, Add add) {
  for (const auto& [name, value] : request.header) {
    if (!same_word(name, "Host") && !same_word(name, "Content-Length") && !same_word(name, "Transfer-Encoding")) {
      add(name, value);
    }
  }
  if (!request.header.contains("User-Agent")) {
    add("User-Agent", "weft");
  }
  if (!request.header.contains("Trailer")) {
    for (const http::field& announced : request.trailer) {
      add("Trailer", announced.name);
    }
  }
}

/// One attempt to send a request.
struct attempt_result {
  enum class retry_safety : std::uint8_t {
    none,
    stale_connection,  ///< The connection ended with no response. The server may have processed the request.
    unsent,            ///< Likewise, but none of the request was sent.
    refused,           ///< The server has declared that it did not process the request.
  };

  result<http::response> response;
  retry_safety retry = retry_safety::none;
};

}  // namespace weft::detail
