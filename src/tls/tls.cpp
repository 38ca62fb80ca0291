#include "weft/tls/tls.hpp"

#include "tls/connection.hpp"
#include "tls/endpoint.hpp"

namespace weft {
namespace detail {
namespace {

class tls_acceptor final : public acceptor {
 public:
  tls_acceptor(net::listener transport, tls_endpoint endpoint)
      : transport_(std::move(transport)), endpoint_(std::move(endpoint)) {}

  result<net::conn> accept(const context& ctx) override { return secure_accepted(transport_.accept(ctx)); }

  task<result<net::conn>> accept_async(const context& ctx) override {
    co_return secure_accepted(co_await handle_access::core(transport_)->accept_async(ctx));
  }

  result<void> reload() const { return endpoint_.reload(); }

  [[nodiscard]] std::string address() const override { return transport_.address(); }
  result<void> close() override { return transport_.close(); }
  result<void> set_deadline(direction way, time_point deadline) override {
    return handle_access::core(transport_)->set_deadline(way, deadline);
  }
  result<void> await_readiness(const context& ctx, direction way) override {
    return handle_access::core(transport_)->await_readiness(ctx, way);
  }
  [[nodiscard]] bool poll_readiness(readiness_request& request, wait_stage stage) override {
    return handle_access::core(transport_)->poll_readiness(request, stage);
  }
  [[nodiscard]] int native_handle() const noexcept override { return transport_.native_handle(); }

 private:
  result<net::conn> secure_accepted(result<net::conn> accepted) const {
    return accepted ? endpoint_.secure(std::move(*accepted)) : accepted;
  }

  const net::listener transport_;
  const tls_endpoint endpoint_;
};

result<net::conn> secure_as(tls_role role, net::conn transport, const tls::config& settings) {
  const result<tls_endpoint> endpoint = tls_endpoint::load(settings, role);
  return endpoint ? endpoint->secure(std::move(transport)) : endpoint.error();
}

task<result<net::conn>> dial_endpoint(context ctx, result<tls_endpoint> endpoint, std::string address) {
  if (!endpoint) {
    co_return endpoint.error();
  }
  task<result<net::conn>> dialing = async::dial(ctx, "tcp", address);
  result<net::conn> transport = co_await dialing;
  if (!transport) {
    co_return transport;
  }
  co_return co_await endpoint->connect_async(ctx, std::move(*transport), address);
}

}  // namespace
}  // namespace detail

using detail::tls_endpoint;
using detail::tls_role;

result<net::conn> tls::dial(const context& ctx, std::string_view address, const config& settings) {
  return detail::dial_endpoint(ctx, tls_endpoint::load(settings, tls_role::client), std::string(address)).get();
}

task<result<net::conn>> async::dial_tls(context ctx, std::string address, tls::config settings) {
  co_return co_await detail::dial_endpoint(std::move(ctx), tls_endpoint::load(settings, tls_role::client),
                                           std::move(address));
}

task<result<net::conn>> async::dial_tls(std::string address, tls::config settings) {
  return dial_tls(context(), std::move(address), std::move(settings));
}

result<tls::dialer> tls::dialer::load(const config& settings) {
  result<tls_endpoint> endpoint = tls_endpoint::load(settings, tls_role::client);
  if (!endpoint) {
    return endpoint.error();
  }
  dialer loaded;
  loaded.endpoint_ = std::make_shared<tls_endpoint>(std::move(*endpoint));
  return loaded;
}

result<net::conn> tls::dialer::dial(const context& ctx, std::string_view address) const {
  return dial_async(ctx, std::string(address)).get();
}

task<result<net::conn>> tls::dialer::dial_async(context ctx, std::string address) const {
  return detail::dial_endpoint(std::move(ctx), *endpoint_, std::move(address));
}

result<net::listener> tls::listen(net::listener transport, const config& settings) {
  if (!transport) {
    return error(std::errc::invalid_argument, "tls: the listener is nil");
  }
  result<tls_endpoint> endpoint = tls_endpoint::load(settings, tls_role::server);
  if (!endpoint) {
    return endpoint.error();
  }
  return detail::handle_access::adopt<net::listener>(
      new detail::tls_acceptor(std::move(transport), std::move(*endpoint)));
}

result<void> tls::reload(const net::listener& listener) {
  const auto* const acceptor = dynamic_cast<detail::tls_acceptor*>(detail::handle_access::core(listener));
  return acceptor != nullptr ? acceptor->reload() : error(std::errc::invalid_argument, "tls: not a TLS listener");
}

result<net::conn> tls::client(net::conn transport, const config& settings) {
  return detail::secure_as(tls_role::client, std::move(transport), settings);
}

result<net::conn> tls::server(net::conn transport, const config& settings) {
  return detail::secure_as(tls_role::server, std::move(transport), settings);
}

result<tls::session> tls::handshake(const context& ctx, const net::conn& secured) {
  return async::handshake(ctx, secured).get();
}

task<result<tls::session>> async::handshake(context ctx, net::conn secured) {
  detail::tls_connection* const connection = detail::tls_connection::of(secured);
  if (connection == nullptr) {
    co_return error(std::errc::invalid_argument, "tls: not a TLS connection");
  }
  if (const result<void> status = co_await connection->shake_hands(ctx); !status) {
    co_return status.error();
  }
  co_return connection->describe();
}

task<result<tls::session>> async::handshake(net::conn secured) { return handshake(context(), std::move(secured)); }

}  // namespace weft
