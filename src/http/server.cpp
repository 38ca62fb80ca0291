#include "weft/http/server.hpp"

#include <algorithm>

#include "http/server_connection.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft {
namespace detail {
namespace {

/// Whether a listener is of no more use after this. Anything else is a shortage, or one connection's trouble.
bool ends_listening(const error& failure) {
  return failure == errc::closed || failure == std::errc::timed_out || failure == std::errc::invalid_argument ||
         failure == std::errc::bad_file_descriptor || failure == std::errc::not_a_socket;
}

/// Succeeds when the server is told to drain.
result<void> accept_all(http_server& server, exchange_pool& exchanges, const net::listener& listener,
                        wait_group& connections) {
  constexpr duration shortest_pause = std::chrono::milliseconds(5);
  constexpr duration longest_pause = std::chrono::seconds(1);
  const go_options each{.stack_size = server.handler_stack_size};
  for (duration pause = shortest_pause;;) {
    if (result<net::conn> accepted = listener.accept(server.draining)) {
      connections.go(each, serve_connection(server, exchanges, std::move(*accepted)));
      pause = shortest_pause;
    } else if (server.draining.error()) {
      return {};
    } else if (ends_listening(accepted.error())) {
      return accepted.error();
    } else {
      server.log("http: " + accepted.error().message() + "; trying again");
      static_cast<void>(sleep(server.draining, pause));
      pause = std::min(pause * 2, longest_pause);
    }
  }
}

}  // namespace

}  // namespace detail

result<void> http::serve(const context& ctx, const net::listener& listener, const handler& action,
                         const server_options& options) {
  if (!action) {
    panic("http: nil handler");
  }
  detail::http_server server(ctx, action, options);
  detail::exchange_pool exchanges;
  const context_callback link = ctx.after_func([draining = server.draining] { draining.cancel(); });
  wait_group connections;
  const defer stop_all{[&] {
    link.stop();
    server.draining.cancel();
    server.aborting.cancel();
  }};

  const result<void> accepted = detail::accept_all(server, exchanges, listener, connections);
  server.draining.cancel();
  listener.close();

  error drain_failure;
  const cancel_context drained = context().with_cancel();
  wait_group watchdog;
  if (options.drain_timeout.positive()) {
    watchdog.go([&] {
      if (sleep(drained, options.drain_timeout)) {
        drain_failure = {errc::deadline_exceeded, "http: requests were still under way at drain_timeout"};
        server.abort_requests(drain_failure);
      }
    });
  }
  connections.wait();
  drained.cancel();
  watchdog.wait();
  return accepted ? drain_failure : accepted.error();
}

}  // namespace weft
