// A TLS connection is an ordinary `net::conn`. A failure of the protocol or of verification is
// `std::errc::protocol_error`, and lasts. A read or a handshake that timed out or was cancelled may be repeated; a
// write that failed on its way has cut a record short, so later writes fail too.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/net/conn.hpp"
#include "weft/net/listener.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class tls_endpoint;

}  // namespace detail

namespace tls {

/// As the members of the same names in `config`.
struct certificate_files {
  std::string cert_file = {};
  std::string key_file = {};
};

/// The files are in PEM format.
struct config {
  /// This side's certificate, and then its chain. A server needs one.
  std::string cert_file = {};
  /// Its key, not encrypted. By default it is looked for in `cert_file`.
  std::string key_file = {};
  /// Whom to trust. For a client that is by default the system's store. A server that has one admits only clients with
  /// a certificate that it vouches for.
  std::string ca_file = {};
  /// The name or IP address that a client expects in the certificate. By default it is the host that is dialled.
  std::string server_name = {};
  /// For ALPN, the most preferred first.
  std::vector<std::string> protocols = {};
  /// For the key exchange, by OpenSSL's names, such as "X25519". By default the system's configuration chooses them.
  std::vector<std::string> groups = {};
  /// A client accepts any certificate, and so anybody on the path can read and change the traffic.
  bool insecure_skip_verify = false;
  /// More certificates for a server. It presents the first that lists the name that the client asks for (SNI), or else
  /// the first with a matching wildcard, or else the first of all. `cert_file` comes before these, and may be empty.
  std::vector<certificate_files> certificates = {};
  /// A new connection reloads the files if they have changed, checking at most this often. Zero turns that off. If they
  /// fail to load, the previous ones stay in use and the error goes to the standard error.
  duration reload_interval = std::chrono::seconds(1);
  /// How long a server encrypts session tickets with one key. It accepts those tickets for as long again.
  duration ticket_key_interval = std::chrono::hours(2);
};

/// What a handshake has settled.
struct session {
  std::string version;       ///< "TLSv1.2" or "TLSv1.3".
  std::string cipher;        ///< Its standard name.
  std::string protocol;      ///< Chosen by ALPN, or empty.
  std::string server_name;   ///< What the client asked for. Empty if that was an IP address.
  std::string peer_subject;  ///< Of the peer's certificate if it was verified, as in "CN=alice,O=Example".
  bool resumed = false;      ///< Whether it continues an earlier session.
};

/// Connects over TCP and shakes hands. The context covers both, but not the connection.
result<net::conn> dial(const context& ctx, std::string_view address, const config& settings = {});
inline result<net::conn> dial(std::string_view address, const config& settings = {}) {
  return dial({}, address, settings);
}

/// A handle to a client configuration whose files are loaded. It resumes the sessions of its earlier connections.
class dialer {
 public:
  static result<dialer> load(const config& settings);

  /// As `tls::dial`.
  result<net::conn> dial(const context& ctx, std::string_view address) const;
  result<net::conn> dial(std::string_view address) const { return dial({}, address); }
  /// The same for a task, from <weft/async.hpp>.
  task<result<net::conn>> dial_async(context ctx, std::string address) const;

 private:
  dialer() = default;

  std::shared_ptr<const detail::tls_endpoint> endpoint_;
};

/// Its `accept` never waits for a handshake: that happens in a connection's first read or write, under its deadlines.
result<net::listener> listen(net::listener transport, const config& settings);

/// Loads the files of a listener from `tls::listen` again, for new connections. A failure changes nothing.
result<void> reload(const net::listener& listener);

/// One side of TLS over a connection that exists, and that nothing else may use from now on. The handshake is left to
/// the first read or write. A client needs `server_name`.
result<net::conn> client(net::conn transport, const config& settings);
result<net::conn> server(net::conn transport, const config& settings);

/// Completes the handshake, if that is still to do. Fails with `std::errc::invalid_argument` if it is no TLS
/// connection.
result<session> handshake(const context& ctx, const net::conn& secured);
inline result<session> handshake(const net::conn& secured) { return handshake({}, secured); }

}  // namespace tls

// `tls::dial` and `tls::handshake` for a task, from <weft/async.hpp>.
namespace async {

task<result<net::conn>> dial_tls(context ctx, std::string address, tls::config settings = {});
task<result<net::conn>> dial_tls(std::string address, tls::config settings = {});

task<result<tls::session>> handshake(context ctx, net::conn secured);
task<result<tls::session>> handshake(net::conn secured);

}  // namespace async
}  // namespace weft

#pragma GCC visibility pop
