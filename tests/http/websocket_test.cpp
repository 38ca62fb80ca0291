#include "http/helpers.hpp"
#include "http/random_input.hpp"
#include "http/websocket_connection.hpp"
#include "support/io.hpp"
#include "tls/certificates.hpp"

namespace weft::test {
namespace {

using http::websocket_message;

http::handler make_websocket_echo(const http::websocket_options& options = {}) {
  return [options](const context& ctx, request& in, response_writer& out) {
    if (const result<http::websocket> socket = http::accept_websocket(in, out, options)) {
      for (result<websocket_message> message = errc::eof;
           (message = socket->read(ctx)) && socket->write(ctx, *message);) {
      }
    }
  };
}

/// A client's frame of at most 125 bytes. `flags` is its first byte.
std::string make_frame(int flags, std::string payload) {
  detail::apply_mask(payload, {'m', 'a', 's', 'k'}, 0);
  return std::string{static_cast<char>(flags), static_cast<char>(0x80 + payload.size())} + "mask" + payload;
}

/// The server's side of a connection, whose peer is a plain socket.
struct raw_websocket {
  explicit raw_websocket(const http::websocket_options& options = {})
      : socket(
            std::make_shared<detail::websocket_connection>(ends.server, detail::websocket_role::server, "", options)) {}

  const link ends{"unix", "@weft-websocket-" + std::to_string(::getpid())};
  const net::conn& peer = ends.client;
  const http::websocket socket;
};

std::string make_handshake(const std::string& fields) {
  return get_request("/",
                     "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n"
                     "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n" +
                         fields);
}

TEST_ANYWHERE(websocket, echoes_messages_of_every_size_class) {
  const test_server server(make_websocket_echo({.protocols = {"v2", "v1"}}));
  const http::websocket socket =
      http::client().dial_websocket({}, server.url().replace(0, 4, "WS"), {.protocols = {"v1", "v2"}}).value();
  EXPECT_EQ(socket.get_protocol(), "v2");
  for (const std::size_t size : {0U, 125U, 126U, 65'535U, 65'536U, 600'001U}) {
    const websocket_message message{pattern(size)};
    socket.write(message).value();
    EXPECT_TRUE(socket.read().value() == message) << size;
  }
  EXPECT_EQ(socket.write_text({}, "\xc0\x80").error(), std::errc::invalid_argument);
  socket.write_text({}, "é€😀").value();
  EXPECT_TRUE(socket.read().value() == (websocket_message{"é€😀", true}));
  EXPECT_EQ(socket.close(1006).error(), std::errc::invalid_argument);
  EXPECT_TRUE(socket.close(4000, "done"));
  EXPECT_EQ(socket.get_close_status().value().code, 4000);
  EXPECT_EQ(socket.write({"late"}).error(), errc::closed);
}

TEST(websocket, reads_writes_and_pings_concurrently_over_tls) {
  const certificates& files = certificates::get();
  const test_server server(make_websocket_echo(), {}, tls::listen(on_loopback(), {.cert_file = files.server}).value());
  const http::client client({.tls = {.ca_file = files.authority}});
  const http::websocket socket = client.dial_websocket({}, server.url().replace(0, 4, "wss")).value();
  const websocket_message message{pattern(100'000)};
  const chan<void> echoes(100);
  actor reader([&] {
    while (const result<websocket_message> received = socket.read()) {
      EXPECT_TRUE(*received == message);
      echoes.send();
    }
  });
  in_parallel(8, [&](int) {
    EXPECT_TRUE(socket.write(message) && socket.ping({}));
    echoes.recv();
  });
  EXPECT_TRUE(socket.close());
  reader.join();
  EXPECT_EQ(socket.read().error(), errc::eof);
  EXPECT_EQ(socket.ping({}).error(), errc::closed);
}

TEST(websocket, server_checks_the_handshake_and_the_origin) {
  const test_server server(make_websocket_echo({.allowed_origins = {"https://App.test:443"}}));
  EXPECT_EQ(server.answer_to(make_handshake("") + make_frame(0x81, "early")),
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n\x81\x05"
            "early");
  for (const std::string origin : {"http://H", "https://h", "https://app.test"}) {
    EXPECT_THAT(server.answer_to(make_handshake("Origin: " + origin + "\r\n")), StartsWith("HTTP/1.1 101")) << origin;
  }
  for (const std::string origin : {"http://h:81", "http://h.test", "http://app.test", "null", ""}) {
    EXPECT_THAT(server.answer_to(make_handshake("Origin: " + origin + "\r\n")), StartsWith("HTTP/1.1 403")) << origin;
  }
  EXPECT_THAT(server.answer_to(get_request()), StartsWith("HTTP/1.1 426"));
  std::string short_key = make_handshake("");
  EXPECT_THAT(server.answer_to(short_key.erase(short_key.find("dGhl"), 4)), StartsWith("HTTP/1.1 400"));
}

TEST(websocket, client_checks_the_handshake) {
  const test_server server([](auto&, request& in, response_writer& out) {
    if (in.url == "/key") {
      out.hijack()->write("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n").value();
    }
  });
  const auto get_error = [](const std::string& url) {
    return http::client().dial_websocket({}, url).error().message();
  };
  EXPECT_THAT(get_error(server.url()), HasSubstr("the status is 200"));
  EXPECT_THAT(get_error(server.url("/key")), HasSubstr("does not match the key"));
  EXPECT_THAT(get_error("no scheme"), HasSubstr("ws://"));
}

TEST(websocket, joins_fragments_around_a_ping_and_a_cancelled_read) {
  const raw_websocket raw;
  const std::string last_frame = make_frame(0x80, "\xa9 end");
  raw.peer.write(make_frame(0x01, "\xc3") + make_frame(0x89, "hi") + last_frame.substr(0, 8)).value();
  const cancel_context ctx = context().with_cancel();
  actor reader([&] { EXPECT_EQ(raw.socket.read(ctx).error(), errc::canceled); });
  EXPECT_EQ(read_through(raw.peer, "hi"), "\x8a\x02hi");
  ctx.cancel();
  reader.join();
  raw.peer.write(last_frame.substr(8) + make_frame(0x88, "\x03\xf3oops")).value();
  EXPECT_EQ(raw.socket.read()->data, "é end");
  EXPECT_EQ(raw.socket.read().error(), std::errc::connection_aborted);
  EXPECT_EQ(raw.socket.get_close_status().value().reason, "oops");
  EXPECT_EQ(io::read_all(raw.peer).value(), "\x88\x02\x03\xf3");
}

TEST(websocket, closes_with_the_code_for_each_violation) {
  for (const auto& [input, expected_code] :
       std::vector<std::pair<std::string, int>>{{"\x81\x01x", 1002},
                                                {make_frame(0xc1, ""), 1002},
                                                {make_frame(0x83, ""), 1002},
                                                {make_frame(0x09, ""), 1002},
                                                {make_frame(0x80, ""), 1002},
                                                {make_frame(0x01, "") + make_frame(0x81, ""), 1002},
                                                {make_frame(0x88, "x"), 1002},
                                                {make_frame(0x88, "\x03\xed"), 1002},
                                                {make_frame(0x88, "\x03\xe8\xff"), 1007},
                                                {make_frame(0x81, "\xed\xa0\x80"), 1007},
                                                {make_frame(0x81, "\xf4\x90\x80\x80"), 1007},
                                                {make_frame(0x81, "12345678\xe2\x82"), 1007},
                                                {make_frame(0x02, "123456") + make_frame(0x80, "12345"), 1009},
                                                {"\x82" + std::string(13, '\xff'), 1009}}) {
    const raw_websocket raw({.max_message_size = 10});
    raw.peer.write(input).value();
    raw.peer.close_write();
    const error failure = raw.socket.read().error();
    EXPECT_TRUE(expected_code == 1009 ? failure == errc::too_long : failure == std::errc::protocol_error) << failure;
    const std::string output = io::read_all(raw.peer).value();
    EXPECT_EQ(output.at(2) * 256 + static_cast<unsigned char>(output.at(3)), expected_code) << failure;
  }
}

TEST(websocket, unresponsive_peer_times_out) {
  EXPECT_EQ(raw_websocket({.close_timeout = 1ms}).socket.close().error(), std::errc::timed_out);
  const raw_websocket raw({.write_timeout = 1ms});
  EXPECT_EQ(raw.socket.write({std::string(4'000'000, 'x')}).error(), std::errc::timed_out);
  EXPECT_EQ(raw.socket.write({"next"}).error(), std::errc::timed_out);
}

TEST(websocket, dropping_the_handle_sends_going_away) {
  const test_server server([](auto&, request& in, response_writer& out) { http::accept_websocket(in, out).value(); });
  const http::websocket socket = http::client().dial_websocket({}, server.url()).value();
  EXPECT_EQ(socket.read().error(), errc::eof);
  EXPECT_EQ(socket.get_close_status().value().code, 1001);
}

TEST(websocket, fuzz_only_complete_valid_messages_are_returned) {
  check_property(
      [](random_input& random) {
        const std::string text = random.generate_text({"a", "12345678", "é", "€", "😀"}, 12);
        const std::size_t split = random.generate_index(text.size() + 1);
        const std::string input =
            make_frame(0x01, text.substr(0, split)) + make_frame(0x8a, "") + make_frame(0x80, text.substr(split));
        const raw_websocket raw;
        raw.peer.write(input + random.mutate(input)).value();
        raw.peer.close_write();
        EXPECT_EQ(raw.socket.read()->data, text);
        result<websocket_message> message = errc::eof;
        while ((message = raw.socket.read())) {
          EXPECT_TRUE(!message->is_text || detail::is_valid_utf8(message->data));
        }
        EXPECT_TRUE(message.error() != errc::eof || raw.socket.get_close_status());
      },
      100);
}

TEST(reverse_proxy, tunnels_a_websocket) {
  const test_server backend(make_websocket_echo());
  const test_server proxy(http::reverse_proxy(backend.url()));
  const http::websocket socket =
      http::client().dial_websocket({}, proxy.url(), {.header = {{"Origin", proxy.url("")}}}).value();
  const websocket_message message{pattern(100'000)};
  socket.write(message).value();
  EXPECT_TRUE(socket.read().value() == message);
  EXPECT_TRUE(socket.close());
  EXPECT_THAT(
      http::client().dial_websocket({}, proxy.url(), {.header = {{"Origin", "http://other.test"}}}).error().message(),
      HasSubstr("403"));
}

}  // namespace
}  // namespace weft::test
