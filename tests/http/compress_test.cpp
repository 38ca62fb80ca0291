#include "http/gzip.hpp"
#include "http/helpers.hpp"
#include "http/random_input.hpp"
#include "support/io.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

/// The output of `printf hello | gzip -n`.
const std::string gzip_hello =
    "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb\x48\xcd\xc9\xc9\x07\x00\x86\xa6\x10\x36\x05\x00\x00\x00"s;

result<std::string> read_gzip(io::reader body, std::uint64_t max_size = 0) {
  http::headers header{{"Content-Encoding", "GZIP"}};
  detail::decode_gzip_body(header, body, max_size);
  return io::read_all(body);
}

/// Sends `size` bytes, with the rest of the query as header fields.
void send_sized_body(const context& /*ctx*/, request& in, response_writer& out) {
  for (const auto& [name, value] : in.query()) {
    out.header.add(name, value);
  }
  const std::string body = pattern(std::stoul(in.query("size")));
  say(out, body.substr(0, 1));
  out.header.set("Late", "ignored");
  say(out, body.substr(1));
}

TEST(gzip, decoder_never_reports_partial_data_as_complete) {
  EXPECT_EQ(read_gzip(gzip_hello + gzip_hello, 10).value(), "hellohello");
  EXPECT_EQ(read_gzip("").value(), "");
  EXPECT_EQ(read_gzip(gzip_hello, 4).error(), errc::too_long);
  EXPECT_EQ(read_gzip(gzip_hello + "trailing text").error(), std::errc::bad_message);
  for (std::size_t size = 1; size < gzip_hello.size(); ++size) {
    EXPECT_EQ(read_gzip(gzip_hello.substr(0, size)).error(), errc::unexpected_eof) << size;
  }
  check_property([](random_input& random) {
    EXPECT_EQ(read_gzip(random.make_fragmented_reader(gzip_hello + gzip_hello)).value(), "hellohello");
    EXPECT_EQ(read_gzip(random.mutate(gzip_hello)).value_or("hello"), "hello");
  });
}

TEST_ANYWHERE(compress, is_transparent_to_the_client) {
  const test_server server(http::compress(send_sized_body));
  const http::client client;
  for (const std::size_t size : {1U, 1023U, 1024U, 300'000U}) {
    const std::string text = std::to_string(size);
    const http::response reply = client.get({}, server.url("/?size=" + text + "&Content-Length=" + text)).value();
    EXPECT_TRUE(io::read_all(reply.body).value() == pattern(size));
    EXPECT_EQ(reply.header.contains("Content-Length"), size < 1024);
    EXPECT_FALSE(reply.header.contains("Content-Encoding") || reply.header.contains("Late"));
    EXPECT_EQ(reply.header.get("Vary"), "Accept-Encoding");
  }
  const http::client limited({.max_decoded_size = 5000});
  EXPECT_THAT(io::read_all(limited.get({}, server.url("/?size=5001"))->body).error().message(),
              HasSubstr("max_decoded_size"));
}

TEST(compress, negotiates_the_encoding) {
  const test_server server(http::compress(send_sized_body));
  const auto get_header = [&](const char* accepted, const std::string& query) {
    const request outgoing{.url = server.url("/?size=2000&" + query), .header = {{"Accept-Encoding", accepted}}};
    return http::client().send({}, outgoing)->header;
  };
  for (const char* accepted : {"gzip", "br, GZip ; q=0.5", "*"}) {
    EXPECT_EQ(get_header(accepted, "Content-Type=image/svg%2Bxml").get("Content-Encoding"), "gzip") << accepted;
  }
  for (const char* accepted : {"", "br", "*, gzip;q=0.0", "*;q=0"}) {
    EXPECT_EQ(get_header(accepted, "").get("Content-Encoding"), "") << accepted;
  }
  for (const char* query : {"Content-Type=image/png", "Cache-Control=no-transform", "Content-Range=bytes"}) {
    EXPECT_EQ(get_header("gzip", query).get("Content-Encoding"), "") << query;
  }
  EXPECT_EQ(get_header("gzip", "Content-Encoding=br").get("Content-Encoding"), "br");
  EXPECT_EQ(get_header("gzip", "ETag=%22a%22").get("ETag"), "W/\"a\"");
  EXPECT_THAT(panic_of([] { return http::compress(echo, {.level = 10}); }), HasSubstr("level is 10"));
}

TEST(compress, flush_delivers_data_and_a_failure_truncates_it) {
  const chan<void> received;
  const test_server server(http::compress([&](auto&, request& in, response_writer& out) {
    out.header.set("Content-Length", "100");
    say(out, "event");
    out.flush().value();
    received.recv();
    if (in.url == "/throw") {
      panic("injected");
    }
  }));
  for (const char* path : {"/throw", "/short"}) {
    const io::reader body = http::client().get({}, server.url(path))->body;
    EXPECT_EQ(read_once(body), "event");
    received.send();
    EXPECT_FALSE(io::read_all(body)) << path;
  }
}

TEST(decompress, decodes_request_bodies) {
  const test_server server(http::decompress(describe, 5));
  const auto post = [&](const char* encoding, const std::string& body) {
    const request outgoing{
        .method = "PUT", .url = server.url(), .header = {{"Content-Encoding", encoding}}, .body = body};
    return http::client().send({}, outgoing).value();
  };
  EXPECT_EQ(io::read_all(post("gzip", gzip_hello).body).value(), "PUT / hello");
  EXPECT_EQ(post("br", "").status, 415);
  EXPECT_NE(post("gzip", gzip_hello + gzip_hello).status, 200);
}

}  // namespace
}  // namespace weft::test
