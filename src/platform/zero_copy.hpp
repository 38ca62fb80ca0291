// The contract for copying between descriptors inside the kernel.
//
// Each call moves up to `max_count` bytes, advances the positions of files, and returns the count. Zero is the end of
// the input, or a file whose contents these calls cannot see. None raises `SIGPIPE`. Each fails with
// `operation_not_supported`, having moved nothing, if the system cannot do it for these descriptors.
#pragma once

#include <cstddef>

#include "platform/descriptor.hpp"

namespace weft::detail::platform {

/// Between regular files.
result<std::size_t> copy_between_files(int destination, int source, std::size_t max_count);

/// From a regular file to a non-blocking socket.
result<std::size_t> send_file(int destination, int source, std::size_t max_count);

/// A buffer in the kernel, between a non-blocking socket and another such socket or a regular file.
class splice_buffer {
 public:
  static result<splice_buffer> open();

  /// The buffer must be empty.
  result<std::size_t> fill_from(int source, std::size_t max_count) const;
  result<std::size_t> drain_to(int destination, std::size_t max_count) const;
  /// Copies from the buffer, which must not be empty, to memory.
  result<std::size_t> read(std::span<std::byte> buffer) const;

 private:
  owned_descriptor reader_;
  owned_descriptor writer_;
};

}  // namespace weft::detail::platform
