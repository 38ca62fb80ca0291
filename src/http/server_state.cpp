#include "http/server_state.hpp"

#include <algorithm>
#include <cstdio>
#include <format>
#include <mutex>

#include "http/text.hpp"
#include "traceback/traceback.hpp"
#include "weft/sched/detail/shard.hpp"
#include "weft/sched/go.hpp"
#include "weft/sched/thread.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft::detail {

http_server::http_server(const context& ctx, const http::handler& handler, const http::server_options& server_options)
    : action(handler), options(server_options), aborting(ctx.without_cancel().with_cancel()), shards_(shard_count()) {}

void http_server::log(std::string line, std::string_view tracebacks) const {
  std::ranges::replace_if(line, is_control, ' ');
  if (!tracebacks.empty()) {
    line.append("\n").append(without_blanks(tracebacks));
  }
  if (options.log) {
    options.log(line);
  } else {
    blocking([&] { std::fprintf(stderr, "%s\n", line.c_str()); });
  }
}

template <std::invocable<const http_server::active_request&> Visit>
void http_server::for_each_request(Visit visit) {
  for (shard& current : shards_) {
    const std::scoped_lock lock(current.lock);
    for (const active_request* request = current.requests.front(); request != nullptr; request = request->next) {
      visit(*request);
    }
  }
}

void http_server::abort_requests(const error& cause) {
  constexpr std::size_t max_traceback_count = 100;
  std::vector<std::uint64_t> goroutines;
  for_each_request([&](const active_request& request) { goroutines.push_back(request.goroutine); });
  const std::string line = std::format("{}: {}", cause.message(), goroutines.size());
  goroutines.resize(std::min(goroutines.size(), max_traceback_count));
  const std::string stacks =
      tracebacks([&](const goroutine_view& view) { return std::ranges::contains(goroutines, view.id); });

  // A request that registers after this pass sees the cancellation.
  aborting.cancel(cause);
  std::vector<net::conn> transports;
  for_each_request([&](const active_request& request) { transports.push_back(request.transport); });
  wait_group closers;  // Closing a TLS connection can wait.
  for (const net::conn& transport : transports) {
    closers.go([&transport] { transport.close(); });
  }
  closers.wait();
  log(line, stacks);
}

http_server::active_request::active_request(http_server& server, const net::conn& connection)
    : goroutine(goroutine_id()),
      transport(connection),
      shard_(server.shards_[shard_hint() & (server.shards_.size() - 1)]) {
  {
    const std::scoped_lock lock(shard_.lock);
    shard_.requests.push_back(*this);
  }
  if (server.aborting.error()) [[unlikely]] {
    transport.close();
  }
}

http_server::active_request::~active_request() {
  const std::scoped_lock lock(shard_.lock);
  shard_.requests.erase(*this);
}

}  // namespace weft::detail
