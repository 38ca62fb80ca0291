// Dialling is written as tasks, which `net::dial` runs on its caller's stack.
#include <algorithm>
#include <optional>
#include <vector>

#include "net/socket.hpp"
#include "weft/async/chan.hpp"
#include "weft/async/task.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft {
namespace detail {
namespace {

/// The time before the next address is tried too, as in Go.
constexpr duration fallback_delay = std::chrono::milliseconds(300);

struct dial_plan {
  const network_kind* network;
  const net::dial_options* options;
  std::vector<socket_address> remote_addresses;
  std::vector<socket_address> local_addresses;  ///< Empty, or with one for the family of each remote address.
};

result<dial_plan> make_dial_plan(const context& ctx, std::string_view network_name, std::string_view address,
                                 const net::dial_options& options) {
  const result<const network_kind*> network = find_network(network_name);
  result<std::vector<socket_address>> remote =
      network ? look_up(ctx, **network, address, address_use::connect) : network.error();
  if (!remote) {
    return remote.error();
  }
  if (options.local_address.empty()) {
    return dial_plan{*network, &options, std::move(*remote), {}};
  }
  result<std::vector<socket_address>> local = look_up(ctx, **network, options.local_address, address_use::bind);
  if (!local) {
    return in_operation("local_address " + options.local_address, local.error());
  }
  std::erase_if(*remote, [&](const socket_address& candidate) {
    return std::ranges::find(*local, candidate.family(), &socket_address::family) == local->end();
  });
  if (remote->empty()) {
    return error(std::errc::address_family_not_supported,
                 "no address has the IP version of local_address " + options.local_address);
  }
  return dial_plan{*network, &options, std::move(*remote), std::move(*local)};
}

result<platform::owned_descriptor> open_client_socket(const dial_plan& plan, int family) {
  result<platform::owned_descriptor> socket = open_socket(*plan.network, family);
  const result<void> status =
      socket ? apply_socket_options(socket->get(), plan.options->reuse_port, plan.options->control) : socket.error();
  if (!status) {
    return status.error();
  }
  if (!plan.local_addresses.empty()) {
    const socket_address& local = *std::ranges::find(plan.local_addresses, family, &socket_address::family);
    if (const auto bound = platform::posix_call([&] { return ::bind(socket->get(), local.data(), local.size()); });
        !bound) {
      return in_operation("bind " + plan.options->local_address, bound.error());
    }
  }
  return socket;
}

task<result<net::conn>> connect_to(const context& ctx, const dial_plan& plan, const socket_address& remote) {
  result<platform::owned_descriptor> opened = open_client_socket(plan, remote.family());
  if (!opened) {
    co_return opened.error();
  }
  auto* const socket = new socket_connection({plan.network, std::move(*opened), {}}, remote);
  net::conn connection = handle_access::adopt<net::conn>(socket);
  if (const result<void> status = co_await socket->connect(ctx); !status) {
    co_return status.error();
  }
  co_return connection;
}

task<> report_attempt(const context& ctx, const dial_plan& plan, std::size_t index,
                      const chan<result<net::conn>>& outcomes) {
  result<net::conn> outcome = errc::failed;
  try {
    outcome = co_await connect_to(ctx, plan, plan.remote_addresses[index]);
  } catch (const std::exception&) {  // From the `control` function.
    outcome = error(std::current_exception());
  }
  outcomes.send(std::move(outcome));
}

/// An address that never answers costs `fallback_delay`, not a timeout. If all fail, the first failure is returned.
task<result<net::conn>> race_to_connect(const context& ctx, const dial_plan& plan) {
  const std::size_t address_count = plan.remote_addresses.size();
  const chan<result<net::conn>> outcomes(address_count);
  const cancel_context race = ctx.with_cancel();
  wait_group attempts;
  const defer cancel_attempts{[&] { race.cancel(); }};
  error first_failure;
  for (std::size_t started = 0, failed = 0; failed < address_count;) {
    if (started < address_count) {
      attempts.go(report_attempt(race, plan, started++, outcomes));
    }
    std::optional<result<net::conn>> outcome;
    co_await async::select(
        on_recv(outcomes, [&](std::optional<result<net::conn>> received) { outcome = std::move(received); }),
        on_timeout(started < address_count ? fallback_delay : duration::max(), [] {}));
    if (outcome && (*outcome || ctx.error())) {
      co_return *outcome ? std::move(*outcome) : ctx.error();
    }
    if (outcome && failed++ == 0) {
      first_failure = outcome->error();
    }
  }
  co_return first_failure;
}

task<result<net::conn>> dial_address(const context& ctx, std::string_view network, std::string_view address,
                                     const net::dial_options& options) {
  const result<dial_plan> plan = make_dial_plan(ctx, network, address, options);
  if (!plan) {
    co_return at_address("dial", network, address, plan.error());
  }
  task<result<net::conn>> connecting = plan->remote_addresses.size() == 1
                                           ? connect_to(ctx, *plan, plan->remote_addresses.front())
                                           : race_to_connect(ctx, *plan);
  result<net::conn> connection = co_await connecting;
  if (!connection) {
    co_return at_address("dial", network, address, connection.error());
  }
  co_return connection;
}

}  // namespace
}  // namespace detail

result<net::conn> net::dial(const context& ctx, std::string_view network, std::string_view address,
                            const dial_options& options) {
  return detail::dial_address(ctx, network, address, options).get();
}

task<result<net::conn>> async::dial(context ctx, std::string network, std::string address, net::dial_options options) {
  co_return co_await detail::dial_address(ctx, network, address, options);
}

task<result<net::conn>> async::dial(std::string network, std::string address, net::dial_options options) {
  return dial(context(), std::move(network), std::move(address), std::move(options));
}

}  // namespace weft
