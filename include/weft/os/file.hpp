#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "weft/io/detail/handle.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

/// A parameter that takes any string, or a `std::filesystem::path`.
class path_view : public std::string_view {
 public:
  template <std::convertible_to<std::string_view> Text>
  path_view(const Text& text) noexcept : std::string_view(text) {}

  template <class Path>
    requires requires(const Path& path) {
      { path.native() } -> std::same_as<const std::string&>;
    }
  path_view(const Path& path) noexcept : std::string_view(path.native()) {}
};

}  // namespace detail

namespace os {

/// Go's `os.File`, as a handle. The last copy closes it. It has the `read`, `write`, `close` and deadlines of a
/// `net::conn`, which are described in weft/io/detail/handle.hpp.
///
/// A pipe, a terminal or a socket is waited for by the poller, and is never left non-blocking. Any other file blocks
/// a thread for each call, has no deadlines, and notices a cancellation only between calls.
class file : public detail::closable<detail::writable<detail::readable<detail::io_handle<detail::stream>>>> {
 public:
  /// Fills the buffer, or as much of it as the file has there; `errc::eof` if that is nothing. These two leave the
  /// position alone, and any number of them run at once.
  result<std::size_t> read_at(const context& ctx, io::bytes buffer, std::int64_t offset) const;
  result<std::size_t> read_at(io::bytes buffer, std::int64_t offset) const { return read_at({}, buffer, offset); }
  result<std::size_t> write_at(const context& ctx, io::const_bytes data, std::int64_t offset) const;
  result<std::size_t> write_at(io::const_bytes data, std::int64_t offset) const { return write_at({}, data, offset); }

  /// Returns the new position. `whence` is `SEEK_SET`, `SEEK_CUR` or `SEEK_END`.
  result<std::int64_t> seek(std::int64_t offset, int whence = SEEK_SET) const;
  result<std::int64_t> size() const;
  result<void> truncate(std::int64_t size) const;
  /// Waits until what was written is on the storage.
  result<void> sync() const;

  /// What its errors call it: the path that it was opened with.
  [[nodiscard]] std::string name() const;
};

/// Takes the flags of open(2), and adds `O_CLOEXEC`.
result<file> open(detail::path_view path, int flags = O_RDONLY, mode_t mode = 0666);
/// The same, with a relative path starting from an open directory.
result<file> open_at(const file& directory, detail::path_view path, int flags = O_RDONLY, mode_t mode = 0666);
/// For reading and writing: a new file, or an old one emptied.
inline result<file> create(detail::path_view path, mode_t mode = 0666) {
  return open(path, O_RDWR | O_CREAT | O_TRUNC, mode);
}

/// Takes over an open descriptor, and will close it.
result<file> adopt(int descriptor, std::string name = "");

struct pipe_ends {
  file reader;
  file writer;
};
result<pipe_ends> pipe();

// They know nothing of the buffers of stdio and iostreams. A write to a broken pipe through one of the last two raises
// `SIGPIPE`, as in Go; through any other file it only fails.
[[nodiscard]] file standard_input();
[[nodiscard]] file standard_output();
[[nodiscard]] file standard_error();

}  // namespace os
}  // namespace weft

template <>
struct std::hash<weft::os::file> : weft::detail::handle_hash {};

#pragma GCC visibility pop
