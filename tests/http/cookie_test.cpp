#include "http/helpers.hpp"
#include "http/random_input.hpp"

namespace weft::test {
namespace {

/// The `Cookie` field for `request_url` after a response from `origin_url`. It opens no socket.
std::string get_jar_cookies(std::string_view origin_url, std::initializer_list<std::string_view> fields,
                            std::string_view request_url, const http::cookie_jar& jar = {}) {
  for (const std::string_view text : fields) {
    jar.store_cookies(origin_url, {{"Set-Cookie", std::string(text)}}).value();
  }
  return jar.get_cookie_field(request_url);
}

TEST(cookie, is_read_from_any_cookie_field) {
  const request in{.header = {{"Cookie", "flag;a=1; empty= ;a=2"}, {"cookie", " b = \"x y\"; c=u=v"}, {"X", "d=1"}}};
  EXPECT_EQ(in.cookie("a"), "1");
  EXPECT_EQ(in.cookie("empty"), "");
  EXPECT_EQ(in.cookie("b"), "x y");
  EXPECT_EQ(in.cookie("c"), "u=v");
  EXPECT_FALSE(in.cookie("A") || in.cookie("flag") || in.cookie("d"));
}

TEST(cookie, set_cookie_formats_attributes_and_rejects_injection) {
  const test_server server([](auto&, request&, response_writer& out) {
    for (const http::cookie& invalid : std::vector<http::cookie>{
             {"a b"}, {"a", "1; Domain=x"}, {"a", "1\r\nX: y"}, {"a", "1", "/;x"}, {"a", "1", "/", "x;y"}}) {
      EXPECT_EQ(http::set_cookie(out, invalid).error(), std::errc::invalid_argument);
    }
    http::set_cookie(out, {"a", "x y", "/p", ".h.test", std::chrono::system_clock::time_point(), -1s, true, true,
                           http::same_site::lax, true});
    http::set_cookie(out, {"b", "2"});
  });
  EXPECT_EQ(http::client().get({}, server.url())->header.values("Set-Cookie"),
            (std::vector<std::string>{"a=\"x y\"; Path=/p; Domain=h.test; Expires=Thu, 01 Jan 1970 00:00:00 GMT; "
                                      "Max-Age=0; HttpOnly; Secure; SameSite=Lax; Partitioned",
                                      "b=2"}));
}

TEST_ANYWHERE(cookie_jar, follows_a_login_through_redirects) {
  const test_server server([](auto&, request& in, response_writer& out) {
    if (in.url == "/login") {
      http::set_cookie(out, {"session", in.cookie("session").value_or("") + "x"});
      return http::redirect(out, "/home");
    }
    say(out, in.header.get("Cookie"));
  });
  const auto log_in = [&](const http::client& client) {
    return io::read_all(client.send({}, {.url = server.url("/login"), .header = {{"Cookie", "own=1"}}})->body).value();
  };
  const http::client client({.jar = http::cookie_jar()});
  EXPECT_EQ(log_in(client), "own=1; session=x");
  EXPECT_EQ(log_in(client), "own=1; session=xx");
  EXPECT_EQ(log_in(http::client()), "own=1");
}

TEST(cookie_jar, matches_domains_and_paths) {
  const std::initializer_list<std::string_view> fields{"host=1", "wide=2; DOMAIN=.Site.test; Path=/",
                                                       "deep=3; path=/a/b", "other=4; Domain=ite.test",
                                                       "suffix=5; Domain=test"};
  const char* const origin = "http://www.site.test/a/page";
  EXPECT_EQ(get_jar_cookies(origin, fields, "https://WWW.site.test:81/a/b/c"), "deep=3; host=1; wide=2");
  EXPECT_EQ(get_jar_cookies(origin, fields, "http://www.site.test/ab"), "wide=2");
  EXPECT_EQ(get_jar_cookies(origin, fields, "http://sub.www.site.test/a/"), "wide=2");
  EXPECT_EQ(get_jar_cookies(origin, fields, "http://othersite.test/a/"), "");
  EXPECT_EQ(get_jar_cookies("http://a.co.uk", {"a=1; Domain=co.uk"}, "http://a.co.uk"), "");
  EXPECT_EQ(get_jar_cookies("http://192.0.2.1", {"a=1; Domain=0.2.1", "b=2"}, "http://192.0.2.1"), "b=2");
}

TEST(cookie_jar, protects_secure_cookies) {
  const http::cookie_jar jar;
  EXPECT_EQ(
      get_jar_cookies("https://h.test", {"a=1; Secure", "__Secure-b=2", "__Host-c=3; Secure"}, "http://h.test", jar),
      "");
  EXPECT_EQ(get_jar_cookies("http://h.test", {"a=2", "d=4; Secure"}, "https://h.test", jar), "a=1");
  EXPECT_EQ(get_jar_cookies("http://localhost", {"__Host-a=1; Secure; Path=/"}, "http://localhost"), "__Host-a=1");
}

TEST(cookie_jar, expires_and_evicts) {
  EXPECT_EQ(get_jar_cookies("http://h",
                            {"a=1", "b=1", "c=1", "d=1; Max-Age=99999999999999999999; Expires=1 Jan 1970 0:0:0", "a=2",
                             "b=; Max-Age=-1", "c=; Expires=Thu, 01-Jan-70 00:00:01 GMT", "e=1; Max-Age=x"},
                            "http://h"),
            "a=2; d=1; e=1");
  const http::cookie_jar jar;
  http::headers header{{"Set-Cookie", "large=" + std::string(5000, 'x')}};
  for (int index = 0; index < 200; ++index) {
    header.add("Set-Cookie", std::to_string(index) + "=");
  }
  jar.store_cookies("http://h", header).value();
  EXPECT_THAT(jar.get_cookie_field("http://h"), StartsWith("20=; 21=;"));
  for (int index = 0; index < 16; ++index) {
    jar.store_cookies("http://h" + std::to_string(index), header).value();
  }
  EXPECT_THAT(jar.get_cookie_field("http://h"), StartsWith("80=; 81=;"));
}

TEST(cookie_jar, fuzz_no_cookie_crosses_sites) {
  check_property([](random_input& random) {
    const http::cookie_jar jar;
    const std::string text =
        "a=1" + random.generate_text({";", "; Domain=", "; Path=/", "; Max-Age=", "; Expires=", "test", ".",
                                      "site.test", "other.test", "=", "1", "-", " ", "\"", "\r\n"},
                                     8);
    EXPECT_EQ(get_jar_cookies("http://www.site.test", {text, random.mutate(text)}, "http://other.test", jar), "");
    EXPECT_EQ(jar.get_cookie_field("http://www.site.test").find_first_of("\r\n"), std::string::npos);
    EXPECT_THAT((request{.header = {{"Cookie", text}}}.cookie("a").value_or("")), StartsWith("1"));
  });
}

}  // namespace
}  // namespace weft::test
