#include "weft/net/packet_conn.hpp"

#include <algorithm>
#include <format>

#include "base/settings.hpp"
#include "net/socket.hpp"
#include "platform/socket.hpp"

namespace weft {
namespace detail {
namespace {

/// Zero for an empty name.
result<std::uint32_t> parse_interface_name(std::string_view text) {
  const std::string name(trim(text));
  const std::uint32_t index = name.empty() ? 0 : find_interface_index(name);
  if (index == 0 && !name.empty()) {
    return error(std::errc::no_such_device, "no network interface is named " + name);
  }
  return index;
}

/// An unconnected Unix socket polls as writable while its peer's queue is full, and each failed send raises an event.
/// So a writer waits for this socket instead, which is connected to the peer, and whose events are reported for `fd`.
result<platform::owned_descriptor> open_queue_probe(int fd, const network_kind& network, const socket_address& peer) {
  result<platform::owned_descriptor> probe = open_socket(network, AF_UNIX);
  result<void> status =
      probe ? platform::advance_connection(probe->get(), peer.data(), peer.size()).error() : probe.error();
  if (status) {
    status = forward_write_events(probe->get(), fd);
  }
  return status ? std::move(probe) : status.error();
}

class packet_socket final : public socket_resource<resource> {
 public:
  explicit packet_socket(bound_socket socket) : socket_resource(std::move(socket)) {}

  [[nodiscard]] std::string address() const { return local_.text(); }

  result<net::datagram> read_from(const context& ctx, io::bytes buffer) {
    socket_address from;
    iovec piece{buffer.data(), buffer.size()};
    msghdr message{};
    message.msg_name = from.room();
    message.msg_iov = &piece;
    message.msg_iovlen = 1;
    const result<std::size_t> got = descriptor_.perform(ctx, direction::read, [&](int number) {
      message.msg_namelen = *from.room_size();
      return platform::posix_call([&] { return ::recvmsg(number, &message, 0); });
    });
    if (!got) {
      return failed("read", got.error());
    }
    *from.room_size() = message.msg_namelen;
    if ((message.msg_flags & MSG_TRUNC) != 0) {
      return failed("read", make_truncation_error(from, *got));
    }
    return net::datagram{*got, from.text()};
  }

  result<std::size_t> write_to(const context& ctx, io::const_bytes data, std::string_view address) {
    const result<socket_address> peer = choose_peer(ctx, address);
    platform::owned_descriptor probe;
    const auto send = [&](int fd) -> result<std::size_t> {
      if (probe.get() >= 0 && !platform::is_ready(probe.get(), readiness_for(direction::write))) {
        return platform::would_block;
      }
      result<std::size_t> count = platform::posix_call(
          [&] { return ::sendto(fd, data.data(), data.size(), MSG_NOSIGNAL, peer->data(), peer->size()); });
      // If it is not writable its own send buffer is full, and the poller reports when that changes.
      if (network_.family == AF_UNIX && count.error() == platform::would_block &&
          platform::is_ready(fd, readiness_for(direction::write))) {
        result<platform::owned_descriptor> opened = open_queue_probe(fd, network_, *peer);
        if (!opened) {
          return opened.error();
        }
        probe = std::move(*opened);
      }
      return count;
    };
    result<std::size_t> sent = peer ? descriptor_.perform(ctx, direction::write, send) : peer.error();
    if (!sent) {
      return in_operation("write " + subject() + "->" + std::string(address), worded(sent.error()));
    }
    return sent;
  }

  result<void> change_membership(platform::membership_change change, std::string_view group,
                                 std::string_view interface_name) {
    const char* const operation = change == platform::membership_change::join ? "join_group" : "leave_group";
    const std::optional<socket_address> address = socket_address::of_ip(std::string(trim(group)));
    if (!address || !address->is_multicast()) {
      return failed(operation, error(std::errc::invalid_argument, std::string(group) + " is not a multicast address"));
    }
    const result<std::uint32_t> index = parse_interface_name(interface_name);
    const auto apply = [&](int fd) {
      return platform::change_membership(fd, change, address->data(), address->size(), *index);
    };
    return named(operation, index ? descriptor_.use(apply) : index.error());
  }

  result<void> set_multicast_options(const net::multicast_options& options) {
    if (options.hop_limit < 0 || options.hop_limit > UINT8_MAX) {
      return failed("set", error(std::errc::invalid_argument,
                                 std::format("hop_limit {} is not between 0 and 255", options.hop_limit)));
    }
    const result<std::uint32_t> index = parse_interface_name(options.interface_name);
    const auto apply = [&](int fd) {
      const auto configure = [&](int family) {
        return platform::configure_multicast(fd, family, *index, options.hop_limit, options.loopback);
      };
      const result<void> status = configure(local_.family());
      return status && is_dual_stack() ? configure(AF_INET) : status;
    };
    return named("set", index ? descriptor_.use(apply) : index.error());
  }

 private:
  [[nodiscard]] bool is_dual_stack() const noexcept {
    return local_.family() == AF_INET6 && local_.is_wildcard() && network_.family == AF_UNSPEC;
  }

  /// The first of the addresses that this socket can reach.
  result<socket_address> choose_peer(const context& ctx, std::string_view address) const {
    const result<std::vector<socket_address>> found = look_up(ctx, network_, address, address_use::connect);
    if (!found) {
      return found.error();
    }
    if (is_dual_stack()) {
      return found->front().mapped_to_ipv6();
    }
    const auto same_family = std::ranges::find(*found, local_.family(), &socket_address::family);
    if (same_family == found->end()) {
      return std::errc::address_family_not_supported;
    }
    return *same_family;
  }
};

result<net::packet_conn> make_packet_conn(result<bound_socket> socket) {
  if (!socket) {
    return socket.error();
  }
  return handle_access::adopt<net::packet_conn>(new packet_socket(std::move(*socket)));
}

}  // namespace
}  // namespace detail

namespace net {

using detail::packet_socket;
using detail::platform::membership_change;

result<datagram> packet_conn::read_from(const context& ctx, io::bytes buffer) const {
  return static_cast<packet_socket&>(core()).read_from(ctx, buffer);
}

result<std::size_t> packet_conn::write_to(const context& ctx, io::const_bytes data, std::string_view address) const {
  return static_cast<packet_socket&>(core()).write_to(ctx, data, address);
}

std::string packet_conn::address() const { return static_cast<packet_socket&>(core()).address(); }

result<void> packet_conn::join_group(std::string_view group, std::string_view interface_name) const {
  return static_cast<packet_socket&>(core()).change_membership(membership_change::join, group, interface_name);
}

result<void> packet_conn::leave_group(std::string_view group, std::string_view interface_name) const {
  return static_cast<packet_socket&>(core()).change_membership(membership_change::leave, group, interface_name);
}

result<void> packet_conn::set_multicast_options(const multicast_options& options) const {
  return static_cast<packet_socket&>(core()).set_multicast_options(options);
}

result<packet_conn> listen_packet(const context& ctx, std::string_view network, std::string_view address,
                                  const listen_options& options) {
  using namespace detail;
  return make_packet_conn(bind_socket(ctx, network, address, socket_role::exchanges_datagrams, options));
}

result<packet_conn> adopt_packet_conn(int descriptor) {
  using namespace detail;
  return make_packet_conn(adopt_socket(descriptor, socket_role::exchanges_datagrams));
}

}  // namespace net
}  // namespace weft
