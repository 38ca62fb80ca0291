#include <netdb.h>

#include <atomic>
#include <string>
#include <vector>

#include "net/helpers.hpp"
#include "support/observe.hpp"

namespace weft::test {
namespace {

std::atomic<int> lookups{0};
std::atomic<bool> resolver_stalls{false};

struct answer : addrinfo {
  detail::socket_address where;
};

}  // namespace
}  // namespace weft::test

// These stand in for the C library's resolver, so that no test asks a name server.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* name, const char* /*service*/, const addrinfo* /*hints*/, addrinfo** first) {
  using namespace weft::test;
  ++lookups;
  static_cast<void>(wait_until([] { return !resolver_stalls; }, std::chrono::microseconds(200)));
  if (name != std::string_view("three.test")) {
    return name == std::string_view("flaky.test") ? EAI_AGAIN : EAI_NONAME;
  }
  *first = nullptr;
  for (const char* ip : {"127.0.0.4", "127.0.0.3", "127.0.0.3", "127.0.0.2"}) {
    auto* const one = new answer{{}, *weft::detail::socket_address::of_ip(ip)};
    one->ai_addr = one->where.room();
    one->ai_addrlen = one->where.size();
    one->ai_next = std::exchange(*first, one);
  }
  return 0;
}

extern "C" void freeaddrinfo(addrinfo* first) noexcept {
  while (first != nullptr) {
    delete static_cast<weft::test::answer*>(std::exchange(first, first->ai_next));
  }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace weft::test {
namespace {

using namespace std::chrono_literals;

std::string resolved(std::string_view network, std::string_view address) {
  const result<std::vector<std::string>> found = net::resolve(network, address);
  std::string text = found.error().message();
  for (const std::string& each : found.value_or(std::vector<std::string>())) {
    text += (text.empty() ? "" : " ") + each;
  }
  return text;
}

TEST(Address, IsTakenAsPeopleWriteIt) {
  const int before = lookups;
  const std::vector<std::array<const char*, 3>> cases{{"tcp", ":8080", "127.0.0.1:8080 [::1]:8080"},
                                                      {"tcp", "[::1]:80", "[::1]:80"},
                                                      {"tcp4", "localhost:http", "127.0.0.1:80"},
                                                      {" TCP6 ", " LocalHost:HTTPS\r\n", "[::1]:443"},
                                                      {"udp", "[::ffff:127.0.0.1]:053", "127.0.0.1:53"},
                                                      {"tcp", "[fe80::1%lo]:1", "[fe80::1%1]:1"},
                                                      {"tcp", "127.0.0.1:", "127.0.0.1:0"},
                                                      {"unix", "@name", "@name"},
                                                      {"unix", "a path", "a path"}};
  for (const auto& [network, address, expected] : cases) {
    EXPECT_EQ(resolved(network, address), expected);
  }
  EXPECT_EQ(lookups, before);
}

TEST(Address, ThatIsMalformedIsExplained) {
  const int before = lookups;
  const std::vector<std::array<std::string, 3>> cases{
      {"tcp", "", "missing port in address"},
      {"tcp", "localhost", "missing port in address"},
      {"tcp", "[::1]", "missing port in address"},
      {"tcp", "::1:80", "too many colons in address"},
      {"tcp", "[::1:80", "missing ']' in address"},
      {"tcp", "a]:80", "unexpected character in address"},
      {"tcp", std::string("localhost\0x:80", 14), "unexpected character in address"},
      {"tcp", ":65536", "invalid port"},
      {"tcp", ":-1", "invalid port"},
      {"tcp", ":99999999999999999999", "invalid port"},
      {"tcp", ":80x", "unknown port"},
      {"tcp", "1.2.3:80", "lookup 1.2.3: no such host"},
      {"tcp", "0x7F000001:80", "lookup 0x7F000001: no such host"},
      {"tcp", "127.0x1:80", "lookup 127.0x1: no such host"},
      {"tcp", "http://localhost:80", "address has a URL scheme; expected host:port"},
      {"unix", "unix:///run/socket", "address has a URL scheme; expected a path"},
      {"tcp", "256.0.0.1:80", "lookup 256.0.0.1: no such host"},
      {"tcp", "a b:80", "lookup a b: no such host"},
      {"tcp", "a..b:80", "lookup a..b: no such host"},
      {"tcp", "nobody.invalid:80", "lookup nobody.invalid: no such host"},
      {"tcp4", "[::1]:80", "no suitable address found"},
      {"sctp", ":80", "unknown network sctp"},
      {"unix", "", "missing path"},
      {"unix", std::string(108, 'x'), "the path is longer than 107 bytes"}};
  for (const auto& [network, address, cause] : cases) {
    EXPECT_EQ(resolved(network, address), "resolve " + network + ' ' + address + ": " + cause);
  }
  EXPECT_EQ(lookups, before);
  EXPECT_EQ(net::dial("tcp", "localhost").error().message(), "dial tcp localhost: missing port in address");
  EXPECT_EQ(net::listen("tcp", "localhost").error(), std::errc::invalid_argument);
}

TEST(Address, WithNoHostIsEveryInterfaceForAListener) {
  using namespace detail;
  const auto found = look_up({}, **find_network("tcp"), ":8080", address_use::bind).value();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].text() + ' ' + found[1].text(), "[::]:8080 0.0.0.0:8080");
}

TEST_ANYWHERE(Lookup, GivesEachAddressOnceOrTheCause) {
  EXPECT_EQ(resolved("tcp", "Three.Test:7"), "127.0.0.2:7 127.0.0.3:7 127.0.0.4:7");
  const error unknown = net::dial("tcp", "unknown.test:7").error();
  EXPECT_EQ(unknown, errc::no_such_host);
  EXPECT_EQ(unknown.message(), "dial tcp unknown.test:7: lookup unknown.test: no such host");
  EXPECT_EQ(net::resolve("tcp", "flaky.test:7").error(), std::errc::resource_unavailable_try_again);
}

TEST_ANYWHERE(Lookup, IsCancelledWhileTheResolverStalls) {
  resolver_stalls = true;
  EXPECT_EQ(net::resolve(context().with_timeout(2ms), "tcp", "three.test:7").error(), errc::deadline_exceeded);
  resolver_stalls = false;
}

TEST(Dial, PassesAddressesThatRefuseOrNeverAnswer) {
  const net::listener listener = net::listen("tcp", "127.0.0.4:0").value();
  const std::string port = ':' + port_of(listener.address());
  const dead_port first(dead_port::manner::refuses, "127.0.0.2" + port);
  const dead_port second(dead_port::manner::never_answers, "127.0.0.3" + port);
  EXPECT_EQ(net::dial("tcp", "three.test" + port).value().remote_address(), listener.address());
}

TEST_ANYWHERE(Dial, FailsOnceEveryAddressHas) {
  const dead_port first(dead_port::manner::refuses, "127.0.0.2:0");
  const std::string port = ':' + port_of(first.address);
  const dead_port second(dead_port::manner::refuses, "127.0.0.3" + port);
  const dead_port third(dead_port::manner::refuses, "127.0.0.4" + port);
  EXPECT_EQ(net::dial("tcp", "three.test" + port).error().message(),
            "dial tcp three.test" + port + ": connection refused");
}

TEST_ANYWHERE(Dial, IsRefusedOrCancelledWithoutALeak) {
  const dead_port refusing(dead_port::manner::refuses);
  const dead_port silent(dead_port::manner::never_answers);
  const int before = count_descriptors();
  EXPECT_EQ(net::dial("tcp", refusing.address).error(), std::errc::connection_refused);
  EXPECT_EQ(net::dial(context().with_timeout(2ms), "tcp", silent.address).error(), errc::deadline_exceeded);
  EXPECT_LE(count_descriptors(), before);
}

}  // namespace
}  // namespace weft::test
