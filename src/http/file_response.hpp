// The response for one regular file: validators, preconditions and ranges, as in sections 13 and 14 of RFC 9110.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "weft/http/handler.hpp"
#include "weft/os/file.hpp"

namespace weft::detail {

struct byte_interval {
  std::uint64_t offset;
  std::uint64_t size;

  friend bool operator==(const byte_interval&, const byte_interval&) = default;
};

/// The satisfiable ranges of a `Range` field, which may be none. Nothing if the field must be ignored: it is malformed,
/// has more than 100 ranges, or requests more than `file_size` bytes in total.
[[nodiscard]] std::optional<std::vector<byte_interval>> parse_range_field(std::string_view text,
                                                                          std::uint64_t file_size);

/// Throws `failure` if the body cannot be sent in full.
void send_file_response(const context& ctx, const http::request& in, http::response_writer& out, const os::file& file,
                        const struct stat& status, std::string_view media_type);

}  // namespace weft::detail
