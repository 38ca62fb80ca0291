#include "platform/socket.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>

namespace weft::detail::platform {
namespace {

/// A message of one piece. Its control buffer also fits the credentials that `SO_PASSCRED` adds.
struct control_message {
  control_message(void* data, std::size_t size) noexcept : piece{data, size} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec piece;
  alignas(cmsghdr)
      std::array<std::byte, CMSG_SPACE(max_passed_descriptors * sizeof(int)) + CMSG_SPACE(sizeof(ucred))> control{};
  msghdr header{};
};

}  // namespace

result<socket_properties> get_socket_properties(int socket) {
  constexpr std::array options{SO_DOMAIN, SO_TYPE, SO_ACCEPTCONN};
  std::array<int, options.size()> values{};
  for (std::size_t i = 0; i < options.size(); ++i) {
    socklen_t size = sizeof(int);
    if (const auto status = posix_call([&] { return ::getsockopt(socket, SOL_SOCKET, options[i], &values[i], &size); });
        !status) {
      return status.error();
    }
  }
  return socket_properties{.family = values[0], .type = values[1], .is_listening = values[2] != 0};
}

result<void> prepare_inherited_socket(int socket) {
  const int enabled = 1;
  return posix_call([&] { return ::ioctl(socket, FIONBIO, &enabled) == 0 ? ::fcntl(socket, F_SETFD, FD_CLOEXEC) : -1; })
      .error();
}

result<std::size_t> count_unacknowledged_bytes(int socket) {
  int count = 0;
  return posix_call([&] { return ::ioctl(socket, TIOCOUTQ, &count) == 0 ? count : -1; });
}

result<std::size_t> send_with_descriptors(int socket, std::span<const std::byte> data,
                                          std::span<const int> descriptors) {
  control_message message(const_cast<std::byte*>(data.data()), data.size());
  message.header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  if (cmsghdr* const rights = CMSG_FIRSTHDR(&message.header)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(&message.control[CMSG_LEN(0)], descriptors.data(), descriptors.size_bytes());
  }
  return posix_call([&] { return ::sendmsg(socket, &message.header, MSG_NOSIGNAL); });
}

result<received_message> receive_with_descriptors(int socket, std::span<std::byte> buffer) {
  control_message message(buffer.data(), buffer.size());
  const result<std::size_t> size = posix_call([&] { return ::recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC); });
  if (!size) {
    return size.error();
  }
  received_message received{.size = *size,
                            .descriptors = {},
                            .is_data_truncated = (message.header.msg_flags & MSG_TRUNC) != 0,
                            .has_lost_descriptors = (message.header.msg_flags & MSG_CTRUNC) != 0};
  for (cmsghdr* item = CMSG_FIRSTHDR(&message.header); item != nullptr; item = CMSG_NXTHDR(&message.header, item)) {
    if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS) {
      continue;
    }
    for (std::size_t offset = CMSG_LEN(0); offset < item->cmsg_len; offset += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, reinterpret_cast<const std::byte*>(item) + offset, sizeof fd);
      received.descriptors.emplace_back(fd);
    }
  }
  return received;
}

result<void> change_membership(int socket, membership_change change, const sockaddr* group, socklen_t length,
                               unsigned interface_index) {
  const bool is_ipv4 = group->sa_family == AF_INET;
  const int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
  // By default a socket receives the groups that any socket has joined. Linux before 4.20 lacks the option for IPv6.
  static_cast<void>(set_socket_option(socket, level, is_ipv4 ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL, 0));
  group_req request{};
  request.gr_interface = interface_index;
  std::memcpy(&request.gr_group, group, length);
  return set_socket_option(socket, level, change == membership_change::join ? MCAST_JOIN_GROUP : MCAST_LEAVE_GROUP,
                           request);
}

result<void> configure_multicast(int socket, int family, unsigned interface_index, int hop_limit, bool loops_back) {
  const bool is_ipv4 = family == AF_INET;
  const int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
  ip_mreqn ipv4_interface{};
  ipv4_interface.imr_ifindex = static_cast<int>(interface_index);
  result<void> status = is_ipv4 ? set_socket_option(socket, level, IP_MULTICAST_IF, ipv4_interface)
                                : set_socket_option(socket, level, IPV6_MULTICAST_IF, interface_index);
  if (status) {
    status = set_socket_option(socket, level, is_ipv4 ? IP_MULTICAST_TTL : IPV6_MULTICAST_HOPS, hop_limit);
  }
  if (status) {
    status = set_socket_option(socket, level, is_ipv4 ? IP_MULTICAST_LOOP : IPV6_MULTICAST_LOOP, loops_back ? 1 : 0);
  }
  return status;
}

}  // namespace weft::detail::platform
