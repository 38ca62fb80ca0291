#pragma once

#include <string>
#include <string_view>

#include "weft/net/conn.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

/// What stands behind a `net::listener`.
class acceptor : public resource {
 public:
  virtual result<net::conn> accept(const context& ctx) = 0;
  /// The same for a task. Unless overridden, it waits on the stack.
  virtual task<result<net::conn>> accept_async(const context& ctx);
  [[nodiscard]] virtual std::string address() const = 0;
};

}  // namespace detail

namespace net {

/// Go's `net.Listener`, as a handle. The last copy closes it, which also removes a Unix socket's file.
class listener : public detail::closable<detail::io_handle<detail::acceptor>> {
 public:
  /// Waits for the next connection. After a failure such as `std::errc::too_many_files_open` that is still queued, so
  /// pause before trying again.
  result<conn> accept(const context& ctx = {}) const { return core().accept(ctx); }

  /// As `dial` takes it, with the port that the system chose.
  [[nodiscard]] std::string address() const { return core().address(); }
};

/// Listens on "tcp", "unix" or "unixpacket". With no host that is on every interface, over IPv4 and IPv6. Port 0 has
/// the system choose one.
result<listener> listen(const context& ctx, std::string_view network, std::string_view address,
                        const listen_options& options = {});
inline result<listener> listen(std::string_view network, std::string_view address, const listen_options& options = {}) {
  return listen(context(), network, address, options);
}

}  // namespace net

namespace async {

/// `listener.accept` for a task, from <weft/async.hpp>.
task<result<net::conn>> accept(context ctx, net::listener listener);
task<result<net::conn>> accept(net::listener listener);

}  // namespace async
}  // namespace weft

template <>
struct std::hash<weft::net::listener> : weft::detail::handle_hash {};

#pragma GCC visibility pop
