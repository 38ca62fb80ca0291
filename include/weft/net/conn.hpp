#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "weft/io/detail/handle.hpp"
#include "weft/net/options.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

/// What stands behind a `net::conn`: a socket, or a protocol over another connection.
class connection : public stream {
 public:
  [[nodiscard]] virtual std::string local_address() const = 0;
  [[nodiscard]] virtual std::string remote_address() const = 0;
  virtual result<void> shut_down(direction way) = 0;
  virtual result<void> set_no_delay(bool enabled) = 0;
  virtual result<void> set_keep_alive(std::chrono::seconds period) = 0;
  virtual result<void> set_linger(std::chrono::seconds time) = 0;
};

}  // namespace detail

namespace net {

/// Go's `net.Conn`, as a handle. The last copy closes it. Any number of goroutines and threads may use it at once:
/// reads take turns, and so do writes, each of which goes out whole.
///
/// `read`, `write`, `write_gathered`, `close`, the deadlines, `wait_readable` and `native_handle` are described in
/// weft/io/detail/handle.hpp.
class conn : public detail::closable<detail::writable<detail::readable<detail::io_handle<detail::connection>>>> {
 public:
  [[nodiscard]] std::string local_address() const { return core().local_address(); }
  [[nodiscard]] std::string remote_address() const { return core().remote_address(); }

  /// Ends one direction. After `close_write` the peer reads `errc::eof`, and can still answer.
  io::status close_write() const { return core().shut_down(detail::direction::write); }
  io::status close_read() const { return core().shut_down(detail::direction::read); }

  /// For TCP, where it starts as true: small writes are sent at once.
  io::status set_no_delay(bool enabled = true) const { return core().set_no_delay(enabled); }
  /// For TCP, where it starts as 15 s: how often an idle peer is probed. Zero turns that off.
  io::status set_keep_alive(interval period) const {
    return core().set_keep_alive(std::chrono::ceil<std::chrono::seconds>(period.length()));
  }
  /// With zero, closing drops what is unsent and resets the connection. With more, it waits that long for it to be
  /// sent. With less, as at first, the system sends it in the background.
  io::status set_linger(std::chrono::seconds time) const { return core().set_linger(time); }
};

/// Connects. A name's addresses are tried in order, the next as soon as one has failed or has taken 300 ms, and the
/// first to answer wins. The context covers the lookup and the connecting, but not the connection.
result<conn> dial(const context& ctx, std::string_view network, std::string_view address,
                  const dial_options& options = {});
inline result<conn> dial(std::string_view network, std::string_view address, const dial_options& options = {}) {
  return dial(context(), network, address, options);
}

}  // namespace net

namespace async {

/// `net::dial` for a task, from <weft/async.hpp>. It holds a stack only while the resolver looks up a name.
task<result<net::conn>> dial(context ctx, std::string network, std::string address, net::dial_options options = {});
task<result<net::conn>> dial(std::string network, std::string address, net::dial_options options = {});

}  // namespace async
}  // namespace weft

template <>
struct std::hash<weft::net::conn> : weft::detail::handle_hash {};

#pragma GCC visibility pop
