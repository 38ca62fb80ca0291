// Sockets that were opened elsewhere, and descriptor passing over Unix sockets.
#pragma once

#include <cstddef>
#include <vector>

#include "weft/net/conn.hpp"
#include "weft/net/listener.hpp"
#include "weft/net/packet_conn.hpp"

#pragma GCC visibility push(default)

namespace weft::net {

// Each takes over an open socket, as from socket activation, and makes it non-blocking and closed on `exec`. After a
// failure the descriptor is still the caller's. Closing the handle never removes a Unix socket's file.
result<listener> adopt_listener(int descriptor);
result<conn> adopt_conn(int descriptor);
result<packet_conn> adopt_packet_conn(int descriptor);

/// As `write`, and gives the peer duplicates of up to 253 descriptors with the first byte. `data` must not be empty.
result<std::size_t> send_descriptors(const context& ctx, const conn& connection, io::const_bytes data,
                                     const std::vector<int>& descriptors);
inline result<std::size_t> send_descriptors(const conn& connection, io::const_bytes data,
                                            const std::vector<int>& descriptors) {
  return send_descriptors({}, connection, data, descriptors);
}

struct descriptor_message {
  std::size_t size = 0;
  std::vector<int> descriptors;  ///< Closed on `exec`. The caller must close or adopt each.
};

/// As `read`, and also returns the descriptors that came with the bytes. A plain `read` discards them.
result<descriptor_message> receive_descriptors(const context& ctx, const conn& connection, io::bytes buffer);
inline result<descriptor_message> receive_descriptors(const conn& connection, io::bytes buffer) {
  return receive_descriptors({}, connection, buffer);
}

}  // namespace weft::net

#pragma GCC visibility pop
