#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/base/result.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// What a name such as "tcp6" stands for.
struct network_kind {
  std::string_view name;
  int family;  ///< `AF_UNSPEC` for both versions of IP.
  int type;

  [[nodiscard]] bool is_tcp() const noexcept { return type == SOCK_STREAM && family != AF_UNIX; }
  [[nodiscard]] bool allows(int ip_family) const noexcept { return family == AF_UNSPEC || family == ip_family; }
};

result<const network_kind*> find_network(std::string_view name);
/// The network of a socket with this address family and type.
result<const network_kind*> find_network(int family, int type);

/// By name or number. Zero if there is no such interface.
[[nodiscard]] std::uint32_t find_interface_index(const std::string& name);

/// Without the white space around it, and in lower case.
[[nodiscard]] std::string normalised(std::string_view text);

/// The system's form of an address, of any family.
class socket_address {
 public:
  socket_address() noexcept = default;
  socket_address(const sockaddr* given, socklen_t length) noexcept;

  /// Nothing unless the text is a numeric IP address. One that is IPv4 mapped into IPv6 becomes IPv4.
  [[nodiscard]] static std::optional<socket_address> of_ip(const std::string& text);
  static result<socket_address> of_path(std::string_view path);
  /// What a socket is bound to.
  [[nodiscard]] static socket_address of_socket(int socket) noexcept;

  [[nodiscard]] const sockaddr* data() const noexcept { return &any_; }
  [[nodiscard]] socklen_t size() const noexcept { return size_; }
  /// For a call that fills in an address.
  [[nodiscard]] sockaddr* room() noexcept { return &any_; }
  [[nodiscard]] socklen_t* room_size() noexcept { return &(size_ = sizeof path_); }

  [[nodiscard]] int family() const noexcept { return any_.sa_family; }
  /// Whether it stands for every interface.
  [[nodiscard]] bool is_wildcard() const noexcept;
  [[nodiscard]] bool is_multicast() const noexcept;
  /// The file of a Unix address; empty for any other.
  [[nodiscard]] std::string file() const;
  [[nodiscard]] std::string text() const;

  void set_port(std::uint16_t port) noexcept;
  /// An IPv4 address as an IPv6 socket takes it. Any other as it is.
  [[nodiscard]] socket_address mapped_to_ipv6() const noexcept;

  friend bool operator==(const socket_address& a, const socket_address& b) noexcept;

 private:
  [[nodiscard]] socket_address unmapped() const noexcept;
  [[nodiscard]] std::string_view unix_name() const noexcept;

  // NOLINTBEGIN(readability-identifier-naming): they are private members of this class.
  union {
    sockaddr_un path_{};
    sockaddr any_;
    sockaddr_in ipv4_;
    sockaddr_in6 ipv6_;
  };
  // NOLINTEND(readability-identifier-naming)
  socklen_t size_ = 0;
};

}  // namespace weft::detail

#pragma GCC visibility pop
