#include <cinttypes>

#include "http/helpers.hpp"
#include "weft/diag.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

constexpr std::string_view gzip_mark = "\r\n\x1f\x8b";

std::string pprof_answer(const std::string& rest, std::string_view method = "GET", std::string_view body = "") {
  const http::router routes;
  routes.handle("/debug/pprof/", http::pprof());
  const test_server server(routes);
  const http::response answer =
      http::client()
          .send({}, {.method = std::string(method), .url = server.url("/debug/pprof/" + rest), .body = body})
          .value();
  return std::to_string(answer.status) + answer.header.get("X-Go-Pprof") + "\r\n" + io::read_all(answer.body).value();
}

TEST(pprof, has_an_index_that_escapes_what_it_shows) {
  const std::string page = pprof_answer("<script>/");
  EXPECT_THAT(page, HasSubstr("/debug/pprof/&#60;script&#62;/"));
  EXPECT_THAT(page, Not(HasSubstr("<script>")));
  for (const char* link : {"goroutine?debug=1", "block?debug=1", "profile", "trace", "metrics"}) {
    EXPECT_THAT(page, HasSubstr("href=\"" + std::string(link) + '"'));
  }
}

TEST(pprof, serves_profiles_and_metrics) {
  EXPECT_THAT(pprof_answer("goroutine"), StartsWith("200" + std::string(gzip_mark)));
  EXPECT_THAT(pprof_answer("goroutine?debug=1"), StartsWith("200\r\ngoroutine profile: total "));
  EXPECT_THAT(pprof_answer("metrics"), HasSubstr("\ngo_sched_goroutines_goroutines "));
  EXPECT_EQ(pprof_answer("cmdline") + '\0', "200\r\n" + io::read_all(os::open("/proc/self/cmdline").value()).value());
}

TEST(pprof, a_handler_has_its_route_as_a_label) {
  EXPECT_THAT(pprof_answer("goroutine?debug=1"), HasSubstr(R"("route":"/debug/pprof/")"));
}

TEST(pprof, names_the_function_at_an_address) {
  std::array<char, 24> text{};
  std::snprintf(text.data(), text.size(), "0x%" PRIxPTR, reinterpret_cast<std::uintptr_t>(&http::pprof));
  const std::string address = text.data();
  const std::string expected = "200\r\nnum_symbols: 1\n" + address + ' ';
  EXPECT_THAT(pprof_answer("symbol?0x1+junk+" + address), StartsWith(expected));
  EXPECT_THAT(pprof_answer("symbol", "POST", address + "\n"), StartsWith(expected));
}

TEST(pprof, refuses_as_go_does) {
  EXPECT_EQ(pprof_answer("none"), "4041\r\nUnknown profile\n");
  EXPECT_EQ(pprof_answer("heap"),
            "4041\r\nunknown profile \"heap\"; link weft::malloc_profile to profile operator new\n");
  for (const char* rest : {"block?seconds=0", "profile?seconds=-1", "trace?seconds=x"}) {
    EXPECT_EQ(pprof_answer(rest), "4001\r\ninvalid value for \"seconds\" - must be a positive integer\n");
  }
  EXPECT_EQ(pprof_answer("block?seconds=1&debug=1"), "4001\r\nseconds and debug params are incompatible\n");
  const diag::recording profile = diag::start_cpu_profile(io::discard()).value();
  EXPECT_EQ(pprof_answer("profile"), "5001\r\nCould not enable CPU profiling: cpu profiling already in use\n");
  const diag::recording trace = diag::start_trace(io::discard()).value();
  EXPECT_THAT(pprof_answer("trace"), StartsWith("5001\r\nCould not enable tracing: "));
}

TEST(pprof, a_recording_ends_when_its_client_leaves) {
  const test_server server(http::pprof());
  const net::conn client = server.connect(get_request("/trace?seconds=18446744073709551615"));
  EXPECT_TRUE(wait_until([] { return diag::is_tracing(); }));
  client.close();
  EXPECT_TRUE(wait_until([] { return !diag::is_tracing(); }));
}

}  // namespace
}  // namespace weft::test
