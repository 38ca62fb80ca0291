// Loops over reads and writes. After a failure, the error's `transferred()` tells how far one got.
#pragma once

#include <cstddef>
#include <string>

#include "weft/io/reader.hpp"
#include "weft/io/writer.hpp"

#pragma GCC visibility push(default)

namespace weft::io {

inline constexpr std::size_t default_read_limit = std::size_t{64} << 20U;

/// Fills the buffer. If the input ends first that is `errc::eof` if no byte came, and else `errc::unexpected_eof`.
result<std::size_t> read_full(const context& ctx, const reader& source, bytes buffer);
inline result<std::size_t> read_full(const reader& source, bytes buffer) { return read_full({}, source, buffer); }

/// Appends all the input to `text`, and returns how much that was. It stops with `errc::too_long` at the first byte
/// past `max`. Whatever was read stays in `text`, after a failure too.
result<std::size_t> read_all_into(const context& ctx, const reader& source, std::string& text,
                                  std::size_t max = default_read_limit);
inline result<std::size_t> read_all_into(const reader& source, std::string& text,
                                         std::size_t max = default_read_limit) {
  return read_all_into({}, source, text, max);
}

/// All the input, or `errc::too_long` if there is more than `max`.
result<std::string> read_all(const context& ctx, const reader& source, std::size_t max = default_read_limit);
inline result<std::string> read_all(const reader& source, std::size_t max = default_read_limit) {
  return read_all({}, source, max);
}

/// Copies until the input ends, and returns the count. Between regular files and stream sockets the kernel does the
/// copying, with `copy_file_range`, `sendfile` or `splice`.
result<std::size_t> copy(const context& ctx, const writer& destination, const reader& source);
inline result<std::size_t> copy(const writer& destination, const reader& source) {
  return copy({}, destination, source);
}

/// As `copy`, for exactly `count` bytes. If the input ends first that is `errc::unexpected_eof`.
result<std::size_t> copy_n(const context& ctx, const writer& destination, const reader& source, std::size_t count);
inline result<std::size_t> copy_n(const writer& destination, const reader& source, std::size_t count) {
  return copy_n({}, destination, source, count);
}

}  // namespace weft::io

#pragma GCC visibility pop
