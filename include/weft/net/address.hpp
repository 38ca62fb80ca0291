// A *network* is "tcp" or "udp", with a 4 or a 6 after it for one version of IP; or "unix", "unixgram" or "unixpacket".
//
// An IP *address* is "host:port". The host is a name, an IPv4 address, an IPv6 address in brackets, or nothing, which
// is this machine. The port is a number or a service's name. A Unix address is a path, or an abstract name after "@".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/context/context.hpp"

#pragma GCC visibility push(default)

namespace weft::net {

struct host_port {
  std::string host;  ///< Without brackets.
  std::string port;
};

/// Fails with `std::errc::invalid_argument`. White space around the address is ignored.
result<host_port> split_host_port(std::string_view address);

/// Puts an IPv6 host in brackets.
[[nodiscard]] std::string join_host_port(std::string_view host, std::string_view port);

/// The numeric addresses that `dial` would try, in order. An unknown name is `errc::no_such_host`.
result<std::vector<std::string>> resolve(const context& ctx, std::string_view network, std::string_view address);
inline result<std::vector<std::string>> resolve(std::string_view network, std::string_view address) {
  return resolve({}, network, address);
}

}  // namespace weft::net

#pragma GCC visibility pop
