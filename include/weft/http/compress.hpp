#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/http/handler.hpp"

#pragma GCC visibility push(default)

namespace weft::http {

struct compress_options {
  /// From 1, the fastest, to 9, the smallest. Another value is a panic.
  int level = 6;
  /// A smaller body is sent unencoded, unless the handler flushes it.
  std::size_t min_size = 1024;
};

/// Encodes the responses of `next` with gzip for clients that accept it. It leaves out partial and already encoded
/// responses, compressed media types, and `Cache-Control: no-transform`. `flush` sends all that has been written.
[[nodiscard]] handler compress(handler next, compress_options options = {});

/// Decodes request bodies that have `Content-Encoding: gzip`, and answers 415 to another encoding. A read past
/// `max_decoded_size` bytes fails with `errc::too_long`; zero is no limit.
[[nodiscard]] handler decompress(handler next, std::uint64_t max_decoded_size = std::uint64_t{32} << 20U);

}  // namespace weft::http

#pragma GCC visibility pop
