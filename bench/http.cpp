// The twins of the HTTP workloads in reference/net.go and reference/http.go.
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include <weft/http.hpp>

#include "bench.hpp"
#include "tls/certificates.hpp"

namespace bench {
namespace {

namespace http = weft::http;
using weft::test::certificates;

constexpr std::string_view greeting = "Hello, World!";

void greet(const weft::context& /*ctx*/, http::request& /*in*/, http::response_writer& out) {
  out.header.set("Content-Type", "text/plain");
  (void)out.write(greeting);
}

void serve_http(std::string_view address) { http::serve({}, weft::net::listen("tcp", address).value(), greet).value(); }

void serve_h2c(std::string_view address) {
  http::serve({}, weft::net::listen("tcp", address).value(), greet, {.unencrypted_http2 = true}).value();
}

/// The kernel's floor for `serve_http`: one thread that answers each read with a fixed response, and parses nothing.
void serve_epoll(std::string_view address) {
  const std::string response =
      "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nDate: Thu, 01 Jan 1970 00:00:00 GMT\r\nContent-Length: "
      "13\r\n\r\n" +
      std::string(greeting);
  const weft::net::listener listener = weft::net::listen("tcp", address).value();
  const int listener_fd = listener.native_handle();
  std::thread([&] {
    const int epoll_fd = ::epoll_create1(0);
    const auto watch = [&](int fd) {
      epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
      expect(::epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event), 0);
    };
    std::array<epoll_event, 128> events;
    std::array<char, 4096> request;
    for (watch(listener_fd);;) {
      const int event_count = ::epoll_wait(epoll_fd, events.data(), events.size(), -1);
      for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(event_count, 0)))) {
        if (const int fd = event.data.fd; fd == listener_fd) {
          for (int accepted; (accepted = ::accept4(fd, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) watch(accepted);
        } else if (const auto size = ::recv(fd, request.data(), request.size(), 0); size > 0) {
          ::send(fd, response.data(), response.size(), MSG_NOSIGNAL);
        } else if (size == 0 || errno != EAGAIN) {
          ::close(fd);
        }
      }
    }
  }).join();
}

/// Reads a body to its end through a buffer of 32 KiB, and returns its size.
integer drain(const weft::io::reader& body) {
  char buffer[32 << 10];
  std::size_t total = 0;
  for (;;) {
    const weft::result<std::size_t> got = body.read(buffer);
    if (!got && got.error() == weft::errc::eof) return static_cast<integer>(total);
    total += *got;
  }
}

struct load {
  std::string_view figure;
  integer clients;
  integer rounds;
  bool secure = false;
  bool reconnects = false;
};

/// Runs a server and its clients in one process. A request is one operation.
template <class Request>
void measure(const load& given, const http::handler& action, const Request& request) {
  weft::net::listener listener = weft::net::listen("tcp", "127.0.0.1:0").value();
  http::client_options options{.max_idle_per_host = static_cast<std::size_t>(given.reconnects ? 0 : given.clients)};
  if (given.secure) {
    // The twin names the same key exchange. Otherwise each machine's configuration would choose it.
    listener = weft::tls::listen(listener, {.cert_file = certificates::get().server, .groups = {"X25519"}}).value();
    // The twin's transport has its own TLS configuration, and so uses HTTP/1.1.
    options.tls = {.ca_file = certificates::get().authority, .protocols = {"http/1.1"}, .groups = {"X25519"}};
  }
  const weft::cancel_context serving = weft::context::background().with_cancel();
  weft::wait_group server;
  server.go([&] { http::serve(serving, listener, action).value(); });
  const weft::defer stop{[&] { serving.cancel(); }};

  const http::client client(options);
  const std::string url = (given.secure ? "https://" : "http://") + listener.address() + '/';
  per_op(given.figure, given.clients * given.rounds, [&] {
    each(given.clients, [&](integer) {
      for (integer i = 0; i < given.rounds; ++i) request(client, url);
    });
  });
}

void hello(const load& given) {
  measure(given, greet, [](const http::client& client, const std::string& url) {
    expect(std::ssize(weft::io::read_all(client.get({}, url)->body).value()), std::ssize(greeting));
  });
}

/// Each request carries 1 MiB, and so does its answer.
void large(const load& given) {
  const std::string data(mebibyte, 'x');
  const weft::io::reader body = data;
  const auto answer = [&](const weft::context& /*ctx*/, http::request& in, http::response_writer& out) {
    expect(drain(in.body), mebibyte);
    out.header.set("Content-Type", "application/octet-stream");
    out.header.set("Content-Length", std::to_string(data.size()));
    (void)out.write(data);
  };
  measure(given, answer, [&](const http::client& client, const std::string& url) {
    expect(drain(client.send({}, {.method = "POST", .url = url, .body = body})->body), mebibyte);
  });
}

/// Times cheap requests while 64 clients keep as many handlers computing for about 50 ms each.
void request_beside_busy_handlers() {
  const auto handler = [](const weft::context& ctx, http::request& in, http::response_writer& out) {
    if (in.method == "POST") expect(scramble(1, 25'000'000) != 0, 1);
    greet(ctx, in, out);
  };
  const weft::net::listener listener = weft::net::listen("tcp", "127.0.0.1:0").value();
  const std::string url = "http://" + listener.address() + "/";
  const weft::cancel_context serving = weft::context().with_cancel();
  weft::wait_group server;
  server.go([&] { (void)http::serve(serving, listener, handler); });
  const auto send = [&](const http::client& client, const char* method) {
    expect(drain(client.send({}, {.method = method, .url = url})->body), greeting.size());
  };
  std::atomic<integer> busy_count = scaled(64);
  std::vector<weft::duration> latencies;
  each(1 + busy_count, [&](integer index) {
    const http::client client;
    if (index != 0) {
      for (integer round = 0; round < 3; ++round) send(client, "POST");
      --busy_count;
      return;
    }
    do {
      const weft::time_point start = weft::now();
      send(client, "GET");
      latencies.push_back(weft::now() - start);
      weft::sleep(10ms);
    } while (busy_count != 0);
  });
  serving.cancel();
  report_quantile("http_beside_busy.max", latencies, 1);
}

const registration http_commands{
    {"http_beside_busy", request_beside_busy_handlers},
    {"http_hello", [] { hello({"http_hello", 64, scaled(1000)}); }},
    {"https_hello", [] { hello({.figure = "https_hello", .clients = 64, .rounds = scaled(1000), .secure = true}); }},
    {"https_connect",
     [] {
       hello({.figure = "https_connect", .clients = 8, .rounds = scaled(125), .secure = true, .reconnects = true});
     }},
    {"http_large", [] { large({"http_large", 8, scaled(125)}); }},
    {"https_large", [] { large({.figure = "https_large", .clients = 8, .rounds = scaled(60), .secure = true}); }},
    {"serve-http", serve_http},
    {"serve-h2c", serve_h2c},
    {"serve-epoll", serve_epoll},
};

}  // namespace
}  // namespace bench
