#pragma once

#include <cstdint>

#include "io/descriptor.hpp"

namespace weft::detail {

enum class endpoint_kind : std::uint8_t {
  regular_file,
  device,         ///< Any other file that is not pollable.
  stream_socket,  ///< In non-blocking mode.
  other,
};

/// A stream's descriptor, for system calls that involve two streams.
class descriptor_endpoint {
 public:
  [[nodiscard]] virtual endpoint_kind get_kind() const noexcept = 0;
  [[nodiscard]] virtual descriptor& get_descriptor() noexcept = 0;
  /// `cause` with the message that the stream's own read or write would give it.
  [[nodiscard]] virtual error describe_failure(direction way, const error& cause) const = 0;

 protected:
  descriptor_endpoint() = default;
  ~descriptor_endpoint() = default;
};

}  // namespace weft::detail
