// Seeded streams of requests and responses, whole and mutated, through the server and the client. The transport is in
// memory, so that the test chooses where the input is cut. WEFT_FUZZ_SEED and WEFT_FUZZ_RUNS explore further.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "http/helpers.hpp"
#include "http/server_connection.hpp"

namespace weft::test {
namespace {

class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  std::string_view one_of(std::initializer_list<std::string_view> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

/// Gives its input in pieces of at most `largest` bytes, and keeps what is written.
class replayed_connection final : public detail::connection {
 public:
  static net::conn of(std::string input, std::size_t largest, std::string& output) {
    return detail::handle_access::adopt<net::conn>(new replayed_connection(std::move(input), largest, output));
  }

  result<std::size_t> read(const context& /*ctx*/, io::bytes buffer) override {
    return input_.read(buffer.first(std::min(buffer.size(), largest_ - sizes_.below(largest_))));
  }
  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) override {
    return output_.write_gathered(ctx, pieces);
  }
  [[nodiscard]] std::string local_address() const override { return "here"; }
  [[nodiscard]] std::string remote_address() const override { return "there"; }
  result<void> shut_down(detail::direction /*way*/) override { return {}; }
  result<void> set_no_delay(bool /*enabled*/) override { return {}; }
  result<void> set_keep_alive(std::chrono::seconds /*period*/) override { return {}; }
  result<void> set_linger(std::chrono::seconds /*time*/) override { return {}; }

 private:
  replayed_connection(std::string input, std::size_t largest, std::string& output)
      : input_(std::move(input)), output_(output), largest_(largest) {}

  const io::reader input_;
  const io::writer output_;
  const std::size_t largest_;
  dice sizes_{largest_};
};

constexpr std::size_t uncut = 1 << 30;

/// The fields, the empty line and the body, in one framing or the other.
std::string framed(dice& roll, std::string_view body) {
  std::string text;
  for (std::size_t count = roll.below(3); count != 0; --count) {
    text += roll.one_of({"A: b\r\n", "Empty:\r\n", "Folded: a\r\n\tb\r\n", "Connection: keep-alive\r\n"});
  }
  if (roll.below(2) == 0) {
    return text + "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + std::string(body);
  }
  text.append(chunked).append("\r\n");
  for (bool ended = false; !ended;) {
    const std::string_view chunk = body.substr(0, 1 + roll.below(roll.below(2) == 0 ? 20 : 6000));
    body.remove_prefix(chunk.size());
    ended = chunk.empty();
    std::array<char, 20> size{};
    std::snprintf(size.data(), size.size(), "%0*zx", static_cast<int>(roll.below(4)) + 1, chunk.size());
    text.append(size.data()).append(roll.one_of({"", "", ";a", ";a=b;c=\"d\\\"\""})).append("\r\n").append(chunk);
    text.append(ended ? roll.one_of({"", "Trailing: x\r\n"}) : "").append("\r\n");
  }
  return text;
}

std::string some_body(dice& roll) {
  std::string body;
  for (std::size_t count = roll.below(roll.below(8) == 0 ? 600 : 6); count != 0; --count) {
    body += roll.one_of({"x", "\r\n", "0\r\n\r\n", "GET /inner HTTP/1.1\r\nHost: h\r\n\r\n"});
  }
  return body;
}

std::string mutated(dice& roll, std::string text) {
  for (std::size_t count = 1 + roll.below(3); count != 0; --count) {
    const std::size_t at = roll.below(std::min<std::size_t>(text.size(), roll.below(2) == 0 ? 120 : uncut) + 1);
    const std::string any(1, static_cast<char>(roll.below(256)));
    text.replace(at, roll.below(4),
                 roll.one_of({"",
                              any,
                              any,
                              "\r",
                              "\n",
                              "\r\n",
                              "\r\n\r\n",
                              " ",
                              ":",
                              ";",
                              ",",
                              "\"",
                              "%",
                              "%2",
                              "/../",
                              "//",
                              "0",
                              "ffffffffffffffff",
                              "\r\nContent-Length: 3",
                              "\r\nTransfer-Encoding: chunked"}));
  }
  return roll.below(8) == 0 ? text.substr(0, roll.below(text.size() + 1)) : text;
}

void for_each_seed(const std::function<void(dice&)>& trial) {
  const auto setting = [](const char* name, std::uint64_t usual) {
    const char* const text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : usual;
  };
  const std::uint64_t first = setting("WEFT_FUZZ_SEED", 1);
  run([&] {
    const thread_lock same_thread;  // SCOPED_TRACE is thread-local, and a trial may wait.
    for (std::uint64_t seed = first; seed < first + setting("WEFT_FUZZ_RUNS", 300) && !testing::Test::HasFailure();
         ++seed) {
      SCOPED_TRACE("WEFT_FUZZ_SEED=" + std::to_string(seed));
      dice roll(seed);
      trial(roll);
    }
  });
}

std::string served(const std::string& input, std::size_t largest) {
  const http::router routes;
  routes.handle("/{first}/{rest...}", [](auto&, request& in, response_writer& out) {
    const std::string body = io::read_all(in.body).value();
    out.header.set("Seen", in.param("first") + in.param("rest") + in.query("q") + in.path());
    out.header.set("Trailing", in.trailer.get("Trailing"));
    out.header.set("Content-Length", std::to_string(body.size()));
    say(out, body);
  });
  const http::handler action = routes;
  const http::server_options options{.max_header_size = 300,
                                     .log = [](std::string_view line) { ADD_FAILURE() << line; }};
  std::string output;
  detail::http_server server({}, action, options);
  detail::exchange_pool exchanges;
  detail::serve_connection(server, exchanges, replayed_connection::of(input, largest, output)).get();
  return without_dates(output);
}

/// The bodies of a server's output, which must be a row of whole responses.
std::vector<std::string> bodies_in(std::string_view output) {
  std::vector<std::string> bodies;
  while (!output.empty()) {
    const std::string_view head = output.substr(0, output.find("\r\n\r\n") + 4);
    const std::size_t length_at = head.find("\r\nContent-Length: ");
    if (!head.starts_with("HTTP/1.1 ") || length_at == std::string_view::npos) {
      ADD_FAILURE() << "not a response: " << output;
      break;
    }
    EXPECT_EQ(std::count(head.begin(), head.end(), '\r'), std::count(head.begin(), head.end(), '\n'));
    const std::size_t length = std::stoul(std::string(head.substr(length_at + 18)));
    bodies.emplace_back(output.substr(head.size(), length));
    output = output.substr(head.size() + length);
    EXPECT_TRUE(output.empty() || head.find(closing) == std::string_view::npos);
  }
  return bodies;
}

TEST(fuzz, the_server_answers_alike_wherever_its_input_is_cut) {
  for_each_seed([](dice& roll) {
    std::string input;
    std::vector<std::string> bodies(1 + roll.below(3));
    for (std::string& body : bodies) {
      body = some_body(roll);
      input.append("POST ").append(roll.one_of({"/a/", "/a/b%0d%0a/c?q=%0a+x", "http://h:1/a/b?q"}));
      input += " HTTP/1.1\r\nHost: h\r\n" + framed(roll, body);
    }
    EXPECT_EQ(bodies_in(served(input, 1 + roll.below(5000))), bodies);

    input = mutated(roll, input);
    const std::string whole = served(input, uncut);
    bodies_in(whole);
    EXPECT_EQ(served(input, 1 + roll.below(8)), whole) << input;
  });
}

TEST(fuzz, the_client_reads_alike_wherever_its_input_is_cut) {
  const auto fetched = [](const std::string& input, std::size_t largest) {
    std::string output;
    const http::client client({.max_redirects = 2, .dial = [&](const context&, std::string_view) {
                                 return replayed_connection::of(input, largest, output);
                               }});
    const result<http::response> answer = client.get({}, "http://h/a/b");
    const result<std::string> body = answer ? io::read_all(answer->body) : answer.error();
    return body ? std::optional(*body) : std::nullopt;
  };
  for_each_seed([&](dice& roll) {
    const std::string body = some_body(roll);
    std::string input = std::string(roll.one_of({"", "HTTP/1.1 100 Continue\r\n\r\n"})) +
                        "HTTP/1.1 200 OK\r\nConnection: close\r\n" + framed(roll, body);
    EXPECT_EQ(fetched(input, 1 + roll.below(5000)), body);
    input = mutated(roll, input);
    EXPECT_EQ(fetched(input, 1 + roll.below(8)), fetched(input, uncut)) << input;

    const std::string location =
        mutated(roll, std::string(roll.one_of({"../c/./d?e#f", "//u:p@[::1]:1/", "http://g"})));
    const std::string redirect = "HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: " + location + "\r\n\r\n";
    EXPECT_EQ(fetched(redirect, 1 + roll.below(8)), fetched(redirect, uncut)) << location;
  });
}

}  // namespace
}  // namespace weft::test
