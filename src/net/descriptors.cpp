#include "weft/net/descriptors.hpp"

#include <format>

#include "net/socket.hpp"
#include "platform/socket.hpp"

namespace weft {
namespace detail {
namespace {

result<socket_connection*> get_unix_socket(const net::conn& connection) {
  auto* const socket = dynamic_cast<socket_connection*>(&handle_access::require_core(connection));
  if (socket == nullptr || socket->get_network().family != AF_UNIX) {
    return error(std::errc::invalid_argument, "descriptors can only be passed over a Unix socket");
  }
  return socket;
}

result<std::size_t> send_message(const context& ctx, descriptor& socket, io::const_bytes data,
                                 std::span<const int> descriptors) {
  if (data.empty()) {
    return error(std::errc::invalid_argument, "descriptors need at least one byte of data");
  }
  if (descriptors.size() > platform::max_passed_descriptors) {
    return error(std::errc::invalid_argument, std::format("{} descriptors exceed the limit of {}", descriptors.size(),
                                                          platform::max_passed_descriptors));
  }
  descriptor::turn own(socket, ctx, direction::write);
  for (std::size_t offset = 0; offset < data.size(); descriptors = {}) {
    const result<std::size_t> count =
        own.retry([&](int fd) { return platform::send_with_descriptors(fd, data.subspan(offset), descriptors); });
    if (!count) {
      return count.error().with_transferred(offset);
    }
    offset += *count;
  }
  return data.size();
}

result<net::descriptor_message> receive_message(const context& ctx, socket_connection& socket, io::bytes buffer) {
  if (buffer.empty()) {
    return error(std::errc::invalid_argument, "descriptors need a buffer of at least one byte");
  }
  result<platform::received_message> received = socket.get_descriptor().perform(
      ctx, direction::read, [&](int fd) { return platform::receive_with_descriptors(fd, buffer); });
  if (!received) {
    return received.error();
  }
  if (received->is_data_truncated) {
    return make_truncation_error(socket.get_remote(), buffer.size());
  }
  if (received->has_lost_descriptors) {
    return error(std::errc::too_many_files_open, "passed descriptors were discarded: too many open files")
        .with_transferred(received->size);
  }
  if (received->size == 0 && received->descriptors.empty() && socket.get_network().type != SOCK_DGRAM) {
    return errc::eof;
  }
  net::descriptor_message message{.size = received->size, .descriptors = {}};
  message.descriptors.reserve(received->descriptors.size());
  for (platform::owned_descriptor& fd : received->descriptors) {
    message.descriptors.push_back(fd.release());
  }
  return message;
}

}  // namespace
}  // namespace detail

result<net::conn> net::adopt_conn(int descriptor) {
  using namespace detail;
  socket_address remote;
  if (const auto status =
          platform::posix_call([&] { return ::getpeername(descriptor, remote.room(), remote.room_size()); });
      !status) {
    return in_operation(std::format("adopt descriptor {}", descriptor), status.error());
  }
  result<bound_socket> socket = adopt_socket(descriptor, socket_role::connects);
  if (!socket) {
    return socket.error();
  }
  return handle_access::adopt<conn>(new socket_connection(std::move(*socket), remote));
}

result<std::size_t> net::send_descriptors(const context& ctx, const conn& connection, io::const_bytes data,
                                          const std::vector<int>& descriptors) {
  const result<detail::socket_connection*> socket = detail::get_unix_socket(connection);
  if (!socket) {
    return socket.error();
  }
  result<std::size_t> count = detail::send_message(ctx, (*socket)->get_descriptor(), data, descriptors);
  if (!count) {
    return (*socket)->describe_failure(detail::direction::write, count.error());
  }
  return count;
}

result<net::descriptor_message> net::receive_descriptors(const context& ctx, const conn& connection, io::bytes buffer) {
  const result<detail::socket_connection*> socket = detail::get_unix_socket(connection);
  if (!socket) {
    return socket.error();
  }
  result<descriptor_message> message = detail::receive_message(ctx, **socket, buffer);
  if (!message) {
    return (*socket)->describe_failure(detail::direction::read, message.error());
  }
  return message;
}

}  // namespace weft
