#include "http/helpers.hpp"
#include "support/io.hpp"

namespace weft::test {
namespace {

/// Redirects, with the request's target and fields as its body.
void dump_request(const context& /*ctx*/, request& in, response_writer& out) {
  http::redirect(out, "/elsewhere");
  out.header.add("Set-Cookie", "a=1");
  out.header.add("Set-Cookie", "b=2");
  out.header.add("Keep-Alive", "timeout=1");
  say(out, in.url + '\n');
  for (const auto& [name, value] : in.header) {
    say(out, name + '=' + value + '\n');
  }
}

TEST(reverse_proxy, forwards_end_to_end_fields_only) {
  const test_server backend(dump_request);
  const test_server proxy(http::reverse_proxy(backend.url("/base/?key=1")));
  const std::string reply = proxy.answer_to(get_request(
      "/a%2Fb?q=50%",
      "Connection: Secret\r\nSecret: 1\r\nKept: 2\r\nX-Forwarded-For: forged\r\nProxy-Authorization: x\r\n"));
  EXPECT_THAT(reply,
              StartsWith("HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"));
  EXPECT_THAT(reply, Not(HasSubstr("Keep-Alive")));
  EXPECT_THAT(
      reply,
      EndsWith(
          "/base/"
          "a%2Fb?key=1&q=50%\nHost=h\nKept=2\nX-Forwarded-For=127.0.0.1\nX-Forwarded-Host=h\nX-Forwarded-Proto=http\n"
          "User-Agent=weft\n"));
  EXPECT_THAT(proxy.answer_to(get_request("/%2e%2e/admin")), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(panic_of([] { return http::reverse_proxy("backend:80"); }), HasSubstr("invalid URL"));
}

TEST(reverse_proxy, applies_its_options) {
  const test_server backend(dump_request);
  const test_server proxy(http::reverse_proxy(
      backend.url(), {.trust_forwarded_fields = true,
                      .rewrite = [](const request&, request& outgoing) { outgoing.header.erase("Host"); },
                      .modify_response = [](http::response& reply) { reply.status = 201; }}));
  EXPECT_THAT(
      proxy.answer_to(get_request("/", "X-Forwarded-For: first\r\n")),
      testing::AllOf(StartsWith("HTTP/1.1 201"), HasSubstr("\nHost=127.0.0.1:"), HasSubstr("For=first, 127.0.0.1\n")));
}

TEST(reverse_proxy, streams_bodies_and_reports_truncation) {
  const chan<void> received;
  const test_server backend([&](const context& ctx, request& in, response_writer& out) {
    echo(ctx, in, out);
    if (in.url == "/abort") {
      out.flush().value();
      received.recv();
      panic("injected");
    }
  });
  const test_server proxy(http::reverse_proxy(backend.url()));
  const std::string data = pattern(1'000'000);
  const auto post = [&](const char* path, io::reader body) {
    return http::client().send({}, {.method = "POST", .url = proxy.url(path), .body = std::move(body)})->body;
  };
  EXPECT_TRUE(io::read_all(post("/", data)).value() == data);
  EXPECT_TRUE(io::read_all(post("/", io::buffered_reader(io::reader(data)))).value() == data);
  const io::reader body = post("/abort", "event");
  EXPECT_EQ(read_once(body), "event");
  received.send();
  EXPECT_FALSE(io::read_all(body));
}

TEST(reverse_proxy, reports_backend_failures) {
  for (const auto& [cause, expected] : {std::pair(std::errc::connection_refused, 502), {std::errc::timed_out, 504}}) {
    journal log;
    const test_server proxy(http::reverse_proxy(
        "http://backend.test", {.client = {.dial = [cause](auto&, auto) -> result<net::conn> { return cause; }},
                                .log = [&](std::string_view line) { log.add(line); }}));
    const http::response reply = http::client().get({}, proxy.url()).value();
    EXPECT_EQ(reply.status, expected);
    EXPECT_THAT(io::read_all(reply.body).value(), Not(HasSubstr("backend.test")));
    EXPECT_THAT(log.text(), HasSubstr("GET http://backend.test/: "));
  }
}

}  // namespace
}  // namespace weft::test
