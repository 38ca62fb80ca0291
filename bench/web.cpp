// Twins of reference/web.go. A server and its clients run in one process.
#include <string>

#include <weft/http.hpp>
#include <weft/os.hpp>

#include "bench.hpp"
#include "support/io.hpp"

namespace bench {
namespace {

namespace http = weft::http;

/// Reports the time of each of `round_count` operations that `run_client(url)` performs in each client.
template <class RunClient>
void measure_clients(std::string_view figure, integer client_count, integer round_count, const http::handler& handler,
                     const RunClient& run_client) {
  const weft::net::listener listener = weft::net::listen("tcp", "127.0.0.1:0").value();
  const weft::cancel_context serving = weft::context::background().with_cancel();
  weft::wait_group server;
  server.go([&] { http::serve(serving, listener, handler).value(); });
  const weft::defer stop{[&] { serving.cancel(); }};
  const std::string url = "http://" + listener.address() + "/file.txt";
  per_op(figure, client_count * round_count, [&] { each(client_count, [&](integer) { run_client(url); }); });
}

void measure_static_file(std::string_view figure, integer file_size, integer client_count, integer round_count) {
  const weft::test::scratch_directory directory;
  weft::os::create(directory / "file.txt")->write(std::string(static_cast<std::size_t>(file_size), 'x')).value();
  const http::client client;
  measure_clients(figure, client_count, round_count, http::file_server(directory / "."), [&](const std::string& url) {
    std::string buffer(32 << 10, '\0');
    for (integer round = 0; round < round_count; ++round) {
      const weft::io::reader body = client.get({}, url)->body;
      std::size_t total_size = 0;
      while (const weft::result<std::size_t> count = body.read(buffer)) total_size += *count;
      expect(static_cast<integer>(total_size), file_size);
    }
  });
}

void echo_messages(const weft::context& ctx, http::request& in, http::response_writer& out) {
  const http::websocket socket = http::accept_websocket(in, out).value();
  while (const weft::result<http::websocket_message> message = socket.read(ctx)) socket.write(ctx, *message).value();
}

void measure_websocket_echo() {
  const integer round_count = scaled(2000);
  const http::websocket_message message{std::string(100, 'x'), true};
  const http::client client;
  measure_clients("websocket_echo", 64, round_count, echo_messages, [&](const std::string& url) {
    const http::websocket socket = client.dial_websocket({}, url).value();
    for (integer round = 0; round < round_count; ++round) {
      socket.write(message).value();
      expect(std::ssize(socket.read()->data), std::ssize(message.data));
    }
  });
}

const registration web_workloads{
    {"static_small", [] { measure_static_file("static_small", 4096, 64, scaled(500)); }},
    {"static_large", [] { measure_static_file("static_large", mebibyte, 8, scaled(250)); }},
    {"websocket_echo", measure_websocket_echo},
};

}  // namespace
}  // namespace bench
