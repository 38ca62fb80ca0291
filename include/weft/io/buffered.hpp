// Go's `bufio`. Copies of a handle share its buffer, and only one goroutine at a time may use that.
#pragma once

#include <cstddef>
#include <string>

#include "weft/io/reader.hpp"
#include "weft/io/writer.hpp"

#pragma GCC visibility push(default)

namespace weft::io {

inline constexpr std::size_t default_buffer_size = 4096;
inline constexpr std::size_t default_line_limit = std::size_t{64} << 10U;

/// A failure loses nothing: what was read stays in the buffer, and the call may be made again.
class buffered_reader : public detail::readable<detail::io_handle<detail::stream>> {
 public:
  buffered_reader() noexcept = default;
  explicit buffered_reader(reader source, std::size_t buffer_size = default_buffer_size);

  /// The next line, without its LF or CRLF. The last may lack one. A line of more than `max` bytes is `errc::too_long`
  /// and stays unread: take it with a larger limit or with `read`, or drop it with `skip_line`.
  result<std::string> read_line(std::size_t max = default_line_limit) const { return read_line({}, max); }
  result<std::string> read_line(const context& ctx, std::size_t max = default_line_limit) const;

  /// Drops the input up to and including the next LF, however far that is.
  result<void> skip_line(const context& ctx = {}) const;

  /// How many bytes can be read without waiting for the source.
  [[nodiscard]] std::size_t buffered() const;
};

/// A `write` that fails has left a gap in the output, so every later call fails too, and it is enough to check the
/// `flush`. A `flush` that fails may be repeated. The last handle flushes, unless the last call failed. If that
/// flush fails on a file, the program ends as for an uncaught exception, unless one is already propagating.
class buffered_writer : public detail::writable<detail::io_handle<detail::stream>> {
 public:
  buffered_writer() noexcept = default;
  explicit buffered_writer(writer destination, std::size_t buffer_size = default_buffer_size);

  result<void> flush(const context& ctx = {}) const;

  /// How many bytes wait for a flush.
  [[nodiscard]] std::size_t buffered() const;
};

}  // namespace weft::io

template <>
struct std::hash<weft::io::buffered_reader> : weft::detail::handle_hash {};
template <>
struct std::hash<weft::io::buffered_writer> : weft::detail::handle_hash {};

#pragma GCC visibility pop
