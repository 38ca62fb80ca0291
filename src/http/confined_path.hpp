#pragma once

#include <fcntl.h>

#include <string_view>

#include "platform/descriptor.hpp"

namespace weft::detail {

/// `O_NONBLOCK` keeps the call from waiting for the writer of a FIFO.
inline constexpr int served_file_flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

/// Opens `path` for reading, relative to the directory `root`, as Go's `os.Root` does. It resolves one component at a
/// time from open directories, so a concurrent change to a link cannot redirect it. A ".." or a symbolic link that
/// leaves `root`, and any absolute link, fail with `std::errc::cross_device_link`. It blocks the thread.
result<platform::owned_descriptor> open_beneath(int root, std::string_view path);

}  // namespace weft::detail
