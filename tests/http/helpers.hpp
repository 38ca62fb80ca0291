#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "support/actor.hpp"
#include "weft/http.hpp"
#include "weft/weft.hpp"

namespace weft::test {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using http::request;
using http::response_writer;

inline net::listener on_loopback() { return net::listen("tcp", "127.0.0.1:0").value(); }

inline void say(response_writer& out, std::string_view text) { static_cast<void>(out.write(text)); }

inline void echo(const context& ctx, request& in, response_writer& out) { io::copy(ctx, out, in.body).value(); }

/// Answers with the method, the target and the body.
inline void describe(const context& /*ctx*/, request& in, response_writer& out) {
  say(out, in.method + ' ' + in.url + ' ' + io::read_all(in.body).value());
}

inline std::string without_dates(std::string text) {
  for (std::size_t at = 0; (at = text.find("\r\nDate: ")) != std::string::npos;) {
    text.erase(at, text.find("\r\n", at + 2) - at);
  }
  return text;
}

/// Reads up to the first `mark` and no further.
inline std::string read_through(const net::conn& source, std::string_view mark) {
  std::string text;
  for (char one = 0; !text.ends_with(mark) && source.read({&one, 1});) {
    text += one;
  }
  return without_dates(text);
}

/// A server on loopback, for as long as this lives.
class test_server {
 public:
  explicit test_server(http::handler action, http::server_options options = {}, net::listener given = on_loopback())
      : listener(std::move(given)) {
    options.log = [this](std::string_view line) { log.add(line); };
    serving_.go(
        [this, action = std::move(action), options] { outcome_ = http::serve(ctx_, listener, action, options); });
  }
  ~test_server() { begin_draining(); }

  void begin_draining() const { ctx_.cancel(); }
  result<void> await_end() {
    serving_.wait();
    return outcome_;
  }

  [[nodiscard]] std::string url(std::string_view path = "/") const {
    return "http://" + listener.address() + std::string(path);
  }

  [[nodiscard]] net::conn connect(std::string_view first_words = "") const {
    net::conn made = net::dial("tcp", listener.address()).value();
    made.write(first_words).value();
    return made;
  }

  /// All that it answers to this input and its end.
  [[nodiscard]] std::string answer_to(std::string_view input) const {
    const net::conn client = connect(input);
    client.close_write();
    return without_dates(io::read_all(client).value());
  }

  const net::listener listener;
  journal log;

 private:
  const cancel_context ctx_ = context().with_cancel();
  result<void> outcome_;
  wait_group serving_;
};

inline std::string get_request(std::string_view target = "/", std::string_view fields = "") {
  return "GET " + std::string(target) + " HTTP/1.1\r\nHost: h\r\n" + std::string(fields) + "\r\n";
}

inline std::string post_request(std::string_view fields, std::string_view body = "") {
  return "POST / HTTP/1.1\r\nHost: h\r\n" + std::string(fields) + "\r\n" + std::string(body);
}

inline std::string plain_answer(std::string_view body, std::string_view fields = "") {
  return "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: " +
         std::to_string(body.size()) + "\r\n" + std::string(fields) + "\r\n" + std::string(body);
}

inline constexpr std::string_view chunked = "Transfer-Encoding: chunked\r\n";
inline constexpr std::string_view closing = "Connection: close\r\n";

}  // namespace weft::test
