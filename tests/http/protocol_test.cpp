// weft's client against its server. Most tests run with HTTP/1.1 and with HTTP/2, which must behave alike.
#include "http/helpers.hpp"
#include "http/random_input.hpp"
#include "support/io.hpp"
#include "tls/certificates.hpp"
#include "weft/diag.hpp"
#include "weft/synctest.hpp"

namespace weft::test {
namespace {

/// A server and a client on connections in memory, so that timeouts follow a bubble's clock.
class protocol_fixture {
 public:
  protocol_fixture(bool is_http2, http::handler action, http::server_options server_options = {},
                   http::client_options client_options = {})
      : server(std::move(action), enable_http2(std::move(server_options)), synctest::listen()) {
    client_options.unencrypted_http2 = is_http2;
    client_options.dial = [this](const context&, std::string_view) {
      ++dial_count;
      return synctest::dial(server.listener);
    };
    client = http::client(std::move(client_options));
  }
  ~protocol_fixture() {
    client.close_idle_connections();
    server.begin_draining();
    static_cast<void>(server.await_end());
    sleep(1s);  // Until the connections' goroutines have ended.
  }

  [[nodiscard]] result<http::response> get(const std::string& path = "/", const context& ctx = {}) const {
    return client.get(ctx, "http://h" + path);
  }
  [[nodiscard]] result<http::response> post(io::reader body, http::headers header = {}) const {
    return client.send({},
                       {.method = "POST", .url = "http://h/", .header = std::move(header), .body = std::move(body)});
  }

  std::atomic<int> dial_count = 0;
  test_server server;
  http::client client;

 private:
  static http::server_options enable_http2(http::server_options options) {
    options.unencrypted_http2 = true;
    return options;
  }
};

result<std::string> read_response_body(const result<http::response>& response) {
  return response ? io::read_all(response->body) : response.error();
}

io::reader make_streamed_body(std::string text) { return io::buffered_reader(io::reader(std::move(text))); }

void run_concurrently(int count, const std::function<void()>& action) {
  wait_group group;
  for (int index = 0; index < count; ++index) {
    group.go([&] { action(); });
  }
}

void for_each_protocol(void (*check)(bool is_http2)) {
  for (const bool is_http2 : {false, true}) {
    SCOPED_TRACE(is_http2 ? "HTTP/2" : "HTTP/1.1");
    synctest::run([&] { check(is_http2); });
  }
}

TEST(protocols, give_the_handler_the_same_request) {
  for_each_protocol([](bool is_http2) {
    const protocol_fixture fixture(is_http2, [&](const context& ctx, request& in, response_writer& out) {
      EXPECT_EQ(in.protocol, is_http2 ? "HTTP/2.0" : "HTTP/1.1");
      EXPECT_EQ(in.header.get("Host"), "h");
      EXPECT_EQ(in.cookie("b"), "2");
      out.header = {{"Mixed-Case", "a\r\nb"}, {"Keep-Alive", "timeout=1"}, {"Bad Name", "x"}};
      describe(ctx, in, out);
    });
    const result<http::response> response = fixture.post("body", {{"Cookie", "a=1"}, {"Cookie", "b=2"}, {"TE", "x"}});
    EXPECT_EQ(response->protocol, is_http2 ? "HTTP/2.0" : "HTTP/1.1");
    EXPECT_EQ(response->header.get("Mixed-Case"), "a  b");
    EXPECT_EQ(response->header.get("Content-Length"), "11");
    EXPECT_EQ(read_response_body(response).value(), "POST / body");
    const auto head = fixture.client.send({}, {.method = "HEAD", .url = "http://h/", .header = {{"Cookie", "b=2"}}});
    EXPECT_EQ(head->header.get("Content-Length"), "7");
    EXPECT_EQ(read_response_body(head).value(), "");
    EXPECT_EQ(fixture.dial_count, 1);
  });
}

TEST(protocols, stream_bodies_larger_than_any_window_with_trailers) {
  for_each_protocol([](bool is_http2) {
    const protocol_fixture fixture(is_http2, [](const context& ctx, request& in, response_writer& out) {
      echo(ctx, in, out);
      out.trailer = in.trailer;
    });
    const std::string data = pattern(5'000'000);
    for (const std::string& text : {data, std::string("short"), std::string()}) {
      for (const io::reader& body : {io::reader(text), make_streamed_body(text)}) {
        const result<http::response> response = fixture.client.send({}, {.method = "PUT",
                                                                         .url = "http://h/",
                                                                         .header = {{"Expect", "100-continue"}},
                                                                         .body = body,
                                                                         .trailer = {{"Checksum", "7"}}});
        EXPECT_TRUE(read_response_body(response).value() == text);
        EXPECT_EQ(response->trailer->get("Checksum"), "7");
      }
    }
    EXPECT_TRUE(fixture.get()->trailer->empty());
  });
}

TEST(protocols, never_complete_a_response_whose_write_was_cancelled) {
  for_each_protocol([](bool is_http2) {
    const protocol_fixture fixture(is_http2, [](const context& parent, request& in, response_writer& out) {
      const cancel_context ctx = parent.with_cancel();
      EXPECT_TRUE(in.url == "/replaced" || out.write("first"));
      EXPECT_TRUE(in.url != "/flushed" || out.flush());
      ctx.cancel();
      EXPECT_EQ(out.write(ctx, "second").error(), errc::canceled);
      http::send_error(out, 504);
    });
    EXPECT_EQ(fixture.get("/buffered")->status, 500);
    EXPECT_FALSE(read_response_body(fixture.get("/flushed")));
    EXPECT_EQ(read_response_body(fixture.get("/replaced")).value(), "Gateway Timeout\n");
  });
}

TEST(protocols, report_the_status_that_was_sent) {
  for_each_protocol([](bool is_http2) {
    const chan<std::string> summaries(8);
    const auto on_complete = [&](const request& in, const http::response_summary& summary) {
      summaries.send(in.url + ' ' + std::to_string(summary.status) + ' ' + std::to_string(summary.byte_count) + ' ' +
                     std::to_string(summary.duration / 1s) + ' ' + summary.failure.message());
    };
    const auto action = [](auto&, request& in, response_writer& out) {
      static_cast<void>(io::read_all(in.body));
      sleep(2s);
      say(out, "abc");
      EXPECT_TRUE(in.url != "/late" || out.flush());
      if (in.url != "/") {
        panic("failed");
      }
    };
    const protocol_fixture fixture(is_http2, action,
                                   {.max_header_size = 500, .max_body_size = 5, .on_complete = on_complete});
    const auto get_count = [](const char* name) { return std::get<std::uint64_t>(diag::read_metric(name)->value); };
    EXPECT_EQ(fixture.get()->status, 200);
    EXPECT_EQ(summaries.recv(), "/ 200 3 2 ");
    const std::uint64_t initial_count = get_count("/http/server/status/4xx:responses");
    EXPECT_EQ(fixture.get("/early")->status, 500);
    EXPECT_EQ(summaries.recv(), "/early 500 22 2 ");
    EXPECT_FALSE(read_response_body(fixture.get("/late")));
    EXPECT_EQ(summaries.recv(), "/late 200 3 2 failed");
    for (const io::reader& body : {io::reader("too long"), make_streamed_body("too long")}) {
      EXPECT_EQ(fixture.post(body)->status, 413);
      EXPECT_THAT(*summaries.recv(), StartsWith("/ 413 "));
    }
    EXPECT_EQ(fixture.post("", {{"Long", std::string(500, 'x')}})->status, 431);
    EXPECT_THAT(*summaries.recv(), HasSubstr(" 431 "));
    EXPECT_EQ(get_count("/http/server/status/4xx:responses"), initial_count + 3);
    EXPECT_THAT(fixture.server.log.text(), testing::ContainsRegex("GET /early to .*: failed\ngoroutine [0-9]+ "));
  });
}

TEST(protocols, cancel_the_handler_when_the_request_is_cancelled) {
  for_each_protocol([](bool is_http2) {
    const chan<error> causes(1);
    const protocol_fixture fixture(is_http2, [&](const context& ctx, auto&, auto&) {
      ctx.done().recv();
      causes.send(ctx.cause());
    });
    EXPECT_EQ(fixture.get("/", context().with_timeout(1s)).error(), errc::deadline_exceeded);
    EXPECT_EQ(*causes.recv(), std::errc::connection_reset);
  });
}

TEST(protocols, cancel_a_context_that_the_handler_has_kept) {
  for_each_protocol([](bool is_http2) {
    std::vector<context> contexts;
    std::stop_token token;
    const protocol_fixture fixture(is_http2, [&](const context& ctx, request& in, auto&) {
      EXPECT_FALSE(ctx.error());
      if (in.url == "/token") {
        token = ctx.stop_token();
      } else if (in.url != "/") {
        contexts.push_back(in.url == "/child" ? ctx.with_cancel() : ctx);
      }
    });
    for (const char* path : {"/", "/copy", "/", "/child", "/token"}) {
      EXPECT_TRUE(fixture.get(path));
      EXPECT_TRUE(std::ranges::all_of(contexts, [](const context& ctx) { return ctx.error() == errc::canceled; }));
    }
    EXPECT_TRUE(token.stop_requested());
  });
}

TEST(protocols, time_out_a_peer_that_stalls) {
  for_each_protocol([](bool is_http2) {
    struct stalled_body {
      static result<std::size_t> read(const context& ctx, std::span<char>) { return sleep(ctx, 1h).error(); }
    };
    const chan<error> write_failures(1);
    const protocol_fixture fixture(is_http2, [&](const context& ctx, request& in, response_writer& out) {
      io::read_all(in.body).value();
      if (in.url == "/endless") {
        for (const std::string block(1 << 20, 'x'); out.write(block);) {
        }
        write_failures.send(ctx.cause());
      }
      EXPECT_TRUE(in.url != "/body" || out.flush());
      ctx.done().recv();
    });
    const time_point start = now();
    EXPECT_THAT(fixture.get().error().message(), EndsWith("no response within response_timeout"));
    EXPECT_THAT(read_response_body(fixture.get("/body")).error().message(), EndsWith("body within response_timeout"));
    EXPECT_EQ(now() - start, 4min);
    EXPECT_EQ(fixture.post(stalled_body())->status, 408);
    const result<http::response> unread = fixture.get("/endless");
    EXPECT_EQ(*write_failures.recv(), std::errc::timed_out);
    EXPECT_FALSE(read_response_body(unread));
  });
}

TEST(protocols, close_idle_connections_on_either_side) {
  for_each_protocol([](bool is_http2) {
    for (const bool by_server : {false, true}) {
      const protocol_fixture fixture(is_http2, describe, {.idle_timeout = by_server ? 1min : 0min},
                                     {.idle_timeout = by_server ? 0min : 1min});
      for (const auto& [delay, expected_dial_count] : {std::pair{0s, 1}, {59s, 1}, {59s, 1}, {61s, 2}}) {
        sleep(delay);
        EXPECT_TRUE(fixture.post("x"));
        EXPECT_EQ(fixture.dial_count, expected_dial_count);
      }
    }
  });
}

TEST(protocols, finish_requests_in_a_drain_and_log_those_that_are_stuck) {
  for_each_protocol([](bool is_http2) {
    protocol_fixture fixture(is_http2, [](const context& ctx, request& in, response_writer& out) {
      say(out, sleep(ctx, in.url == "/stuck" ? 1h : 10s) ? "done" : "");
    });
    wait_group requests;
    requests.go([&] { EXPECT_EQ(read_response_body(fixture.get()).value(), "done"); });
    requests.go([&] { EXPECT_EQ(read_response_body(fixture.get("/stuck")).value_or(""), ""); });
    synctest::wait();
    fixture.server.begin_draining();
    synctest::wait();
    EXPECT_FALSE(fixture.get());
    EXPECT_EQ(fixture.server.await_end().error(), errc::deadline_exceeded);
    EXPECT_THAT(fixture.server.log.text(), testing::ContainsRegex("drain_timeout: 1\ngoroutine [0-9]+ \\[select"));
  });
}

TEST(http2, shares_a_connection_up_to_the_limit_on_streams) {
  synctest::run([] {
    wait_group barrier;
    const auto action = [&](auto&, auto&, auto&) {
      barrier.done();
      barrier.wait();
    };
    const protocol_fixture fixture(true, action, {.max_concurrent_streams = 120});
    for (const auto& [request_count, expected_dial_count] : {std::pair{100, 1}, {120, 1}, {121, 2}}) {
      barrier.add(request_count);
      run_concurrently(request_count, [&] { EXPECT_EQ(fixture.get()->status, 200); });
      EXPECT_EQ(fixture.dial_count, expected_dial_count);
      synctest::wait();
    }
  });
}

TEST_IN_BUBBLE(http2, repeats_a_request_that_the_server_refused) {
  const protocol_fixture fixture(true, [](auto&, auto&, auto&) { sleep(1ms); }, {.max_concurrent_streams = 2});
  run_concurrently(4, [&] { EXPECT_EQ(fixture.post("x")->status, 200); });
}

TEST(http2, an_unread_stream_blocks_only_its_own_writer) {
  synctest::run([] {
    std::atomic<std::size_t> written_size = 0;
    const protocol_fixture fixture(true, [&](const context& ctx, request& in, response_writer& out) {
      for (const std::string block(1 << 20, 'x'); in.url == "/endless" && out.write(block);) {
        written_size += block.size();
      }
      EXPECT_EQ(in.url == "/endless", static_cast<bool>(ctx.error()));
      EXPECT_TRUE(in.url == "/endless" || out.hijack().error() == std::errc::not_supported);
    });
    result<http::response> unread = fixture.get("/endless");
    synctest::wait();
    EXPECT_EQ(written_size, 4U << 20U);
    EXPECT_EQ(fixture.get()->status, 200);
    unread->body = {};
    EXPECT_EQ(fixture.get()->status, 200);
    EXPECT_EQ(fixture.dial_count, 1);
  });
}

std::string encode_frame(char type, char flags, unsigned stream_id, std::string_view payload) {
  const std::array<char, 9> header{0,
                                   0,
                                   static_cast<char>(payload.size()),
                                   type,
                                   flags,
                                   0,
                                   0,
                                   static_cast<char>(stream_id >> 8U),
                                   static_cast<char>(stream_id)};
  return std::string(header.data(), header.size()).append(payload);
}

TEST_IN_BUBBLE(http2, limits_resets_handlers_and_incomplete_heads) {
  constexpr char headers = 1, reset = 3, settings = 4, go_away = 7, end_stream = 1, end_headers = 4;
  constexpr std::string_view get_root = "\x82\x86\x84\x01\x01h";
  std::atomic<int> handler_count = 0;
  const auto action = [&](auto&, auto&, auto&) {
    ++handler_count;
    sleep(1s);
  };
  const protocol_fixture fixture(true, action, {.max_concurrent_streams = 10});
  const auto measure_time_to_close = [&](const std::string& frames) {
    const net::conn client = synctest::dial(fixture.server.listener).value();
    const time_point start = now();
    const actor writer([&] {
      static_cast<void>(client.write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + encode_frame(settings, 0, 0, "") + frames));
    });
    EXPECT_THAT(io::read_all(client).value(), HasSubstr(encode_frame(go_away, 0, 0, "12345678").substr(0, 9)));
    return now() - start;
  };
  std::string resets;
  for (unsigned id = 1; id < 2400; id += 2) {
    resets +=
        encode_frame(headers, end_stream | end_headers, id, get_root) + encode_frame(reset, 0, id, {"\0\0\0\x08", 4});
  }
  EXPECT_LT(measure_time_to_close(resets), 1s);
  synctest::wait();
  EXPECT_EQ(handler_count, 20);
  EXPECT_EQ(measure_time_to_close(encode_frame(headers, end_stream, 1, get_root)), 10s);
}

TEST_ANYWHERE(http2, is_negotiated_over_tls_unless_either_side_excludes_it) {
  const certificates& files = certificates::get();
  const auto negotiate = [&](const std::vector<std::string>& server_list, const std::vector<std::string>& client_list,
                             const http::headers& header = {}) {
    const test_server server([](auto&, request& in, response_writer& out) { say(out, in.protocol); }, {},
                             tls::listen(on_loopback(), {.cert_file = files.server, .protocols = server_list}).value());
    const http::client client({.tls = {.ca_file = files.authority, .protocols = client_list}});
    return read_response_body(client.send({}, {.url = server.url().insert(4, "s"), .header = header})).value();
  };
  EXPECT_EQ(negotiate({}, {}), "HTTP/2.0");
  EXPECT_EQ(negotiate({"http/1.1"}, {}), "HTTP/1.1");
  EXPECT_EQ(negotiate({}, {"http/1.1"}), "HTTP/1.1");
  EXPECT_EQ(negotiate({}, {}, {{"Upgrade", "other"}}), "HTTP/1.1");
  const test_server plain(describe);
  EXPECT_FALSE(http::client({.unencrypted_http2 = true}).get({}, plain.url()));
}

TEST_IN_BUBBLE(disconnect, cancels_only_a_handler_that_has_run_for_100_ms) {
  const protocol_fixture fixture(false, [](const context& ctx, request& in, response_writer& out) {
    say(out, sleep(ctx, in.url == "/slow" ? 101ms : 99ms) ? "done" : "cancelled");
  });
  for (const std::string_view path : {"/", "/", "/slow", "/"}) {
    const net::conn client = synctest::dial(fixture.server.listener).value();
    EXPECT_TRUE(client.write(get_request(path)) && client.close_write());
    EXPECT_THAT(io::read_all(client).value(), EndsWith(path == "/slow" ? "cancelled" : "done"));
  }
}

TEST(fuzz, the_http2_server_ends_every_connection_after_mutated_input) {
  check_property(
      [](random_input& random) {
        synctest::run([&] {
          const protocol_fixture fixture(true, echo);
          std::string frames = encode_frame(4, 0, 0, "");
          for (unsigned id = 1; id < 8; id += 2) {
            frames += encode_frame(1, 4, id, "\x83\x86\x84\x01\x01h") + encode_frame(0, 0, id, "data");
            frames += std::array{encode_frame(0, 1, id, ""), encode_frame(3, 0, id, {"\0\0\0\x08", 4}),
                                 encode_frame(1, 5, id, "\x40\x01t\x01v"), std::string()}[random.generate_index(4)];
          }
          const net::conn client = synctest::dial(fixture.server.listener).value();
          EXPECT_TRUE(client.write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + random.mutate(frames)));
          EXPECT_NE(io::read_all(context().with_timeout(5min), client).error(), errc::deadline_exceeded);
          EXPECT_EQ(fixture.server.log.text(), "");
        });
      },
      100);
}

TEST_IN_BUBBLE(pipelining, batches_responses_but_not_past_a_slow_handler) {
  const protocol_fixture fixture(false, [](auto&, request& in, response_writer& out) {
    sleep(in.url == "/slow" ? 1s : 0s);
    say(out, in.url);
  });
  const net::conn client = synctest::dial(fixture.server.listener).value();
  const auto read_once = [&] {
    std::string text(1000, ' ');
    text.resize(client.read(text).value());
    return without_dates(text);
  };
  const time_point start = now();
  EXPECT_TRUE(client.write(get_request("/a") + get_request("/b")));
  EXPECT_EQ(read_once(), plain_answer("/a") + plain_answer("/b"));
  EXPECT_EQ(now(), start);
  EXPECT_TRUE(client.write(get_request("/c") + get_request("/slow")));
  EXPECT_EQ(read_once(), plain_answer("/c"));
  EXPECT_EQ(now() - start, 1ms);
  EXPECT_EQ(read_once(), plain_answer("/slow"));
}

}  // namespace
}  // namespace weft::test
