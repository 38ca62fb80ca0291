#include <unistd.h>

#include "http/helpers.hpp"
#include "support/io.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

TEST_ANYWHERE(server, answers_pipelined_requests_in_order) {
  const test_server server(describe);
  EXPECT_EQ(server.answer_to(get_request("/a?b") + post_request("Content-Length: 3\r\n", "abc\r\n") +
                             post_request(chunked, "1;x=y\r\nd\r\n2\r\nef\r\n0\r\nTrailing: field\r\n\r\n") +
                             get_request("/last", closing) + get_request("/never")),
            plain_answer("GET /a?b ") + plain_answer("POST / abc") + plain_answer("POST / def") +
                plain_answer("GET /last ", closing));
}

TEST(server, tells_the_handler_about_the_request) {
  const test_server server([](context, request& in, response_writer& out) {
    EXPECT_EQ(in.url, "/a%20b+c?x=1+2&y=%26&x=3&&z&w=%zz");
    EXPECT_EQ(in.path(), "/a b+c");
    EXPECT_EQ(in.query("x"), "1 2");
    EXPECT_EQ(in.query("none"), "");
    EXPECT_EQ(in.query(), (std::vector<http::field>{{"x", "1 2"}, {"y", "&"}, {"x", "3"}, {"z", ""}, {"w", "%zz"}}));
    EXPECT_EQ(in.header.get("host"), "h");
    EXPECT_EQ(in.header.values("A"), (std::vector<std::string>{"1", "2 folded"}));
    EXPECT_EQ(in.tls, nullptr);
    say(out, in.remote_address);
  });
  const net::conn client = server.connect(
      get_request("/a%20b+c?x=1+2&y=%26&x=3&&z&w=%zz", "a:1\r\nA:  2\r\n folded \r\nConnection: close\r\n"));
  EXPECT_THAT(io::read_all(client).value(),
              testing::AllOf(EndsWith(client.local_address()),
                             testing::ContainsRegex("Date: [A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} 2[0-9 :]{12} GMT\r")));
}

TEST(server, takes_the_host_from_a_whole_url) {
  const test_server server([](auto&, request& in, response_writer& out) { say(out, in.header.get("Host") + in.url); });
  EXPECT_EQ(server.answer_to(get_request("http://Other:81?q")), plain_answer("other:81/?q"));
}

TEST(server, speaks_http_1_0) {
  const test_server server([](auto&, request& in, response_writer& out) {
    say(out, "x");
    if (in.url == "/flush") {
      EXPECT_TRUE(out.flush());
    }
  });
  const std::string kept = "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n";
  EXPECT_EQ(server.answer_to(kept + "GET / HTTP/1.0\r\n\r\n" + kept),
            plain_answer("x", "Connection: keep-alive\r\n") + plain_answer("x", closing));
  EXPECT_THAT(server.answer_to(std::string(kept).insert(5, "flush") + kept),
              EndsWith("utf-8\r\nConnection: close\r\n\r\nx"));
}

TEST(server, takes_a_typed_request_but_none_after_it) {
  const test_server server(describe);
  EXPECT_EQ(server.answer_to("\nGET /typed HTTP/1.1\nhost: h\n\n" + get_request()),
            plain_answer("GET /typed ", closing));
}

TEST(server, sends_no_body_for_head_204_or_304) {
  const test_server server([](auto&, request& in, response_writer& out) {
    out.status = std::stoi(in.url.substr(1));
    EXPECT_EQ(out.write("body").has_value(), out.status == 200);
  });
  EXPECT_EQ(server.answer_to("HEAD /200 HTTP/1.1\r\nHost: h\r\n\r\n" + get_request("/204") + get_request("/304")),
            "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 4\r\n\r\n"
            "HTTP/1.1 204 No Content\r\n\r\nHTTP/1.1 304 Not Modified\r\n\r\n");
}

TEST_ANYWHERE(server, streams_both_ways_at_once) {
  const test_server server([](const context& ctx, request& in, response_writer& out) {
    const io::buffered_reader lines(in.body);
    while (const result<std::string> line = lines.read_line(ctx)) {
      say(out, *line);
      EXPECT_TRUE(out.flush());
    }
  });
  const net::conn client = server.connect(post_request(chunked, "4\r\none\n\r\n"));
  EXPECT_THAT(read_through(client, "one\r\n"), EndsWith("Transfer-Encoding: chunked\r\n\r\n3\r\none\r\n"));
  EXPECT_TRUE(client.write("4\r\ntwo\n\r\n0\r\n\r\n"));
  EXPECT_EQ(read_through(client, "\r\n\r\n"), "3\r\ntwo\r\n0\r\n\r\n");
}

TEST(server, invites_a_body_only_when_the_handler_reads_it) {
  const test_server server([](const context& ctx, request& in, response_writer& out) {
    if (!in.header.contains("Refuse")) {
      echo(ctx, in, out);
    }
  });
  const std::string expecting = "Expect: 100-Continue\r\nContent-Length: 2\r\n";
  const net::conn client = server.connect(post_request(expecting));
  EXPECT_EQ(read_through(client, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_TRUE(client.write("hi" + post_request(expecting + "Refuse: yes\r\n")));
  EXPECT_EQ(without_dates(io::read_all(client).value()),
            plain_answer("hi") + "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
}

TEST(server, skips_a_short_unread_body_and_closes_on_a_long_one) {
  const test_server server([](auto&, request& in, response_writer& out) { say(out, in.url); });
  const std::string smuggled = get_request("/smuggled");
  EXPECT_EQ(server.answer_to(post_request("Content-Length: " + std::to_string(smuggled.size()) + "\r\n", smuggled) +
                             post_request(chunked, "1\r\nx\r\n0\r\n\r\n") +
                             post_request("Content-Length: 1000000\r\n", smuggled)),
            plain_answer("/") + plain_answer("/") + plain_answer("/", closing));
}

TEST(server, a_body_that_outlives_its_handler_is_closed) {
  io::reader kept;
  const chan<error> outcome(1);
  const test_server server([&](auto&, request& in, auto&) {
    kept = in.body;
    go([body = in.body, outcome] { outcome.send(io::read_all(body).error()); });
    sleep(2ms);
  });
  const net::conn client = server.connect(post_request("Content-Length: 10\r\n", "some"));
  EXPECT_THAT(read_through(client, "\r\n\r\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_TRUE(outcome.recv().value());
  EXPECT_EQ(io::read_all(kept).error(), errc::closed);
}

TEST(server, refuses_what_is_malformed_or_ambiguous_and_closes) {
  const test_server server(describe, {.max_header_size = 8000, .max_body_size = 100});
  const std::string te(chunked);
  const std::string empty_chunks = "0\r\n\r\n";
  std::string many_fields;
  for (int i = 0; i < 1001; ++i) {
    many_fields += "a:\r\n";
  }
  const std::vector<std::pair<int, std::string>> cases{
      {400, post_request("Content-Length: 1\r\nContent-Length: 2\r\n", "ab")},
      {400, post_request("Content-Length: 1\r\nContent-Length: 1\r\n", "a")},
      {400, post_request("Content-Length: 1, 1\r\n", "a")},
      {400, post_request("Content-Length: +1\r\n", "a")},
      {400, post_request("Content-Length: -1\r\n")},
      {400, post_request("Content-Length:\r\n")},
      {400, post_request("Content-Length: 18446744073709551617\r\n", "a")},
      {400, post_request("Content-Length : 1\r\n", "a")},
      {400, post_request("Content-Length: 5\r\n" + te, empty_chunks)},
      {400, post_request(te + "Content-Length: 5\r\n", empty_chunks)},
      {400, post_request("Transfer-Encoding: identity\r\nContent-Length: 1\r\n", "a")},
      {400, post_request("Transfer-Encoding: gzip\r\n")},
      {400, post_request("Transfer-Encoding: chunked, gzip\r\n", empty_chunks)},
      {400, post_request("Transfer-Encoding: xchunked\r\n", empty_chunks)},
      {400, post_request("Transfer-Encoding:\r\n")},
      {400, post_request(te + te, empty_chunks)},
      {501, post_request("Transfer-Encoding: gzip, chunked\r\n", empty_chunks)},
      {400, "POST / HTTP/1.0\r\n" + te + "\r\n" + empty_chunks},
      {400, post_request(te, "z\r\n")},
      {400, post_request(te, "1\r\nab\r\n" + empty_chunks)},
      {400, post_request(te, "1\na\r\n" + empty_chunks)},
      {400, post_request(te, "1;a=\"\n\"\r\na\r\n" + empty_chunks)},
      {400, post_request(te, "10000000000000001\r\na\r\n" + empty_chunks)},
      {400, post_request(te, "0\r\nLong: " + std::string(20'000, 'x') + "\r\n\r\n")},
      {400, post_request("Content-Length: 99\r\n", "cut short")},
      {400, "GET / HTTP/1.1\r\n\r\n"},
      {400, get_request("/", "Host: again\r\n")},
      {400, "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"},
      {400, "GET / HTTP/1.1\r\n Host: h\r\n\r\n"},
      {400, get_request("/", "A: 1\nB: 2\r\n")},
      {400, get_request("/", "A: 1\rB: 2\r\n")},
      {400, get_request("/", std::string("A: \0\r\n", 6))},
      {400, get_request("/a b")},
      {400, get_request("/%zz")},
      {400, get_request("/%4")},
      {400, get_request("relative")},
      {400, get_request("*")},
      {400, get_request("http://user@h/")},
      {400, "\x16\x03\x01"},
      {501, "CONNECT h:1 HTTP/1.1\r\nHost: h\r\n\r\n"},
      {505, "GET / HTTP/2.0\r\nHost: h\r\n\r\n"},
      {417, get_request("/", "Expect: wonders\r\n")},
      {413, post_request("Content-Length: 101\r\nExpect: 100-continue\r\n")},
      {413, post_request(te, "64\r\n" + std::string(100, 'x') + "\r\n1\r\n")},
      {413, post_request(te, "1;" + std::string(200, 'x') + "\r\na\r\n" + empty_chunks)},
      {414, get_request('/' + std::string(8000, 'x'))},
      {431, get_request("/", "Long: " + std::string(8000, 'x') + "\r\n")},
      {431, get_request("/", many_fields)},
  };
  for (const auto& [status, input] : cases) {
    EXPECT_THAT(
        server.answer_to(input + get_request("/next")),
        testing::AllOf(StartsWith("HTTP/1.1 " + std::to_string(status)), HasSubstr(closing), Not(HasSubstr("/next"))))
        << input.substr(0, 200);
  }
  EXPECT_EQ(server.log.text(), "");
}

TEST(server, takes_what_is_exactly_at_its_limits) {
  const std::string input = post_request("Content-Length: 3\r\n");
  const test_server server(echo, {.max_header_size = input.size(), .max_body_size = 3});
  EXPECT_EQ(server.answer_to(input + "abc"), plain_answer("abc"));
  EXPECT_THAT(server.answer_to(post_request("Content-Length:  3\r\n", "abc")), StartsWith("HTTP/1.1 431"));
}

TEST(server, drops_a_client_that_drips) {
  const auto answer_to_dripping = [](const http::server_options& options, const std::string& start) {
    const test_server server(describe, options);
    const net::conn client = server.connect(start);
    const actor dripping([&] {
      while (client.write("x")) {
        sleep(2ms);
      }
    });
    std::string answer = read_through(client, "\r\n");
    client.close();
    return answer;
  };
  // A client is told nothing if the time has run out before the server has seen its first byte.
  EXPECT_THAT(answer_to_dripping({.read_header_timeout = 30ms}, "GET /"),
              testing::AnyOf(StartsWith("HTTP/1.1 408"), ""));
  EXPECT_THAT(answer_to_dripping({.read_timeout = 30ms}, post_request("Content-Length: 9999999\r\n")),
              StartsWith("HTTP/1.1 408"));
}

TEST(server, drops_a_client_that_is_silent_or_idle) {
  const test_server impatient(describe, {.read_header_timeout = 5ms});
  EXPECT_EQ(io::read_all(impatient.connect()).value(), "");
  const test_server server(describe, {.idle_timeout = 5ms});
  EXPECT_EQ(without_dates(io::read_all(server.connect(get_request())).value()), plain_answer("GET / "));
}

TEST(server, drops_a_client_that_does_not_read) {
  const chan<error> outcome(1);
  const test_server server(
      [&](const context& ctx, auto&, response_writer& out) {
        const std::string block(1 << 20, 'x');
        while (out.write(block)) {
        }
        outcome.send(ctx.cause());
      },
      {.write_timeout = 20ms});
  const net::conn client = server.connect(get_request());
  EXPECT_EQ(outcome.recv().value(), std::errc::timed_out);
}

TEST(server, no_line_end_in_a_field_reaches_the_wire) {
  const test_server server([](auto&, auto&, response_writer& out) {
    out.header = {{"A", "1\r\nSet-Cookie: x"}, {"B\r\nC", "2"}, {"Transfer-Encoding", "chunked"}};
  });
  EXPECT_EQ(server.answer_to(get_request()), "HTTP/1.1 200 OK\r\nA: 1  Set-Cookie: x\r\nContent-Length: 0\r\n\r\n");
}

TEST(server, an_exception_is_a_logged_500_that_tells_nothing) {
  const test_server server([](auto&, request& in, response_writer& out) {
    out.header.set("Secret", "secret");
    say(out, "secret");
    if (in.url == "/late") {
      EXPECT_TRUE(out.flush());
    }
    throw std::runtime_error("secret\nforged line");
  });
  const std::string answer = server.answer_to(get_request("/early?token") + get_request("/late") + get_request());
  const std::size_t second = answer.find("HTTP/1.1 200");
  EXPECT_THAT(answer.substr(0, second), testing::AllOf(StartsWith("HTTP/1.1 500"), Not(HasSubstr("ecret"))));
  EXPECT_THAT(answer, EndsWith("6\r\nsecret\r\n"));  // With no last chunk, so the client can tell.
  EXPECT_THAT(server.log.text(),
              testing::ContainsRegex("panic serving GET /early to 127.0.0.1:[0-9]+: secret forged line"));
  EXPECT_EQ(io::read_all(server.connect("GET /late HTTP/1.0\r\n\r\n")).error(), std::errc::connection_reset);
}

TEST(server, holds_a_handler_to_its_status_and_length) {
  const test_server server([](auto&, request& in, response_writer& out) {
    out.status = std::stoi(in.query("status"));
    out.header.set("Content-Length", in.query("length"));
    say(out, "abc");
    EXPECT_EQ(out.write("de").error(), errc::too_long);
  });
  EXPECT_EQ(server.answer_to(get_request("/?status=200&length=3")), plain_answer("abc"));
  for (const char* target : {"/?status=200&length=4", "/?status=200&length=x", "/?status=99&length=3"}) {
    EXPECT_THAT(server.answer_to(get_request(target)), StartsWith("HTTP/1.1 500"));
  }
  EXPECT_THAT(server.log.text(), HasSubstr("wrote 3 bytes of a Content-Length of 4"));
}

TEST(server, a_handlers_context_ends_when_its_client_leaves) {
  const chan<void> started;
  const chan<std::string> causes;
  test_server server([&](const context& ctx, request& in, auto&) {
    if (in.header.contains("Transfer-Encoding")) {
      io::read_all(in.body).value();
    }
    started.send();
    ctx.done().recv();
    causes.send(ctx.cause().message());
    sleep(ctx, 1h).value();
  });
  for (const std::string& input :
       {get_request(), post_request("Content-Length: 1\r\n", "x"), post_request(chunked, "1\r\nx\r\n0\r\n\r\n")}) {
    const net::conn client = server.connect(input);
    started.recv();
    client.close();
  }
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(causes.recv(), "the client has left");
  }
  server.begin_draining();
  EXPECT_TRUE(server.await_end());
  EXPECT_EQ(server.log.text(), "");  // What the handlers threw is no fault of theirs.
}

TEST(server, a_request_that_comes_during_a_slow_handler_is_whole) {
  const chan<void> started(2);
  const test_server server([&](const context& ctx, request& in, response_writer& out) {
    started.send();
    EXPECT_TRUE(sleep(ctx, in.url == "/slow" ? 150ms : 0ms));
    describe(ctx, in, out);
  });
  const net::conn client = server.connect(get_request("/slow"));
  started.recv();
  EXPECT_TRUE(client.write(get_request("/next", closing)));
  EXPECT_EQ(without_dates(io::read_all(client).value()),
            plain_answer("GET /slow ") + plain_answer("GET /next ", closing));
}

TEST_ANYWHERE(server, drains_when_it_is_cancelled) {
  const chan<void> gate;
  test_server server([&](const context& ctx, request& in, response_writer& out) {
    if (in.url == "/busy") {
      gate.send();
      gate.recv();
    }
    EXPECT_FALSE(ctx.error());
    say(out, "done");
  });
  const net::conn idle = server.connect(get_request());
  read_through(idle, "done");
  net::conn busy = server.connect(get_request("/busy"));
  gate.recv();
  server.begin_draining();
  EXPECT_EQ(io::read_all(idle).value(), "");
  EXPECT_TRUE(wait_until([&] { return server.listener.native_handle() == -1; }));
  gate.send();
  EXPECT_EQ(without_dates(io::read_all(busy).value()), plain_answer("done", closing));
  busy.close();
  EXPECT_TRUE(server.await_end());
}

TEST(server, an_empty_line_after_a_body_does_not_hold_up_the_drain) {
  test_server server(describe, {.read_header_timeout = 0s});
  const net::conn idle = server.connect(post_request("Content-Length: 4\r\n", "done\r\n"));
  read_through(idle, "done");
  server.begin_draining();
  EXPECT_TRUE(server.await_end());
}

TEST(server, cuts_off_what_outlasts_the_drain_and_joins_it) {
  const chan<void> started;
  std::atomic<int> ended = 0;
  test_server server(
      [&](const context& ctx, request& in, auto&) {
        started.send();
        static_cast<void>(io::read_all(in.body));
        ctx.done().recv();
        sleep(5ms);
        ++ended;
      },
      {.drain_timeout = 5ms});
  const net::conn waiting = server.connect(get_request());
  const net::conn reading = server.connect(post_request("Content-Length: 1\r\n"));
  started.recv();
  started.recv();
  server.begin_draining();
  EXPECT_EQ(server.await_end().error(), errc::deadline_exceeded);
  EXPECT_EQ(ended, 2);
}

TEST_ANYWHERE(server, a_hijacked_connection_has_the_buffered_input_and_outlives_the_server) {
  const chan<net::conn> hijacked(1);
  test_server server([&](auto&, request& in, response_writer& out) {
    hijacked.send(out.hijack().value());
    EXPECT_EQ(out.write("x").error(), errc::closed);
    EXPECT_EQ(out.hijack().error(), errc::closed);
    EXPECT_EQ(io::read_all(in.body).error(), errc::closed);
  });
  const net::conn client = server.connect(post_request("Content-Length: 2\r\n", "early "));
  const net::conn peer = hijacked.recv().value();
  server.begin_draining();
  EXPECT_TRUE(server.await_end());
  EXPECT_TRUE(peer.wait_readable());
  EXPECT_TRUE(client.write("late") && client.close_write());
  EXPECT_TRUE(io::copy(peer, peer) && peer.close());
  EXPECT_EQ(io::read_all(client).value(), "early late");
}

TEST(server, copies_a_file_of_any_size_under_a_declared_length) {
  const std::string data = pattern(600'000);
  const std::string path = testing::TempDir() + "weft-http-copy-" + std::to_string(::getpid());
  const os::file file = os::open(path, O_RDWR | O_CREAT | O_TRUNC).value();
  ::unlink(path.c_str());
  file.write(data).value();
  const chan<error> outcomes(1);
  const test_server server([&](auto&, request& in, response_writer& out) {
    out.header.set("Content-Length", in.query("length"));
    say(out, "<");
    file.seek(0).value();
    outcomes.send(io::copy(out, file).error());
  });
  const auto fetch_body = [&](std::size_t length) {
    return io::read_all(http::client().get({}, server.url("/?length=" + std::to_string(length)))->body);
  };
  EXPECT_TRUE(fetch_body(data.size() + 1).value() == '<' + data);
  EXPECT_FALSE(*outcomes.recv());
  EXPECT_TRUE(fetch_body(data.size()).value() == '<' + data.substr(0, data.size() - 1));
  EXPECT_EQ(*outcomes.recv(), errc::too_long);
  EXPECT_FALSE(fetch_body(data.size() + 2));
  EXPECT_FALSE(*outcomes.recv());
}

TEST(server, returns_when_its_listener_is_closed) {
  test_server server(describe);
  server.listener.close();
  EXPECT_EQ(server.await_end().error(), errc::closed);
}

TEST(server, passes_on_values_and_the_stack_size_and_survives_goexit) {
  static const context_key<std::string> key;
  const net::listener listener = on_loopback();
  const cancel_context ctx = context().with_value(key, "value").with_cancel();
  const http::handler action = [](const context& own, request& in, response_writer& out) {
    if (in.url == "/exit") {
      goexit();
    }
    EXPECT_GT(stack_remaining(), 1U << 20U);
    say(out, *own.value(key));
  };
  const actor serving([&] { EXPECT_TRUE(http::serve(ctx, listener, action, {.stack_size = 2 << 20})); });
  const defer stop{[&] { ctx.cancel(); }};
  EXPECT_FALSE(http::client().get({}, "http://" + listener.address() + "/exit"));
  EXPECT_EQ(io::read_all(http::client().get({}, "http://" + listener.address())->body).value(), "value");
}

}  // namespace
}  // namespace weft::test
