#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/detail/list.hpp"
#include "weft/http/server.hpp"
#include "weft/platform/detail/cpu.hpp"
#include "weft/sched/stack.hpp"
#include "weft/sync/mutex.hpp"

namespace weft::detail {

/// What the connections of one call of `serve` share.
class http_server : immovable {
 public:
  class active_request;

  /// Handlers get the values of `ctx`.
  http_server(const context& ctx, const http::handler& handler, const http::server_options& server_options);

  /// `line` may hold a client's text, so its control characters are replaced.
  void log(std::string line, std::string_view tracebacks = {}) const;
  /// Logs the tracebacks of the active requests, cancels their contexts and closes their connections.
  void abort_requests(const error& cause);

  const http::handler& action;
  const http::server_options& options;
  /// Never zero, so that a handler gets the full size however many goroutines there are.
  const std::size_t handler_stack_size = options.stack_size != 0 ? options.stack_size : default_stack_size();
  /// Cancelled when no new request is accepted. It has no parent, so that its error is always `errc::canceled`.
  const cancel_context draining = context().with_cancel();
  const cancel_context aborting;  ///< Cancelled at `drain_timeout`. The parent of the handlers' contexts.

 private:
  struct alignas(cache_line) shard {
    mutex lock;
    list<active_request> requests;
  };

  template <std::invocable<const active_request&> Visit>
  void for_each_request(Visit visit);

  std::vector<shard> shards_;
};

/// Registers the calling goroutine and its connection for `abort_requests`. An idle connection needs no entry, since
/// `draining` ends it.
class http_server::active_request : public list_link<active_request>, immovable {
 public:
  active_request(http_server& server, const net::conn& connection);
  ~active_request();

  const std::uint64_t goroutine;
  const net::conn& transport;

 private:
  shard& shard_;
};

/// What every request of a connection is told about it.
struct peer_info {
  std::string address;
  std::shared_ptr<const tls::session> tls = {};
};

}  // namespace weft::detail
