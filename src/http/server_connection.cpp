#include "http/server_connection.hpp"

#include "http/http2_server.hpp"
#include "http/metrics.hpp"
#include "tls/endpoint.hpp"
#include "weft/async/io.hpp"

namespace weft::detail {
namespace {

void serve_available_requests(http_server& server, exchange_pool& exchanges, server_connection& connection) {
  const std::optional<panic_info> thrown = recover([&] {
    std::unique_ptr<http1_exchange> exchange = exchanges.get();
    if (exchange == nullptr) {
      exchange = std::make_unique<http1_exchange>(server);
    }
    exchange->serve(connection);
    exchanges.put(std::move(exchange));
  });
  if (thrown) {
    connection.state = connection_state::closed;
    server.log("http: panic serving a connection: " + thrown->message());
  } else if (connection.state == connection_state::idle) {
    connection.transport.set_read_deadline(deadline_in(server.options.idle_timeout));
  }
}

}  // namespace

task<> serve_connection(http_server& server, exchange_pool& exchanges, net::conn transport) {
  server_connection connection{
      .transport = std::move(transport), .draining = server.draining.with_cancel(), .peer = {}};
  add_to_counter(http_counter::accepted_connections);
  add_to_counter(http_counter::open_connections);
  const defer close_connection{[&] {
    add_to_counter(http_counter::open_connections, -1);
    if (connection.state != connection_state::hijacked) {
      connection.transport.close();
    }
  }};
  connection.peer.address = connection.transport.remote_address();
  set_default_protocols(connection.transport, "\x02h2\x08http/1.1");
  connection.transport.set_deadline(deadline_in(server.options.read_header_timeout));

  context idle_context = connection.draining;
  while (connection.state == connection_state::accepted || connection.state == connection_state::idle) {
    // Any other failure recurs in the first read, which handles it.
    const std::error_code failure = (co_await wait_for_input_event(idle_context, connection.transport)).error().code();
    if (failure == errc::canceled) {
      idle_context = context().with_timeout(drain_grace_period);
    } else if (failure == std::errc::timed_out) {
      co_return;
    } else {
      serve_available_requests(server, exchanges, connection);
    }
  }
  if (connection.state == connection_state::http2) {
    co_await serve_http2(server, connection.transport, connection.peer, std::move(connection.http2_input));
  }
}

}  // namespace weft::detail
