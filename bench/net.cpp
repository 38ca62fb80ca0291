// Twins of reference/net.go and reference/io.go.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <weft/async.hpp>
#include <weft/net.hpp>
#include <weft/os.hpp>

#include "bench.hpp"
#include "sockets.hpp"

namespace bench {
namespace {

using weft::net::conn;
using weft::net::listener;

conn dial(const listener& server) { return weft::net::dial("tcp", server.address()).value(); }

void serve(const listener& server, const std::function<void(const conn&)>& handle) {
  for (;;) {
    weft::go([client = server.accept().value(), &handle] { handle(client); });
  }
}

listener serve_locally(std::function<void(const conn&)> handle) {
  listener server = listen("127.0.0.1:0");
  weft::go([server, handle = std::move(handle)] { serve(server, handle); });
  return server;
}

// Renews an idle deadline before every read, as a real server does.
void echo(const conn& client) {
  std::array<std::byte, 1024> buffer{};
  for (;;) {
    client.set_read_deadline(weft::now() + 1min);
    const auto n = client.read(buffer);
    if (!n || !client.write({buffer.data(), *n})) return;
  }
}

void send_round(const conn& link, integer round) {
  std::array<std::uint8_t, 64> message{};
  message[63] = static_cast<std::uint8_t>(round);
  link.write(message).value();
}

void expect_round(const conn& link, integer round) {
  std::array<std::uint8_t, 64> message{};
  message[63] = static_cast<std::uint8_t>(round + 1);
  weft::io::read_full(link, message).value();
  expect(message[63], round % 256);
}

void round_trips(const conn& link, integer rounds) {
  for (integer i = 0; i < rounds; ++i) {
    send_round(link, i);
    expect_round(link, i);
  }
}

// Runs server and clients in one process; a 64-byte round trip is one operation.
void echo_with(std::string_view figure, integer clients, integer rounds) {
  const listener server = serve_locally(echo);
  per_op(figure, clients * rounds, [&] { each(clients, [&](integer) { round_trips(dial(server), rounds); }); });
}

// tcp_echo with tasks for clients.
void async_tcp_echo() {
  constexpr integer clients = 200;
  const integer rounds = scaled(1000);
  const listener server = serve_locally(echo);
  per_op("async_tcp_echo", clients * rounds, [&] {
    each(clients, [&](integer) -> weft::task<> {
      const conn link = (co_await weft::async::dial("tcp", server.address())).value();
      std::array<std::uint8_t, 64> message{};
      for (integer i = 0; i < rounds; ++i) {
        message[63] = static_cast<std::uint8_t>(i);
        (co_await weft::async::write(link, message)).value();
        ++message[63];
        for (std::size_t size = 0; size < message.size();) {
          size += (co_await weft::async::read(link, std::span(message).subspan(size))).value();
        }
        expect(message[63], i % 256);
      }
    });
  });
}

// tcp_echo over 15,000 established connections, with the server in another process.
void tcp_15k() {
  constexpr integer round_count = 20;
  const listener server = listen("127.0.0.1:0");
  const weft::os::process child = start_server("serve-echo", server);
  std::vector<conn> connections(static_cast<std::size_t>(scaled(15'000)));
  for (conn& connection : connections) {
    connection = dial(server);
    round_trips(connection, 1);
  }
  per_op("tcp_15k", std::ssize(connections) * round_count, [&] {
    each(std::ssize(connections),
         [&](integer i) { round_trips(connections[static_cast<std::size_t>(i)], round_count); });
  });
}

// The same with 4 clients that each have a thread of their own.
void tcp_threads() {
  constexpr integer clients = 4;
  const integer rounds = scaled(10'000);
  const listener server = serve_locally(echo);
  per_op("tcp_threads", clients * rounds,
         [&] { each_thread(clients, [&](integer) { round_trips(dial(server), rounds); }); });
}

// 32 clients each connect, send 64 bytes, and read them back up to the server's close; that is one operation.
void tcp_churn() {
  constexpr integer clients = 32;
  const integer rounds = scaled(500);
  const listener server = serve_locally([](const conn& client) {
    std::array<std::byte, 64> message{};
    weft::io::read_full(client, message).value();
    client.write(message).value();
  });
  per_op("tcp_churn", clients * rounds, [&] {
    each(clients, [&](integer) {
      const std::array<std::byte, 64> message{};
      for (integer i = 0; i < rounds; ++i) {
        const conn link = dial(server);
        link.write(message).value();
        expect(std::ssize(weft::io::read_all(link).value()), 64);
      }
    });
  });
}

constexpr integer stream_count = 8;

integer count_blocks(const conn& source) {
  std::vector<std::byte> block(mebibyte);
  integer block_count = 0;
  while (weft::io::read_full(source, block)) ++block_count;
  return block_count;
}

void reply_with_block_count(const conn& client) { client.write(std::to_string(count_blocks(client))).value(); }

void send_blocks(const listener& server, integer block_count) {
  each(stream_count, [&](integer) {
    const conn link = dial(server);
    const std::vector<std::byte> block(mebibyte, std::byte{1});
    for (integer i = 0; i < block_count; ++i) link.write(block).value();
    link.close_write().value();
    expect(std::stoll(weft::io::read_all(link).value()), block_count);
  });
}

// 8 clients write blocks of 1 MiB, which the server reads whole and counts; a block is one operation.
void tcp_stream() {
  const integer block_count = scaled(400);
  const listener server = serve_locally(reply_with_block_count);
  per_op("tcp_stream", stream_count * block_count, [&] { send_blocks(server, block_count); });
}

// tcp_stream through a proxy.
void tcp_proxy() {
  const integer block_count = scaled(300);
  const listener proxy = serve_locally([server = serve_locally(reply_with_block_count)](const conn& client) {
    const conn upstream = dial(server);
    weft::wait_group uploading;
    uploading.go([&] {
      weft::io::copy(upstream, client).value();
      upstream.close_write().value();
    });
    weft::io::copy(client, upstream).value();
  });
  wall_and_cpu("tcp_proxy", stream_count * block_count, [&] { send_blocks(proxy, block_count); });
}

std::string make_temporary_directory() {
  std::string directory = std::filesystem::temp_directory_path() / "weft-benchXXXXXX";
  expect(::mkdtemp(directory.data()) != nullptr, true);
  return directory;
}

// The server opens a cached file of 1 MiB and copies it to each of 8 clients, repeatedly; a file is one operation.
void file_send() {
  const integer file_count = scaled(600);
  const std::string directory = make_temporary_directory();
  const weft::defer clean_up{[&] { std::filesystem::remove_all(directory); }};
  const std::string path = directory + "/file";
  weft::os::create(path).value().write(std::string(mebibyte, 'x')).value();
  const listener server = serve_locally([=](const conn& client) {
    for (integer i = 0; i < file_count; ++i) weft::io::copy(client, weft::os::open(path).value()).value();
  });
  wall_and_cpu("file_send", stream_count * file_count,
               [&] { each(stream_count, [&](integer) { expect(count_blocks(dial(server)), file_count); }); });
}

// 8 goroutines each open a cached file of 64 KiB, read it 4 KiB at a time and close it; that is one operation.
void file_read() {
  constexpr integer readers = 8;
  constexpr integer size = 64 << 10;
  const integer rounds = scaled(5000);
  const std::string directory = make_temporary_directory();
  const weft::defer clean_up{[&] { std::filesystem::remove_all(directory); }};
  const auto path_of = [&](integer i) { return directory + '/' + std::to_string(i); };
  for (integer i = 0; i < readers; ++i) {
    weft::os::create(path_of(i)).value().write(std::string(size, 'x')).value();
  }
  per_op("file_read", readers * rounds, [&] {
    each(readers, [&](integer reader) {
      const std::string path = path_of(reader);
      std::vector<std::byte> buffer(4096);
      for (integer i = 0; i < rounds; ++i) {
        const weft::os::file file = weft::os::open(path).value();
        integer total = 0;
        while (const auto n = file.read(buffer)) total += static_cast<integer>(*n);
        expect(total, size);
      }
    });
  });
}

const registration net_workloads{
    {"tcp_echo", [] { echo_with("tcp_echo", 200, scaled(1000)); }},
    {"tcp_crowd", [] { echo_with("tcp_crowd", scaled(4000), 40); }},
    {"tcp_15k", tcp_15k},
    {"tcp_alone", [] { echo_with("tcp_alone", 1, scaled(50'000)); }},
    {"async_tcp_echo", async_tcp_echo},
    {"tcp_threads", tcp_threads},
    {"tcp_churn", tcp_churn},
    {"tcp_stream", tcp_stream},
    {"tcp_proxy", tcp_proxy},
    {"file_send", file_send},
    {"file_read", file_read},
    {"serve-echo", [](std::string_view address) { serve(listen(address), echo); }},
};

}  // namespace
}  // namespace bench
