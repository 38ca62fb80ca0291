#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "weft/io/detail/handle.hpp"
#include "weft/net/options.hpp"

#pragma GCC visibility push(default)

namespace weft::net {

struct datagram {
  std::size_t size = 0;
  std::string from;  ///< As `write_to` takes it.
};

/// How a socket sends to multicast groups.
struct multicast_options {
  std::string interface_name = {};  ///< By default the routing table chooses.
  int hop_limit = 1;                ///< From 0, which is this host only, to 255.
  bool loopback = true;             ///< Whether members on this host receive the datagrams too.
};

/// Go's `net.PacketConn`, as a handle: a socket that exchanges datagrams with anybody. The last copy closes it.
class packet_conn : public detail::closable<detail::io_handle<detail::resource>> {
 public:
  /// Waits for a datagram. One that does not fit is `errc::too_long`: the buffer has its start, and the rest is gone.
  result<datagram> read_from(const context& ctx, io::bytes buffer) const;
  result<datagram> read_from(io::bytes buffer) const { return read_from({}, buffer); }

  /// Sends one datagram. A name is looked up each time, so `resolve` it first for many.
  result<std::size_t> write_to(const context& ctx, io::const_bytes data, std::string_view address) const;
  result<std::size_t> write_to(io::const_bytes data, std::string_view address) const {
    return write_to({}, data, address);
  }

  /// `group` is a multicast IP address without a port. Without `interface_name` the routing table chooses one.
  result<void> join_group(std::string_view group, std::string_view interface_name = {}) const;
  result<void> leave_group(std::string_view group, std::string_view interface_name = {}) const;
  result<void> set_multicast_options(const multicast_options& options) const;

  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string local_address() const { return address(); }
};

/// Binds a "udp" or "unixgram" socket, to an address as `listen` takes it. Any number of sockets may bind the same
/// multicast address.
result<packet_conn> listen_packet(const context& ctx, std::string_view network, std::string_view address,
                                  const listen_options& options = {});
inline result<packet_conn> listen_packet(std::string_view network, std::string_view address,
                                         const listen_options& options = {}) {
  return listen_packet(context(), network, address, options);
}

}  // namespace weft::net

template <>
struct std::hash<weft::net::packet_conn> : weft::detail::handle_hash {};

#pragma GCC visibility pop
