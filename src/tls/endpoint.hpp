#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tls/role.hpp"
#include "weft/tls/tls.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// A handle to a configuration with its files loaded, for any number of connections at once.
class tls_endpoint {
 public:
  static result<tls_endpoint> load(const tls::config& settings, tls_role role);

  /// Leaves the handshake to the first use. A client expects `host`, unless its configuration names a server.
  result<net::conn> secure(net::conn transport, std::string_view host = {}) const;

  /// For a client that has dialled `address`: secures the connection, and shakes hands.
  result<net::conn> connect(const context& ctx, net::conn transport, std::string_view address) const;
  /// The same for a task.
  task<result<net::conn>> connect_async(const context& ctx, net::conn transport, std::string_view address) const;

  /// Loads the files again, for new connections. A failure changes nothing.
  result<void> reload() const;

 private:
  class shared_state;

  tls_endpoint() = default;

  std::shared_ptr<shared_state> state_;
};

/// Sets the ALPN protocols of a server's TLS connection whose configuration has none, before its handshake. `list` is
/// static, and in ALPN's wire format. It does nothing to any other kind of connection.
void set_default_protocols(const net::conn& transport, const char* list);

}  // namespace weft::detail

#pragma GCC visibility pop
