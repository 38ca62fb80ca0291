// The contract for inherited sockets, descriptor passing and multicast.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "platform/descriptor.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::platform {

struct socket_properties {
  int family;
  int type;
  bool is_listening;
};

result<socket_properties> get_socket_properties(int socket);
/// Sets `O_NONBLOCK` and `FD_CLOEXEC`.
result<void> prepare_inherited_socket(int socket);

/// The bytes of a TCP socket that the peer has not acknowledged.
result<std::size_t> count_unacknowledged_bytes(int socket);

/// In one message.
inline constexpr std::size_t max_passed_descriptors = 253;

/// For a non-blocking Unix socket. The descriptors are attached to the first byte. It raises no `SIGPIPE`.
result<std::size_t> send_with_descriptors(int socket, std::span<const std::byte> data,
                                          std::span<const int> descriptors);

struct received_message {
  std::size_t size = 0;
  std::vector<owned_descriptor> descriptors;  ///< Closed by `exec`.
  bool is_data_truncated = false;
  bool has_lost_descriptors = false;
};

result<received_message> receive_with_descriptors(int socket, std::span<std::byte> buffer);

enum class membership_change : bool { join, leave };

/// An `interface_index` of zero lets the routing table choose.
result<void> change_membership(int socket, membership_change change, const sockaddr* group, socklen_t length,
                               unsigned interface_index);

/// For the multicast datagrams that the socket sends over `family`.
result<void> configure_multicast(int socket, int family, unsigned interface_index, int hop_limit, bool loops_back);

}  // namespace weft::detail::platform

#pragma GCC visibility pop
