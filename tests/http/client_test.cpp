#include "http/helpers.hpp"
#include "http/url.hpp"
#include "support/io.hpp"
#include "tls/certificates.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

std::string text_of(const result<http::response>& answer) { return io::read_all(answer->body).value(); }

void tell_peer(const context& /*ctx*/, request& in, response_writer& out) { say(out, in.remote_address); }

/// A server that follows a script: one call for each connection.
class scripted_server {
 public:
  explicit scripted_server(std::function<void(const net::conn&, int index)> script) {
    serving_.go([this, script = std::move(script)] {
      wait_group each;
      while (const result<net::conn> peer = listener_.accept()) {
        each.go([&, own = *peer, index = connections++] { script(own, index); });
      }
    });
  }
  /// Gives this answer to every request, and closes.
  explicit scripted_server(const std::string& answer)
      : scripted_server([answer](const net::conn& peer, int) { reply(peer, answer); }) {}
  ~scripted_server() { listener_.close(); }

  /// Returns the head of the request.
  static std::string reply(const net::conn& peer, std::string_view answer) {
    std::string head = read_through(peer, "\r\n\r\n");
    static_cast<void>(peer.write(answer));
    return head;
  }

  [[nodiscard]] std::string url() const { return "http://" + listener_.address(); }

  std::atomic<int> connections = 0;

 private:
  const net::listener listener_ = on_loopback();
  wait_group serving_;
};

/// A body that is not in memory, as far as the client can tell.
io::reader streamed(std::string text) { return io::buffered_reader(io::reader(std::move(text))); }

TEST(url, is_taken_as_people_write_it) {
  const auto parsed = [](std::string_view text, const char* base = nullptr) {
    const detail::http_url from = detail::parse_http_url(base != nullptr ? base : "http://h").value();
    const result<detail::http_url> url = detail::parse_http_url(text, base != nullptr ? &from : nullptr);
    return url ? url->text() + ' ' + url->address() : url.error().message();
  };
  EXPECT_EQ(parsed(" HTTP://Host:80?q#part\r\n"), "http://host/?q host:80");
  EXPECT_EQ(parsed("https://[::1]/é b?a[]=|"), "https://[::1]/%C3%A9%20b?a%5B%5D=%7C [::1]:443");
  EXPECT_EQ(parsed("https://u:p@[::1]:080/"), "https://[::1]:80/ [::1]:80");
  EXPECT_EQ(parsed("../d?x", "http://h/a/b/c?q"), "http://h/a/d?x h:80");
  EXPECT_EQ(parsed("d", "http://h/a/b?q"), "http://h/a/d h:80");
  EXPECT_EQ(parsed("?x", "http://h/a?q"), "http://h/a?x h:80");
  EXPECT_EQ(parsed("/d", "http://h:1/a?q"), "http://h:1/d h:1");
  EXPECT_EQ(parsed("//other/d", "https://h:1/a?q"), "https://other/d other:443");
  EXPECT_EQ(parsed("/a%2Fb/", "http://h/"), "http://h/a%2Fb/ h:80");
  EXPECT_EQ(parsed("../../d", "http://h/a"), "http://h/d h:80");
  for (const char* text : {"", "host/path", "host:80", "ftp://h/"}) {
    EXPECT_THAT(parsed(text), HasSubstr("must start with http")) << text;
  }
  EXPECT_THAT(parsed("http:///path"), HasSubstr("no host"));
  EXPECT_THAT(parsed("http://h:65616"), HasSubstr("port"));
  EXPECT_THAT(parsed("http://a b/"), HasSubstr("host"));
  EXPECT_THAT(parsed("http://h/100%"), HasSubstr("percent"));
  EXPECT_THAT(parsed("http://h/\r\nA: b"), HasSubstr("control character"));
  EXPECT_EQ(http::escape("a b/&é~"), "a%20b%2F%26%C3%A9~");
}

TEST(client, sends_a_well_formed_request) {
  const scripted_server server([](const net::conn& peer, int) {
    EXPECT_EQ(scripted_server::reply(peer, "HTTP/1.1 201 Made\r\nA: b\r\nContent-Length: 2\r\n\r\nok"),
              "POST /p?q HTTP/1.1\r\nHost: named\r\nX: y\r\nAuthorization: Basic YUA6Yg==\r\nAccept-Encoding: gzip\r\n"
              "User-Agent: weft\r\nContent-Length: 0\r\n\r\n");
  });
  const result<http::response> answer = http::client().send({}, {.method = "POST",
                                                                 .url = server.url().insert(7, "a%40:b@") + "/p?q#f",
                                                                 .header = {{"X", "y"}, {"host", "named"}}});
  EXPECT_EQ(answer->status, 201);
  EXPECT_EQ(answer->header.get("a"), "b");
  EXPECT_EQ(answer->url, server.url() + "/p?q");
  EXPECT_EQ(text_of(answer), "ok");
}

TEST(client, refuses_a_bad_request_before_it_connects) {
  const scripted_server server("");
  for (const request& wanted :
       {request{.method = "GET /x", .url = server.url()}, request{.url = server.url(), .header = {{"A", "1\r\nB: 2"}}},
        request{.url = server.url(), .header = {{"A:", "1"}}},
        request{.url = server.url(), .header = {{"Content-Length", "2"}}, .body = "abc"}}) {
    EXPECT_EQ(http::client().send({}, wanted).error(), std::errc::invalid_argument);
  }
  EXPECT_EQ(server.connections, 0);
}

TEST(client, reads_every_kind_of_response) {
  const auto body_of = [](const std::string& answer, const char* method = "GET") {
    const scripted_server server(answer);
    const result<http::response> got =
        http::client({.max_header_size = 200}).send({}, {.method = method, .url = server.url()});
    const result<std::string> body = got ? io::read_all(got->body) : got.error();
    return body ? *body : "error: " + body.error().message();
  };
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string te(chunked);
  EXPECT_EQ(body_of("HTTP/1.0 200 OK\r\n\r\nto the end"), "to the end");
  EXPECT_EQ(body_of("HTTP/1.1 200\nContent-Length: 1\n\nxy"), "x");
  EXPECT_EQ(body_of(ok + te + "\r\n1\r\na\r\n2;x\r\nbc\r\n0\r\nT: 1\r\n\r\n"), "abc");
  EXPECT_EQ(body_of("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + plain_answer("x")), "x");
  EXPECT_EQ(body_of(ok + "Content-Length: 9\r\n\r\n", "HEAD"), "");
  EXPECT_EQ(body_of("HTTP/1.1 304 Not Modified\r\n" + te + "\r\n"), "");
  EXPECT_EQ(body_of(ok + "Content-Length: 9\r\n\r\nshort"), "error: unexpected EOF");
  EXPECT_EQ(body_of(ok + te + "\r\n1\r\na\r\n"), "error: unexpected EOF");
  EXPECT_THAT(body_of(ok), EndsWith("unexpected EOF"));
  EXPECT_THAT(body_of(""), testing::MatchesRegex("error: GET http://127.0.0.1:[0-9]+/: the server closed .*"));
  for (const char* head : {"HTTP/1.1  200 OK\r\n", "HTTP/1.2 200\n", "HTTP/1.1 200 OK\r\nServer : x\r\nA b: c\r\n",
                           "HTTP/1.1 200 OK\r\nConnection: keep-alive;\r\nA: b\r\n c\r\n",
                           "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n", "HTTP/1.0 200 OK\r\nTransfer-Encoding: x\r\n"}) {
    EXPECT_EQ(body_of(std::string(head) + "Content-Length: 2\n\r\nok"), "ok") << head;
  }
  EXPECT_EQ(body_of(ok + te + "Content-Length: 1\r\n\r\n2 \r\nok\r\n0\r\n\r\n"), "ok");
  for (const char* fields : {"Content-Length: 1\r\nContent-Length: 2\r\n", "Content-Length: -1\r\n", "No colon\r\n",
                             "Transfer-Encoding: gzip\r\n", " A: b\r\n", "A: b\rc\r\n"}) {
    EXPECT_THAT(body_of(ok + fields + "\r\nok"), HasSubstr("malformed")) << fields;
  }
  EXPECT_THAT(body_of("SSH-2.0\r\n\r\n"), HasSubstr("malformed"));
  EXPECT_THAT(body_of(ok + "A: " + std::string(200, 'x') + "\r\n\r\n"), HasSubstr("longer than 200 bytes"));
}

TEST(client, limits_interim_responses_by_their_size) {
  std::string interim_responses;
  for (int index = 0; index < 40; ++index) {
    interim_responses += "HTTP/1.1 102 Processing\r\n\r\n";
  }
  const scripted_server server(interim_responses + plain_answer("ok"));
  EXPECT_EQ(text_of(http::client().get({}, server.url())), "ok");
  EXPECT_EQ(http::client({.max_header_size = 500}).get({}, server.url()).error(), std::errc::message_size);
}

TEST(client, closes_an_idle_connection_that_the_server_has_closed) {
  const chan<void> closed(1);
  const scripted_server server([&](const net::conn& peer, int) {
    scripted_server::reply(peer, plain_answer(""));
    peer.close_write();
    EXPECT_EQ(io::read_all(peer).value(), "");
    closed.send();
  });
  const http::client client({.idle_timeout = 0s});
  EXPECT_TRUE(client.get({}, server.url()));
  closed.recv();
}

/// Every dial reaches `server`, and its address is appended to `addresses`.
http::client make_proxied_client(const scripted_server& server, http::proxy_config config, std::string& addresses,
                                 tls::config settings = {}) {
  const auto dial = [&server, &addresses](const context& ctx, std::string_view address) {
    addresses += address;
    return net::dial(ctx, "tcp", server.url().substr(std::string_view("http://").size()));
  };
  return http::client({.tls = std::move(settings), .dial = dial, .proxy = std::move(config)});
}

TEST(client, selects_a_proxy_by_the_rules_of_go) {
  const scripted_server server(plain_answer(""));
  const auto get_dialed_address = [&](const std::string& host, const char* no_proxy) {
    std::string address;
    const http::proxy_config config{.http_proxy = " proxy.test:3128\n", .no_proxy = no_proxy};
    EXPECT_TRUE(make_proxied_client(server, config, address).get({}, "http://" + host));
    return address;
  };
  constexpr const char* list = "A.test, .b.test,*.c.test,d.test:81,192.0.2.0/25,2001:db8::/32,198.51.100.1,,[::2]:81";
  for (const char* host :
       {"localhost:1", "127.1.2.3:1", "[::1]:1", "a.test:1", "x.a.test:1", "x.b.test:1", "x.c.test:1", "d.test:81",
        "192.0.2.127:1", "[2001:db8::1]:1", "198.51.100.1:1", "[::2]:81"}) {
    EXPECT_EQ(get_dialed_address(host, list), host);
  }
  for (const char* host : {"xa.test", "b.test", "c.test", "d.test", "192.0.2.128", "198.51.100.2", "[::2]"}) {
    EXPECT_EQ(get_dialed_address(host, list), "proxy.test:3128") << host;
  }
  EXPECT_EQ(get_dialed_address("e.test", "*"), "e.test:80");
  std::string address;
  EXPECT_THAT(make_proxied_client(server, {.http_proxy = "socks5://p.test"}, address)
                  .get({}, "http://e.test")
                  .error()
                  .message(),
              HasSubstr("http_proxy is an invalid URL"));
  EXPECT_EQ(address, "");
}

TEST(client, sends_an_absolute_url_to_a_proxy_and_tunnels_https) {
  const certificates& files = certificates::get();
  const test_server origin(
      [](auto&, request& in, response_writer& out) {
        say(out, std::string(in.protocol) + in.header.get("Proxy-Authorization"));
      },
      {}, tls::listen(on_loopback(), {.cert_file = files.server}).value());
  const scripted_server proxy([&](const net::conn& peer, int) {
    const std::string head = read_through(peer, "\r\n\r\n");
    EXPECT_THAT(head, HasSubstr("\r\nProxy-Authorization: Basic dTpw\r\n"));
    if (!head.starts_with("CONNECT origin.test:443 HTTP/1.1\r\n")) {
      EXPECT_TRUE(peer.write(head.starts_with("GET") ? plain_answer(head) : "HTTP/1.1 403 Forbidden\r\n\r\n"));
      return;
    }
    const net::conn backend = origin.connect();
    EXPECT_TRUE(peer.write("HTTP/1.1 200 Established\r\n\r\n"));
    const actor downstream([&] { static_cast<void>(io::copy(peer, backend)); });
    static_cast<void>(io::copy(backend, peer));
    backend.close();
  });
  std::string addresses;
  const http::client client =
      make_proxied_client(proxy, {.http_proxy = "u:p@proxy.test:1", .https_proxy = "http://u:p@proxy.test:2"},
                          addresses, {.ca_file = files.authority, .server_name = "localhost"});
  EXPECT_THAT(text_of(client.get({}, "http://origin.test/a?b")),
              StartsWith("GET http://origin.test/a?b HTTP/1.1\r\nHost: origin.test\r\n"));
  EXPECT_EQ(text_of(client.get({}, "https://origin.test/")), "HTTP/2.0");
  EXPECT_THAT(client.get({}, "https://denied.test/").error().message(),
              EndsWith("proxy proxy.test:2: the response to CONNECT is 403 Forbidden"));
  EXPECT_EQ(addresses, "proxy.test:1proxy.test:2proxy.test:2");
}

TEST(client, returns_the_connection_after_a_protocol_switch) {
  const test_server server([](auto&, auto&, response_writer& out) {
    const net::conn peer = out.hijack().value();
    EXPECT_TRUE(peer.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nearly "));
    EXPECT_TRUE(io::copy(peer, peer));
  });
  const result<http::response> response =
      http::client().send({}, {.url = server.url(), .header = {{"Connection", "Upgrade"}, {"Upgrade", "echo"}}});
  EXPECT_EQ(response->status, 101);
  EXPECT_TRUE(response->upgraded.write("late") && response->upgraded.close_write());
  EXPECT_EQ(text_of(response), "early late");
}

TEST_ANYWHERE(client, reuses_connections) {
  const test_server server([](const context& ctx, request& in, response_writer& out) {
    tell_peer(ctx, in, out);
    EXPECT_TRUE(in.url != "/chunked" || out.flush());
  });
  const http::client client;
  const std::string first = text_of(client.get({}, server.url()));
  EXPECT_EQ(text_of(client.get({}, server.url("/chunked"))), first);
  EXPECT_TRUE(client.get({}, server.url()));  // A short body need not be read.
  EXPECT_EQ(text_of(client.send({}, {.url = server.url(), .header = {{"Connection", "close"}}})), first);
  const std::string second = text_of(client.get({}, server.url()));
  EXPECT_NE(second, first);
  client.close_idle_connections();
  EXPECT_NE(text_of(client.get({}, server.url())), second);
  const http::client forgetful({.max_idle_per_host = 0});
  EXPECT_NE(text_of(forgetful.get({}, server.url())), text_of(forgetful.get({}, server.url())));
}

TEST(client, that_keeps_no_connection_says_so) {
  const test_server server([](auto&, request& in, response_writer& out) { say(out, in.header.get("Connection")); });
  EXPECT_EQ(text_of(http::client({.max_idle_per_host = 0}).get({}, server.url())), "close");
}

TEST_ANYWHERE(client, serves_many_goroutines_at_once) {
  const test_server server(describe);
  const http::client client({.max_idle_per_host = 3});
  in_parallel(8, [&](int index) {
    for (int i = 0; i < 25; ++i) {
      const std::string word = std::to_string(index * 100 + i);
      EXPECT_EQ(text_of(client.send({}, {.method = "POST", .url = server.url(), .body = word})), "POST / " + word);
    }
  });
}

TEST(client, closes_a_connection_that_has_been_idle) {
  const chan<void> closed(2);
  const scripted_server server([&](const net::conn& peer, int) {
    scripted_server::reply(peer, plain_answer(""));
    EXPECT_EQ(io::read_all(peer).value(), "");
    closed.send();
  });
  const http::client client({.idle_timeout = 2ms});
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(client.get({}, server.url()));
    closed.recv();
  }
}

TEST(client, idle_connections_to_other_hosts_do_not_use_up_its_descriptors) {
  const chan<void> closed(1);
  const scripted_server first([&](const net::conn& peer, int) {
    scripted_server::reply(peer, plain_answer(""));
    EXPECT_EQ(io::read_all(peer).value(), "");
    closed.send();
  });
  const scripted_server second(plain_answer("ok"));
  int dials = 0;
  const http::client client({.dial = [&](const context& ctx, std::string_view address) {
    return ++dials == 2 ? std::errc::too_many_files_open : net::dial(ctx, "tcp", address);
  }});
  EXPECT_TRUE(client.get({}, first.url()));
  EXPECT_EQ(text_of(client.get({}, second.url())), "ok");
  closed.recv();
}

TEST(client, repeats_a_request_on_a_dead_connection_only_if_that_is_safe) {
  const auto second_try = [](request wanted, const std::string& last_words = "") {
    const scripted_server server([&](const net::conn& peer, int index) {
      scripted_server::reply(peer, plain_answer(std::to_string(index)));
      scripted_server::reply(peer, last_words);
    });
    const http::client client;
    EXPECT_EQ(text_of(client.get({}, server.url())), "0");
    wanted.url = server.url();
    const result<http::response> answer = client.send({}, wanted);
    return answer ? text_of(answer) : "failed";
  };
  EXPECT_EQ(second_try({}), "1");
  EXPECT_EQ(second_try({}, "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n"), "1");
  EXPECT_EQ(second_try({.method = "POST", .header = {{"Idempotency-Key", "k"}}}), "1");
  EXPECT_EQ(second_try({}, "HTTP/1.1 2"), "failed");
  EXPECT_EQ(second_try({.method = "POST"}), "failed");
  EXPECT_EQ(second_try({.method = "PUT", .body = streamed("x")}), "failed");
}

TEST(client, does_not_send_on_a_connection_that_the_server_has_closed) {
  const scripted_server server(plain_answer("ok"));
  net::conn last;
  const http::client client({.dial = [&](const context& ctx, std::string_view address) {
    return last = net::dial(ctx, "tcp", address).value();
  }});
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(text_of(client.send({}, {.method = "POST", .url = server.url()})), "ok");
    EXPECT_TRUE(io::wait_readable(last.native_handle()));
  }
}

TEST_ANYWHERE(client, sends_a_long_body_while_the_answer_comes) {
  const test_server server(echo);
  const http::client client;
  const std::string data = pattern(5'000'000);
  const http::headers sized{{"Content-Length", std::to_string(data.size())}};
  EXPECT_TRUE(text_of(client.send({}, {.method = "PUT", .url = server.url(), .body = data})) == data);
  EXPECT_TRUE(text_of(client.send({}, {.method = "PUT", .url = server.url(), .body = streamed(data)})) == data);
  EXPECT_TRUE(text_of(client.send(
                  {}, {.method = "PUT", .url = server.url(), .header = sized, .body = streamed(data)})) == data);
}

TEST(client, hears_a_refusal_of_an_endless_body) {
  struct endless {
    static std::size_t read(std::span<char> buffer) { return buffer.size(); }
  };
  const test_server server(describe, {.max_body_size = 100});
  EXPECT_EQ(http::client().send({}, {.method = "POST", .url = server.url(), .body = endless()})->status, 413);
}

TEST(client, reports_a_body_that_fails_or_has_the_wrong_size) {
  struct broken {
    static std::size_t read(std::span<char>) { throw std::runtime_error("the disk is gone"); }
  };
  const test_server server(describe);
  const auto failure = [&](io::reader body, const char* length) {
    return http::client()
        .send({}, {.url = server.url(), .header = {{"Content-Length", length}}, .body = std::move(body)})
        .error();
  };
  EXPECT_THAT(failure(broken(), "1").message(), EndsWith("the disk is gone"));
  EXPECT_EQ(failure(streamed("abc"), "2"), std::errc::invalid_argument);
  EXPECT_EQ(failure(streamed("abc"), "4"), std::errc::invalid_argument);
}

TEST(client, follows_redirects) {
  const auto route = [](const context& ctx, request& in, response_writer& out) {
    if (const std::string status = in.query("status"); !status.empty()) {
      static_cast<void>(io::read_all(in.body));
      http::redirect(out, in.query("to"), std::stoi(status));
    } else if (in.url == "/loop") {
      http::redirect(out, "loop");
    } else {
      describe(ctx, in, out);
      say(out, in.header.get("Authorization") + in.header.get("Cookie") + in.header.get("Content-Type") +
                   in.header.get("X"));
    }
  };
  const test_server server(route);
  const test_server other(route);
  const auto post = [&](int status, const std::string& to, io::reader body = "body ") {
    return http::client().send({},
                               {.method = "POST",
                                .url = server.url("/a/b?status=" + std::to_string(status) + "&to=" + http::escape(to)),
                                .header = {{"Authorization", "A"}, {"Cookie", "C"}, {"Content-Type", "T"}, {"X", "X"}},
                                .body = std::move(body)});
  };
  EXPECT_EQ(text_of(post(302, "c")), "GET /a/c ACX");
  EXPECT_EQ(text_of(post(307, "/c")), "POST /c body ACTX");
  EXPECT_EQ(text_of(post(308, other.url())), "POST / body TX");
  EXPECT_EQ(text_of(post(303, other.url("/?status=301&to=" + server.url("/back")))), "GET /back X");
  EXPECT_EQ(post(301, other.url("/there"))->url, other.url("/there"));
  EXPECT_EQ(post(307, "/c", streamed("once"))->status, 307);
  EXPECT_THAT(post(302, "file:///x").error().message(), HasSubstr("redirects to an invalid URL"));
  EXPECT_THAT(http::client().get({}, server.url("/loop")).error().message(), EndsWith("stopped after 10 redirects"));
  EXPECT_EQ(http::client({.max_redirects = 0}).get({}, server.url("/loop"))->status, 302);
}

TEST_ANYWHERE(client, is_cancelled_at_every_step) {
  const scripted_server silent([](const net::conn& peer, int) { static_cast<void>(io::read_all(peer)); });
  const scripted_server halting([](const net::conn& peer, int) {
    scripted_server::reply(peer, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    static_cast<void>(io::read_all(peer));
  });
  const http::client client({.tls = {.insecure_skip_verify = true}});
  const auto soon = [] { return context().with_timeout(3ms); };
  const auto [source, sink] = os::pipe().value();
  EXPECT_EQ(client.get(context().with_timeout(0s), silent.url()).error(), errc::deadline_exceeded);
  EXPECT_EQ(client.get(soon(), silent.url()).error(), errc::deadline_exceeded);
  EXPECT_EQ(client.get(soon(), silent.url().insert(4, "s")).error(), errc::deadline_exceeded);
  EXPECT_EQ(client.send(soon(), {.url = silent.url(), .body = source}).error(), errc::deadline_exceeded);

  const cancel_context whole = context().with_cancel();
  const io::reader body = client.get(whole, halting.url())->body;
  EXPECT_EQ(io::read_all(soon(), body).error(), errc::deadline_exceeded);
  const parked reader([&] { EXPECT_EQ(io::read_all(context().with_cancel(), body).error(), errc::canceled); });
  whole.cancel();
}

TEST(client, has_timeouts_of_its_own) {
  const scripted_server silent([](const net::conn& peer, int) { static_cast<void>(io::read_all(peer)); });
  const auto failure = [](const http::client_options& options, const request& wanted) {
    const error found = http::client(options).send({}, wanted).error();
    EXPECT_EQ(found, std::errc::timed_out);
    return found.message();
  };
  EXPECT_THAT(failure({.response_timeout = 20ms}, {.url = silent.url()}), HasSubstr("timeout"));
  EXPECT_THAT(failure({.response_timeout = 20ms}, {.url = silent.url(), .body = streamed("x")}), HasSubstr("timeout"));
  EXPECT_THAT(
      failure({.connect_timeout = 3ms, .tls = {.insecure_skip_verify = true}}, {.url = silent.url().insert(4, "s")}),
      HasSubstr("connect_timeout"));
}

TEST_ANYWHERE(client, speaks_https) {
  const certificates& files = certificates::get();
  const test_server server(
      [](const context& ctx, request& in, response_writer& out) {
        out.header.set("Peer", in.tls->peer_subject + ' ' + in.remote_address);
        echo(ctx, in, out);
      },
      {}, tls::listen(on_loopback(), {.cert_file = files.server, .ca_file = files.authority}).value());
  const std::string url = server.url().insert(4, "s");
  const http::client client({.tls = {.cert_file = files.alice, .ca_file = files.authority}});
  const std::string peer = client.get({}, url)->header.get("Peer");
  EXPECT_THAT(peer, StartsWith("CN=alice 127.0.0.1:"));
  const std::string data = pattern(300'000);
  const result<http::response> echoed = client.send({}, {.method = "POST", .url = url, .body = data});
  EXPECT_EQ(echoed->header.get("Peer"), peer);
  EXPECT_TRUE(text_of(echoed) == data);

  EXPECT_THAT(http::client({.tls = {.ca_file = files.other_authority}}).get({}, url).error().message(),
              HasSubstr("certificate verify failed"));
  EXPECT_FALSE(client.get({}, server.url()));
  EXPECT_TRUE(wait_until([&] { return server.log.text().find("http request") != std::string::npos; }));
}

}  // namespace
}  // namespace weft::test
