// The syntax of HTTP/1 messages. Requests are parsed strictly, by Boost.Beast with the rules of RFC 9112 that it omits.
// Responses and chunks are parsed in message_syntax.cpp: a client must accept deviations that Beast rejects.
//
// The code of a failure determines the status of the response: see `status_for`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/http/message.hpp"

namespace weft::detail {

enum class body_framing : std::uint8_t { counted, chunked, until_close };

/// What a head says about its connection and its body.
struct message_terms {
  bool is_http11 = true;
  bool keep_alive = true;
  body_framing framing = body_framing::counted;
  std::uint64_t length = 0;  ///< If it is counted.
};

/// The line that starts a chunk. After the last one, the trailer too.
struct chunk_start {
  std::size_t consumed = 0;  ///< Zero if it is not all there yet.
  std::uint64_t size = 0;    ///< Zero for the last.
};

enum class syntax_mode : bool { strict, lenient };

/// Memory for a parsed field is 16 times the size of its shortest form, so a request has a limit on their number too.
inline constexpr std::size_t max_request_fields = 1000;

/// `head` includes its empty line. These set the start line of `message`, and add to its header.
result<message_terms> parse_request_head(std::string_view head, http::request& message);
result<message_terms> parse_response_head(std::string_view head, http::response& message, bool answers_head);

/// The offset past the first empty line of `text`, or zero. `text` does not start with a line end, and has no empty
/// line before `start`.
[[nodiscard]] std::size_t find_head_end(std::string_view text, std::size_t start) noexcept;

/// With `follows_data`, `input` starts with the line end of the previous chunk. The last chunk adds to `trailer`.
result<chunk_start> parse_chunk_start(std::string_view input, bool follows_data, syntax_mode mode,
                                      http::headers& trailer);

/// Validates `Host` and the target of a request of any version, and reduces an absolute target to its path and query.
result<void> normalize_target(http::request& message);

[[nodiscard]] error malformed(std::string_view why);
[[nodiscard]] error make_body_size_error(std::uint64_t max_size);

/// The answer to a request that could not be read, or zero if there is nobody left to answer.
[[nodiscard]] int status_for(const error& failure) noexcept;

}  // namespace weft::detail
