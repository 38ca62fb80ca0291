// These tests only parse: none opens a socket.
#include "http/url.hpp"

#include "http/date.hpp"
#include "http/helpers.hpp"
#include "http/random_input.hpp"

namespace weft::test {
namespace {

std::string get_address_or_error(std::string_view text) {
  const result<detail::http_url> url = detail::parse_http_url(text);
  return url ? url->address() : url.error().message();
}

TEST(url, host_follows_the_last_at_sign) {
  const detail::http_url url = detail::parse_http_url("http://ops@corp:s3@c%72et@service.test/a@b").value();
  EXPECT_EQ(url.text(), "http://service.test/a@b");
  EXPECT_EQ(url.credentials, "ops@corp:s3@cret");
  EXPECT_EQ(get_address_or_error("http://first.test?@second.test"), "first.test:80");
  EXPECT_EQ(get_address_or_error("http://first.test#@second.test"), "first.test:80");
  EXPECT_THAT(get_address_or_error("http://first.test\\@second.test"), HasSubstr("user name or password"));
}

TEST(url, malformed_authority_is_an_error) {
  for (const char* text : {"http://h:80a0/x", "http://h:1:1/", "http://h:-1", "http://h:+1", "http://fe80::1/",
                           "http://[::1]x/", "http://h:0", "http://user:pass/word@h/"}) {
    EXPECT_EQ(get_address_or_error(text), "invalid URL: its port is not a number from 1 to 65535") << text;
  }
  for (const char* text : {"http://[::1/", "http://[1.2.3.4]/", "http://[v1.a]/", "http://a[b/", "http://%41/",
                           "http://a|b/", "http://[::1%25]/", "http://u@/", "http://:80/", "http:h", "http:/h"}) {
    EXPECT_THAT(get_address_or_error(text), HasSubstr("host")) << text;
  }
  EXPECT_EQ(get_address_or_error("http://a_b.test:/"), "a_b.test:80");
}

TEST(url, ipv6_zone_is_dialed_but_not_sent) {
  const detail::http_url url = detail::parse_http_url("http://[FE80::1%25Eth0]:81/").value();
  EXPECT_EQ(url.address(), "[fe80::1%Eth0]:81");
  EXPECT_EQ(url.get_host_field(), "[fe80::1]:81");
}

TEST(url, international_name_becomes_punycode) {
  EXPECT_EQ(get_address_or_error("https://BÜCHER.test/"), "xn--bcher-kva.test:443");
  EXPECT_EQ(get_address_or_error("http://b%C3%BCcher.test:81/"), "xn--bcher-kva.test:81");
  EXPECT_EQ(get_address_or_error("http://faß.test/"), "xn--fa-hia.test:80");
  for (const char* text : {"http://\xff.test/", "http://a.test／b.test/", "http://a：1/", "http://\xc2\xad/"}) {
    EXPECT_THAT(get_address_or_error(text), HasSubstr("not a valid international name")) << text;
  }
}

TEST(url, query_may_have_a_bare_percent_sign) {
  const detail::http_url base = detail::parse_http_url("http://h/a/b?q=50%").value();
  EXPECT_EQ(base.target, "/a/b?q=50%");
  EXPECT_EQ(detail::parse_http_url("../c?r=%zz%4", &base)->target, "/c?r=%zz%4");
  EXPECT_EQ(request{.url = "/?q=50%+off%21%2&%7a=%%41"}.query(),
            (std::vector<http::field>{{"q", "50% off!%2"}, {"z", "%A"}}));
  EXPECT_EQ(http::unescape("a+b%2B%"), "a+b+%");
}

TEST(url, fuzz_parsing_is_idempotent) {
  check_property([](random_input& random) {
    const detail::http_url base = detail::parse_http_url("https://base.test/a/b?q").value();
    const std::string text = random.generate_text({"http://", "//"}, 1) +
                             random.generate_text({"a",   "B", "1", ":",     "@",  "/", "?", "#",  "%", "%25",
                                                   "%2f", "[", "]", "[::1]", "..", ".", " ", "\\", "ü", "\xff"},
                                                  8);
    if (const result<detail::http_url> url = detail::parse_http_url(text, &base)) {
      const result<detail::http_url> reparsed = detail::parse_http_url(url->text());
      ASSERT_TRUE(reparsed) << text;
      EXPECT_EQ(reparsed->text(), url->text()) << text;
    }
    EXPECT_EQ(http::unescape(http::escape(text)), text);
  });
}

TEST(http_date, accepts_the_formats_in_use) {
  const std::chrono::sys_seconds expected(784111777s);
  EXPECT_EQ(detail::format_http_date(expected), "Sun, 06 Nov 1994 08:49:37 GMT");
  for (const char* text : {"Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994", "6 november 1994 8:49:37"}) {
    EXPECT_TRUE(detail::parse_http_date(text) == expected) << text;
  }
  for (const char* text : {"", "0", "31 Nov 1994 08:49:37", "06 Nov 1994 24:00:00", "06 Nov 1600 08:49:37"}) {
    EXPECT_FALSE(detail::parse_http_date(text).has_value()) << text;
  }
}

TEST(http_date, fuzz_round_trip) {
  check_property([](random_input& random) {
    const std::chrono::sys_seconds time(std::chrono::seconds(random.generate_index(std::size_t{1} << 37U)));
    EXPECT_TRUE(detail::parse_http_date(detail::format_http_date(time)) == time);
    if (const auto other = detail::parse_http_date(random.mutate(detail::format_http_date(time)))) {
      EXPECT_TRUE(detail::parse_http_date(detail::format_http_date(*other)) == other);
    }
  });
}

}  // namespace
}  // namespace weft::test
