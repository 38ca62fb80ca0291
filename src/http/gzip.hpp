// The gzip content coding, on zlib.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "weft/http/handler.hpp"
#include "weft/io/reader.hpp"

struct z_stream_s;

namespace weft::detail {

/// If `header` declares gzip: replaces `body` with a reader of the decoded data, and erases `Content-Encoding` and
/// `Content-Length`. Past `max_size` bytes a read fails with `errc::too_long`; zero is no limit.
void decode_gzip_body(http::headers& header, io::reader& body, std::uint64_t max_size);

enum class gzip_flush : std::uint8_t { none, sync, finish };

class gzip_encoder : immovable {
 public:
  explicit gzip_encoder(int level);
  ~gzip_encoder();

  /// Encodes `data`, and writes whatever output that produces to `out`. After `finish` a new stream starts.
  result<void> encode(const context& ctx, std::string_view data, gzip_flush flush, http::response_writer& out);

 private:
  const std::unique_ptr<z_stream_s> stream_;
};

}  // namespace weft::detail
