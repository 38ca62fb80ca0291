#include "net/socket_address.hpp"

#include <arpa/inet.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <format>

#include "base/settings.hpp"
#include "weft/net/address.hpp"

namespace weft {
namespace detail {
namespace {

constexpr std::array<network_kind, 9> networks{{{"tcp", AF_UNSPEC, SOCK_STREAM},
                                                {"tcp4", AF_INET, SOCK_STREAM},
                                                {"tcp6", AF_INET6, SOCK_STREAM},
                                                {"udp", AF_UNSPEC, SOCK_DGRAM},
                                                {"udp4", AF_INET, SOCK_DGRAM},
                                                {"udp6", AF_INET6, SOCK_DGRAM},
                                                {"unix", AF_UNIX, SOCK_STREAM},
                                                {"unixgram", AF_UNIX, SOCK_DGRAM},
                                                {"unixpacket", AF_UNIX, SOCK_SEQPACKET}}};

constexpr std::size_t path_offset = offsetof(sockaddr_un, sun_path);
constexpr std::size_t mapped_offset = sizeof(in6_addr) - sizeof(in_addr);

bool has_url_scheme(std::string_view address) noexcept {
  const std::size_t end = address.find("://");
  return end != std::string_view::npos && address.find_first_of("/@:") == end;
}

}  // namespace

std::uint32_t find_interface_index(const std::string& name) {
  const std::optional<int> number = parse_integer(name);
  return number ? static_cast<std::uint32_t>(std::max(*number, 0)) : ::if_nametoindex(name.c_str());
}

std::string normalised(std::string_view text) {
  std::string lower(trim(text));
  for (char& each : lower) {
    each = each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
  }
  return lower;
}

result<const network_kind*> find_network(std::string_view name) {
  const auto* const found = std::ranges::find(networks, normalised(name), &network_kind::name);
  if (found == networks.end()) {
    return error(std::errc::invalid_argument, "unknown network " + std::string(name));
  }
  return found;
}

result<const network_kind*> find_network(int family, int type) {
  const int network_family = family == AF_INET || family == AF_INET6 ? AF_UNSPEC : family;
  const auto* const found = std::ranges::find_if(
      networks, [&](const network_kind& network) { return network.family == network_family && network.type == type; });
  if (found == networks.end()) {
    return error(std::errc::protocol_not_supported, "not a TCP, UDP or Unix socket");
  }
  return found;
}

socket_address::socket_address(const sockaddr* given, socklen_t length) noexcept
    : size_(std::min<socklen_t>(length, sizeof path_)) {
  std::memcpy(&path_, given, size_);
}

std::optional<socket_address> socket_address::of_ip(const std::string& text) {
  socket_address made;
  if (::inet_pton(AF_INET, text.c_str(), &made.ipv4_.sin_addr) == 1) {
    made.any_.sa_family = AF_INET;
    made.size_ = sizeof made.ipv4_;
    return made;
  }
  const std::size_t percent = text.find('%');
  if (::inet_pton(AF_INET6, text.substr(0, percent).c_str(), &made.ipv6_.sin6_addr) != 1) {
    return std::nullopt;
  }
  if (percent != std::string::npos &&
      (made.ipv6_.sin6_scope_id = find_interface_index(text.substr(percent + 1))) == 0) {
    return std::nullopt;
  }
  made.any_.sa_family = AF_INET6;
  made.size_ = sizeof made.ipv6_;
  return made.unmapped();
}

result<socket_address> socket_address::of_path(std::string_view path) {
  socket_address made;
  const bool is_abstract = path.starts_with('@');
  if (path.empty() || (!is_abstract && path.contains('\0'))) {
    return error(std::errc::invalid_argument, path.empty() ? "missing path" : "the path has a NUL");
  }
  if (has_url_scheme(path)) {
    return error(std::errc::invalid_argument, "address has a URL scheme; expected a path");
  }
  if (constexpr std::size_t longest = sizeof made.path_.sun_path - 1; path.size() > longest) {
    return error(std::errc::filename_too_long, std::format("the path is longer than {} bytes", longest));
  }
  made.any_.sa_family = AF_UNIX;
  path.copy(made.path_.sun_path, path.size());
  made.path_.sun_path[0] = is_abstract ? '\0' : path[0];
  made.size_ = static_cast<socklen_t>(path_offset + path.size() + (is_abstract ? 0 : 1));
  return made;
}

socket_address socket_address::of_socket(int socket) noexcept {
  socket_address bound;
  return ::getsockname(socket, bound.room(), bound.room_size()) == 0 ? bound : socket_address();
}

bool socket_address::is_wildcard() const noexcept {
  return family() == AF_INET ? ipv4_.sin_addr.s_addr == 0
                             : family() == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&ipv6_.sin6_addr);
}

bool socket_address::is_multicast() const noexcept {
  return family() == AF_INET ? IN_MULTICAST(ntohl(ipv4_.sin_addr.s_addr))
                             : family() == AF_INET6 && IN6_IS_ADDR_MULTICAST(&ipv6_.sin6_addr);
}

std::string_view socket_address::unix_name() const noexcept {
  const bool is_named = family() == AF_UNIX && size_ > path_offset;
  return {path_.sun_path, is_named ? std::min(size_ - path_offset, sizeof path_.sun_path) : 0};
}

std::string socket_address::file() const { return std::string(unix_name().substr(0, unix_name().find('\0'))); }

std::string socket_address::text() const {
  if (family() != AF_INET && family() != AF_INET6) {
    return unix_name().starts_with('\0') ? '@' + std::string(unix_name().substr(1)) : file();
  }
  const socket_address plain = unmapped();
  const bool is_ipv4 = plain.family() == AF_INET;
  std::array<char, INET6_ADDRSTRLEN> digits{};
  ::inet_ntop(plain.family(), is_ipv4 ? static_cast<const void*>(&plain.ipv4_.sin_addr) : &plain.ipv6_.sin6_addr,
              digits.data(), digits.size());
  std::string host = digits.data();
  if (!is_ipv4 && ipv6_.sin6_scope_id != 0) {
    host += std::format("%{}", ipv6_.sin6_scope_id);
  }
  return net::join_host_port(host, std::to_string(ntohs(is_ipv4 ? plain.ipv4_.sin_port : plain.ipv6_.sin6_port)));
}

void socket_address::set_port(std::uint16_t port) noexcept {
  (family() == AF_INET ? ipv4_.sin_port : ipv6_.sin6_port) = htons(port);
}

socket_address socket_address::mapped_to_ipv6() const noexcept {
  if (family() != AF_INET) {
    return *this;
  }
  sockaddr_in6 mapped{};
  mapped.sin6_family = AF_INET6;
  mapped.sin6_port = ipv4_.sin_port;
  std::memset(&mapped.sin6_addr.s6_addr[mapped_offset - 2], 0xff, 2);
  std::memcpy(&mapped.sin6_addr.s6_addr[mapped_offset], &ipv4_.sin_addr, sizeof(in_addr));
  return {reinterpret_cast<const sockaddr*>(&mapped), sizeof mapped};
}

socket_address socket_address::unmapped() const noexcept {
  if (family() != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&ipv6_.sin6_addr)) {
    return *this;
  }
  sockaddr_in plain{};
  plain.sin_family = AF_INET;
  plain.sin_port = ipv6_.sin6_port;
  std::memcpy(&plain.sin_addr, &ipv6_.sin6_addr.s6_addr[mapped_offset], sizeof(in_addr));
  return {reinterpret_cast<const sockaddr*>(&plain), sizeof plain};
}

bool operator==(const socket_address& a, const socket_address& b) noexcept {
  return a.size_ == b.size_ && std::memcmp(a.data(), b.data(), a.size_) == 0;
}

}  // namespace detail

result<net::host_port> net::split_host_port(std::string_view address) {
  const auto malformed = [](const char* why) { return error(std::errc::invalid_argument, why); };
  const std::string_view text = detail::trim(address);
  if (detail::has_url_scheme(text)) {
    return malformed("address has a URL scheme; expected host:port");
  }
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return malformed("missing port in address");
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.starts_with('[') && !text.contains(']')) {
    return malformed("missing ']' in address");
  } else if (host.contains(':')) {
    return malformed("too many colons in address");
  }
  const std::string_view port = text.substr(colon + 1);
  if (constexpr std::string_view stray("[]\0", 3);
      host.find_first_of(stray) != std::string_view::npos || port.find_first_of(stray) != std::string_view::npos) {
    return malformed("unexpected character in address");
  }
  return host_port{std::string(host), std::string(port)};
}

std::string net::join_host_port(std::string_view host, std::string_view port) {
  const bool is_ipv6 = host.contains(':');
  return std::string(is_ipv6 ? "[" : "").append(host).append(is_ipv6 ? "]:" : ":").append(port);
}

}  // namespace weft
