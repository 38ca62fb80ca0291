// The floor of tcp_echo, tcp_crowd and tcp_15k: the same messages through one bare epoll loop for each P, with no
// scheduler and no deadlines. These have no twins.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <deque>
#include <span>
#include <system_error>
#include <thread>

#include "bench.hpp"
#include "sockets.hpp"

namespace bench {
namespace {

int check_call(int returned) {
  if (returned < 0) throw std::system_error(errno, std::generic_category());
  return returned;
}

/// Its sockets stay in blocking mode: each has one small message in flight, and is read only when it is readable.
class echo_loop {
 public:
  void add_server(int fd) const { watch(fd, 0); }

  void add_client(int fd) {
    watch(fd, static_cast<std::uint32_t>(clients_.size() + 1));
    clients_.push_back({fd, 0});
  }

  /// Returns when each client has made `round_count` round trips.
  void run_clients(integer round_count) {
    for (client& peer : clients_) {
      peer.round = 0;
      send_round(peer);
    }
    for (integer active_count = std::ssize(clients_); active_count != 0;) active_count -= handle_events(round_count);
  }

  void close_clients() const {
    for (const client& peer : clients_) ::close(peer.fd);
  }

  [[noreturn]] void serve() {
    for (;;) handle_events(0);
  }

 private:
  struct client {
    int fd;
    integer round;
  };

  void watch(int fd, std::uint32_t client_number) const {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {}};
    event.data.u64 = std::uint64_t{client_number} << 32U | static_cast<std::uint32_t>(fd);
    check_call(::epoll_ctl(epoll_fd_, EPOLL_CTL_ADD, fd, &event));
  }

  static void send_round(const client& peer) {
    std::array<std::uint8_t, 64> message{};
    message[63] = static_cast<std::uint8_t>(peer.round);
    expect(::send(peer.fd, message.data(), message.size(), 0), 64);
  }

  /// Returns how many clients have finished.
  integer handle_events(integer round_count) {
    std::array<epoll_event, 128> events;
    std::array<std::uint8_t, 1024> buffer;
    const int event_count = ::epoll_wait(epoll_fd_, events.data(), static_cast<int>(events.size()), -1);
    integer finished_count = 0;
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(event_count, 0)))) {
      const std::uint64_t client_number = event.data.u64 >> 32U;
      const auto fd = static_cast<int>(event.data.u64 & UINT32_MAX);
      const ssize_t size = ::recv(fd, buffer.data(), buffer.size(), 0);
      if (client_number != 0) {
        client& peer = clients_[client_number - 1];
        expect(size, 64);
        expect(buffer[63], peer.round % 256);
        if (++peer.round < round_count) send_round(peer);
        finished_count += peer.round == round_count ? 1 : 0;
      } else if (size > 0) {
        expect(::send(fd, buffer.data(), static_cast<std::size_t>(size), 0), size);
      } else {
        ::close(fd);
      }
    }
    return finished_count;
  }

  const int epoll_fd_ = check_call(::epoll_create1(EPOLL_CLOEXEC));
  std::vector<client> clients_;
};

int connect_to(const weft::net::listener& listener) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check_call(::getsockname(check_call(listener.native_handle()), reinterpret_cast<sockaddr*>(&address), &size));
  const int fd = check_call(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int enabled = 1;
  check_call(::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled));
  check_call(::connect(fd, reinterpret_cast<sockaddr*>(&address), size));
  return fd;
}

int accept_from(const weft::net::listener& listener) {
  for (;; listener.wait_readable().value()) {
    const int fd = ::accept4(listener.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
    if (fd >= 0 || errno != EAGAIN) return check_call(fd);
  }
}

// Both ends of a connection are on one thread, which is the best case.
void echo_in_process(std::string_view figure, integer client_count, integer round_count) {
  const integer thread_count = weft::max_procs();
  per_op(figure, client_count * round_count, [&] {
    each_thread(thread_count, [&](integer thread_index) {
      const weft::net::listener listener = listen("127.0.0.1:0");
      echo_loop loop;
      for (integer i = thread_index; i < client_count; i += thread_count) {
        loop.add_client(connect_to(listener));
        loop.add_server(accept_from(listener));
      }
      loop.run_clients(round_count);
      loop.close_clients();
    });
  });
}

void serve_epoll_echo(std::string_view address) {
  const weft::net::listener listener = listen(address);
  std::deque<echo_loop> loops(static_cast<std::size_t>(weft::max_procs()));
  for (echo_loop& loop : loops) std::thread([&loop] { loop.serve(); }).detach();
  for (std::size_t i = 0;; ++i) loops[i % loops.size()].add_server(accept_from(listener));
}

void epoll_15k() {
  constexpr integer round_count = 20;
  const auto client_count = static_cast<std::size_t>(scaled(15'000));
  const weft::net::listener listener = listen("127.0.0.1:0");
  const weft::os::process server = start_server("serve-epoll-echo", listener);
  std::deque<echo_loop> loops(static_cast<std::size_t>(weft::max_procs()));
  for (std::size_t i = 0; i < client_count; ++i) loops[i % loops.size()].add_client(connect_to(listener));
  const auto run_rounds = [&](integer count) {
    each_thread(std::ssize(loops), [&](integer i) { loops[static_cast<std::size_t>(i)].run_clients(count); });
  };
  run_rounds(1);
  per_op("epoll_15k", static_cast<integer>(client_count) * round_count, [&] { run_rounds(round_count); });
}

const registration floor_workloads{
    {"epoll_echo", [] { echo_in_process("epoll_echo", 200, scaled(1000)); }},
    {"epoll_crowd", [] { echo_in_process("epoll_crowd", scaled(4000), 40); }},
    {"epoll_15k", epoll_15k},
    {"serve-epoll-echo", serve_epoll_echo},
};

}  // namespace
}  // namespace bench
