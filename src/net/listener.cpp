#include "weft/net/listener.hpp"

#include <atomic>

#include "async/descriptor_wait.hpp"
#include "net/socket.hpp"
#include "weft/async/task.hpp"

namespace weft {
namespace detail {
namespace {

enum class file_ownership : bool { borrowed, owned };

class socket_acceptor final : public socket_resource<acceptor> {
 public:
  socket_acceptor(bound_socket socket, file_ownership ownership)
      : socket_resource(std::move(socket)), owns_file_(ownership == file_ownership::owned) {}
  ~socket_acceptor() override { remove_file(); }

  result<net::conn> accept(const context& ctx) override {
    return named("accept", descriptor_.perform(ctx, direction::read, [this](int fd) { return accept_next(fd); }));
  }

  task<result<net::conn>> accept_async(const context& ctx) override {
    result<net::conn> connection = errc::failed;
    const auto attempt = [&](int fd) -> result<void> { return (connection = accept_next(fd)).error(); };
    if (const result<void> status = co_await descriptor_wait(descriptor_, ctx, direction::read, attempt); !status) {
      co_return failed("accept", status.error());
    }
    co_return connection;
  }

  [[nodiscard]] std::string address() const override { return local_.text(); }

  result<void> close() override {
    remove_file();
    return socket_resource::close();
  }

 private:
  result<net::conn> accept_next(int fd) {
    for (;;) {
      socket_address remote;
      result<platform::owned_descriptor> accepted = platform::posix_open(
          [&] { return ::accept4(fd, remote.room(), remote.room_size(), SOCK_NONBLOCK | SOCK_CLOEXEC); });
      if (accepted) {
        const socket_address local = local_.is_wildcard() ? socket_address::of_socket(accepted->get()) : local_;
        return handle_access::adopt<net::conn>(new socket_connection({&network_, std::move(*accepted), local}, remote));
      }
      if (accepted.error() != std::errc::connection_aborted) {  // That client disconnected while it was queued.
        return accepted.error();
      }
    }
  }

  /// Only once, since the path may be another listener's by the second time.
  void remove_file() {
    if (const std::string path = local_.file(); !path.empty() && owns_file_.exchange(false)) {
      ::unlink(path.c_str());
    }
  }

  std::atomic<bool> owns_file_;
};

result<net::listener> make_listener(result<bound_socket> socket, file_ownership ownership) {
  if (!socket) {
    return socket.error();
  }
  return handle_access::adopt<net::listener>(new socket_acceptor(std::move(*socket), ownership));
}

}  // namespace

task<result<net::conn>> acceptor::accept_async(const context& ctx) { co_return accept(ctx); }

}  // namespace detail

result<net::listener> net::listen(const context& ctx, std::string_view network, std::string_view address,
                                  const listen_options& options) {
  using namespace detail;
  return make_listener(bind_socket(ctx, network, address, socket_role::accepts, options), file_ownership::owned);
}

result<net::listener> net::adopt_listener(int descriptor) {
  using namespace detail;
  return make_listener(adopt_socket(descriptor, socket_role::accepts), file_ownership::borrowed);
}

task<result<net::conn>> async::accept(context ctx, net::listener listener) {
  co_return co_await detail::handle_access::require_core(listener).accept_async(ctx);
}

task<result<net::conn>> async::accept(net::listener listener) { return accept(context(), std::move(listener)); }

}  // namespace weft
