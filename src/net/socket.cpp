#include "net/socket.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <climits>
#include <format>
#include <utility>

#include "async/descriptor_wait.hpp"
#include "platform/socket.hpp"
#include "weft/async/task.hpp"

namespace weft::detail {
namespace {

using platform::owned_descriptor;
using platform::posix_call;
using platform::set_socket_option;

constexpr std::chrono::seconds default_keep_alive{15};

/// The socket works without these, so failures are ignored.
void set_tcp_defaults(int fd) {
  static_cast<void>(set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1));
  static_cast<void>(platform::set_keep_alive(fd, default_keep_alive));
}

result<void> check_socket_role(const platform::socket_properties& properties, socket_role role) {
  if (properties.is_listening != (role == socket_role::accepts)) {
    return error(std::errc::invalid_argument, properties.is_listening ? "the socket is listening; use adopt_listener"
                                                                      : "the socket is not listening");
  }
  if (role == socket_role::exchanges_datagrams && properties.type != SOCK_DGRAM) {
    return error(std::errc::invalid_argument, "not a datagram socket; use adopt_conn");
  }
  return {};
}

result<bound_socket> bind_to(const network_kind& network, const socket_address& local, socket_role role,
                             const net::listen_options& options) {
  result<owned_descriptor> opened = open_socket(network, local.family());
  if (!opened) {
    return opened.error();
  }
  const int number = opened->get();
  result<void> step;
  if (local.family() == AF_INET6) {
    step = set_socket_option(number, IPPROTO_IPV6, IPV6_V6ONLY, network.family == AF_INET6 ? 1 : 0);
  }
  if (step && (network.is_tcp() || local.is_multicast())) {
    step = set_socket_option(number, SOL_SOCKET, SO_REUSEADDR, 1);
  }
  if (step && network.type == SOCK_DGRAM && network.family != AF_UNIX) {
    step = set_socket_option(number, SOL_SOCKET, SO_BROADCAST, 1);
  }
  if (step) {
    step = apply_socket_options(number, options.reuse_port, options.control);
  }
  if (step) {
    step = posix_call([&] { return ::bind(number, local.data(), local.size()); }).error();
  }
  if (step && role == socket_role::accepts) {
    const int backlog = options.backlog != 0 ? options.backlog : UINT16_MAX;  // The system's limit holds.
    step = posix_call([&] { return ::listen(number, backlog); }).error();
  }
  if (!step) {
    return step.error();
  }
  return bound_socket{&network, std::move(*opened), socket_address::of_socket(number)};
}

result<bound_socket> bind_to_first(const context& ctx, const network_kind& network, std::string_view address,
                                   socket_role role, const net::listen_options& options) {
  if (options.backlog < 0) {
    return error(std::errc::invalid_argument, std::format("backlog is negative: {}", options.backlog));
  }
  if ((network.type == SOCK_DGRAM) != (role == socket_role::exchanges_datagrams)) {
    return error(std::errc::invalid_argument,
                 network.type == SOCK_DGRAM ? "this network takes listen_packet" : "this network takes listen");
  }
  const result<std::vector<socket_address>> found = look_up(ctx, network, address, address_use::bind);
  if (!found) {
    return found.error();
  }
  // A later address stands in only for one that this machine does not have, never for one that is taken.
  for (const socket_address* each = found->data();; ++each) {
    result<bound_socket> bound = bind_to(network, *each, role, options);
    if (each == &found->back() || (bound.error() != std::errc::address_family_not_supported &&
                                   bound.error() != std::errc::address_not_available)) {
      return bound;
    }
  }
}

}  // namespace

result<owned_descriptor> open_socket(const network_kind& network, int family) {
  // The poller comes first, so that it has its descriptors before connections use them all up.
  if (const result<void> started = start_poller(); !started) {
    return started.error();
  }
  result<owned_descriptor> opened =
      platform::posix_open([&] { return ::socket(family, network.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  if (opened && network.is_tcp()) {
    set_tcp_defaults(opened->get());
  }
  return opened;
}

result<void> apply_socket_options(int fd, bool reuse_port, const net::control_function& control) {
  const result<void> status = reuse_port ? set_socket_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) : result<void>();
  return status && control ? control(fd) : status;
}

result<bound_socket> adopt_socket(int fd, socket_role role) {
  const result<platform::socket_properties> properties = platform::get_socket_properties(fd);
  const result<const network_kind*> network =
      properties ? find_network(properties->family, properties->type) : properties.error();
  result<void> status = network ? check_socket_role(*properties, role) : network.error();
  if (status) {
    status = start_poller();
  }
  if (status) {
    status = platform::prepare_inherited_socket(fd);
  }
  if (!status) {
    return in_operation(std::format("adopt descriptor {}", fd), status.error());
  }
  if ((*network)->is_tcp()) {
    set_tcp_defaults(fd);
  }
  return bound_socket{*network, owned_descriptor(fd), socket_address::of_socket(fd)};
}

error make_truncation_error(const socket_address& sender, std::size_t buffer_size) {
  const std::string origin = sender.text().empty() ? "" : " from " + sender.text();
  return error(errc::too_long, std::format("datagram{} is longer than {} bytes", origin, buffer_size))
      .with_transferred(buffer_size);
}

result<bound_socket> bind_socket(const context& ctx, std::string_view network, std::string_view address,
                                 socket_role role, const net::listen_options& options) {
  const result<const network_kind*> kind = find_network(network);
  result<bound_socket> bound = kind ? bind_to_first(ctx, **kind, address, role, options) : kind.error();
  if (!bound) {
    return at_address("listen", network, address, bound.error());
  }
  return bound;
}

task<result<void>> socket_connection::connect(const context& ctx) {
  bool is_backlog_full = false;
  const auto attempt = [&](int fd) -> result<void> {
    const result<bool> is_connected = platform::advance_connection(fd, remote_.data(), remote_.size());
    if (!is_connected) {
      is_backlog_full = is_connected.error() == platform::would_block;
      return is_backlog_full ? error() : is_connected.error();
    }
    if (!*is_connected) {
      return platform::would_block;
    }
    local_ = socket_address::of_socket(fd);
    return {};
  };
  const result<void> status = co_await descriptor_wait(descriptor_, ctx, direction::write, attempt);
  if (is_backlog_full) {
    co_return network_.family == AF_UNIX ? error(platform::would_block, "the listener's backlog is full")
                                         : error(platform::would_block);
  }
  // If nothing listens on a local port, the system may pick that very port to call from.
  co_return status&& network_.is_tcp() && local_ == remote_ ? std::errc::connection_refused : status.error();
}

// In TCP a short read shows that nothing is left. A full one shows nothing, and a program that reads messages of known
// sizes makes no other kind. Once that has cost a few calls, the system is asked to tell.
result<std::size_t> socket_connection::receive_stream(int number, io::bytes buffer, bool& drained) {
  constexpr std::uint8_t enough_waste = 3;
  result<std::size_t> got = wasted_reads_ == enough_waste ? platform::receive_reporting(number, buffer, drained)
                                                          : platform::receive_bytes(number, buffer);
  const std::size_t count = got.value_or(0U);
  const bool was_wasted = std::exchange(last_read_was_full_, count == buffer.size()) && !got;
  if (was_wasted && wasted_reads_ < enough_waste && ++wasted_reads_ == enough_waste) {
    static_cast<void>(platform::report_unread_bytes(number));
  }
  drained = count != 0 && (drained || count < buffer.size());
  return got;
}

result<std::size_t> socket_connection::read_some(descriptor::turn& own, int fd, io::bytes buffer) {
  if (network_.is_tcp()) [[likely]] {
    bool drained = false;
    result<std::size_t> count = receive_stream(fd, buffer, drained);
    if (drained) {
      own.note_drained();
    }
    return count_or_end(std::move(count), buffer.size());
  }
  result<std::size_t> count =
      network_.type == SOCK_STREAM ? platform::receive_bytes(fd, buffer) : platform::receive_message(fd, buffer);
  if (count && *count > buffer.size()) {
    return make_truncation_error(remote_, buffer.size());
  }
  return network_.type == SOCK_DGRAM ? std::move(count) : count_or_end(std::move(count), buffer.size());
}

result<std::size_t> socket_connection::write_some(int fd, std::span<const iovec> pieces) {
  return platform::send_bytes(fd, pieces);
}

result<std::size_t> socket_connection::write(const context& ctx, std::span<const io::const_bytes> pieces) {
  if (!must_join(pieces)) [[likely]] {
    return descriptor_stream::write(ctx, pieces);
  }
  std::string message;
  for (const io::const_bytes piece : pieces) {
    message += piece.text();
  }
  return descriptor_stream::write(ctx, std::array{io::const_bytes(message)});
}

bool socket_connection::poll_write(write_request& request, wait_stage stage) {
  // NOLINTNEXTLINE(bugprone-parent-virtual-call): the default calls `write`, which joins the pieces.
  return must_join(request.pieces) ? stream::poll_write(request, stage) : descriptor_stream::poll_write(request, stage);
}

result<void> socket_connection::shut_down(direction way) {
  return named("close", descriptor_.use([way](int number) -> result<void> {
    race_release(&io_token);
    return posix_call([&] { return ::shutdown(number, way == direction::read ? SHUT_RD : SHUT_WR); }).error();
  }));
}

result<void> socket_connection::set_no_delay(bool enabled) {
  return named("set", descriptor_.use([enabled](int number) {
    return set_socket_option(number, IPPROTO_TCP, TCP_NODELAY, enabled ? 1 : 0);
  }));
}

result<void> socket_connection::set_keep_alive(std::chrono::seconds period) {
  return named("set", descriptor_.use([period](int number) { return platform::set_keep_alive(number, period); }));
}

result<void> socket_connection::set_linger(std::chrono::seconds time) {
  const auto seconds = static_cast<int>(std::clamp<std::chrono::seconds::rep>(time.count(), 0, INT_MAX));
  const linger choice{.l_onoff = time.count() >= 0 ? 1 : 0, .l_linger = seconds};
  return named("set",
               descriptor_.use([&](int number) { return set_socket_option(number, SOL_SOCKET, SO_LINGER, choice); }));
}

}  // namespace weft::detail
