#include "tls/linger.hpp"

#include <algorithm>
#include <array>

#include "platform/socket.hpp"
#include "weft/net/descriptors.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {
namespace {

constexpr duration foreground_linger_time = std::chrono::milliseconds(250);
constexpr duration background_linger_time = std::chrono::seconds(30);

/// Returns true if closing is safe: all output is acknowledged, or no more input can come.
bool discard_pending_input(int fd) {
  constexpr int max_read_count = 16;
  std::array<std::byte, 4096> buffer;
  for (int i = 0; i < max_read_count; ++i) {
    const result<std::size_t> count = platform::receive_bytes(fd, buffer);
    if (count.error() == platform::would_block) {
      break;
    }
    if (count.value_or(0U) == 0) {
      return true;
    }
  }
  return platform::count_unacknowledged_bytes(fd).value_or(0U) == 0;
}

/// False at the timeout. An acknowledgement raises no event, so it checks at growing intervals.
bool await_acknowledgement(const net::conn& socket, duration timeout) {
  const time_point deadline = now() + timeout;
  for (duration delay = std::chrono::microseconds(500); !discard_pending_input(socket.native_handle());
       delay = std::min(2 * delay, timeout / 8)) {
    if (now() >= deadline) {
      return false;
    }
    socket.set_read_deadline(std::min(deadline, now() + delay));
    static_cast<void>(socket.wait_readable());
  }
  return true;
}

}  // namespace

platform::owned_descriptor duplicate_if_unacknowledged(int fd) {
  if (fd < 0 || discard_pending_input(fd)) {
    return {};
  }
  return platform::duplicate(fd).value_or(platform::owned_descriptor());
}

void linger_until_acknowledged(platform::owned_descriptor socket) {
  if (socket.get() < 0) {
    return;
  }
  result<net::conn> connection = net::adopt_conn(socket.get());
  if (!connection) {
    return;
  }
  static_cast<void>(socket.release());
  if (!await_acknowledgement(*connection, foreground_linger_time)) {
    go({.name = "tls linger"},
       [connection = std::move(*connection)] { await_acknowledgement(connection, background_linger_time); });
  }
}

}  // namespace weft::detail
