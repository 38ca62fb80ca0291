#include <unistd.h>

#include <string>

#include "net/helpers.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST_ANYWHERE(Listener, AcceptEndsByDeadlineContextOrClose) {
  const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
  const std::string heading = "accept tcp " + listener.address() + ": ";
  listener.set_deadline(now() + 1ms);
  EXPECT_EQ(listener.accept().error().message(), heading + "i/o timeout");
  listener.set_deadline({});
  EXPECT_EQ(listener.accept(context().with_timeout(1ms)).error(), errc::deadline_exceeded);
  const parked waiting(
      [&] { EXPECT_EQ(listener.accept().error().message(), heading + "use of closed network connection"); });
  EXPECT_TRUE(listener.close());
}

TEST_ANYWHERE(Listener, TakesAWholeBacklogFromOneEvent) {
  constexpr int clients = 20;
  const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
  const parked server([&] {
    for (int i = 0; i < clients; ++i) {
      EXPECT_TRUE(listener.accept());
    }
  });
  in_parallel(clients, [&](int) { EXPECT_TRUE(net::dial("tcp", listener.address())); });
}

TEST_ANYWHERE(Listener, NamesWhatIsWrong) {
  const net::listener first = net::listen("tcp", "127.0.0.1:0").value();
  const std::string taken = "localhost:" + port_of(first.address());
  EXPECT_EQ(net::listen("tcp", taken).error().message(), "listen tcp " + taken + ": address already in use");
  EXPECT_EQ(net::listen("udp", taken).error().message(), "listen udp " + taken + ": this network takes listen_packet");
  EXPECT_EQ(net::listen_packet("tcp", taken).error(), std::errc::invalid_argument);
}

TEST_ANYWHERE(Listener, RemovesOnlyItsOwnFile) {
  const scratch_directory directory;
  const std::string path = directory / "socket";
  net::listener first = net::listen("unix", path).value();
  EXPECT_EQ(first.address(), path);
  EXPECT_EQ(net::listen("unix", path).error(), std::errc::address_in_use);
  EXPECT_TRUE(first.close());
  net::listener second = net::listen("unix", path).value();
  first = {};
  EXPECT_TRUE(net::dial("unix", path));
  second = {};
  EXPECT_EQ(net::dial("unix", path).error().message(), "dial unix " + path + ": no such file or directory");
}

TEST_ANYWHERE(Datagrams, KeepTheirBoundsAndSenders) {
  const net::packet_conn server = net::listen_packet("udp", "127.0.0.1:0").value();
  const net::conn client = net::dial("udp", server.address()).value();
  std::string buffer(4, '\0');
  {
    const parked receiver([&] {
      const net::datagram first = server.read_from(buffer).value();
      EXPECT_EQ(buffer.substr(0, first.size), "abc");
      EXPECT_EQ(first.from, client.local_address());
    });
    EXPECT_TRUE(client.write_gathered({"a", "bc"}) && client.write("") && client.write("too long"));
  }
  EXPECT_EQ(server.read_from(buffer).value().size, 0U);
  const error cut = server.read_from(buffer).error();
  EXPECT_EQ(cut, errc::too_long);
  EXPECT_EQ(buffer.substr(0, cut.transferred()), "too ");

  EXPECT_TRUE(server.write_to("", client.local_address()));
  EXPECT_TRUE(server.write_to("back", "localhost:" + port_of(client.local_address())));
  EXPECT_EQ(read_once(client), "");
  EXPECT_EQ(read_once(client), "back");
  EXPECT_EQ(client.write(std::string(70'000, 'x')).error(), std::errc::message_size);
  EXPECT_EQ(server.write_to("x", "nowhere").error().message(),
            "write udp " + server.address() + "->nowhere: missing port in address");

  const parked blocked([&] { EXPECT_EQ(server.read_from(buffer).error(), errc::closed); });
  server.close();
}

TEST_ANYWHERE(Datagrams, OverUnixSocketsWaitForRoom) {
  constexpr int count = 1000;  // More than a queue holds.
  const scratch_directory directory;
  const net::packet_conn from = net::listen_packet("unixgram", directory / "from").value();
  const net::packet_conn to = net::listen_packet("unixgram", directory / "to").value();
  const parked sender([&] {
    for (int i = 0; i < count; ++i) {
      EXPECT_TRUE(from.write_to(std::to_string(i), to.address()));
    }
  });
  std::string buffer(8, '\0');
  for (int i = 0; i < count; ++i) {
    const net::datagram got = to.read_from(buffer).value();
    ASSERT_EQ(buffer.substr(0, got.size) + got.from, std::to_string(i) + from.address());
  }
}

TEST_ANYWHERE(Datagrams, InSequenceEndLikeAStream) {
  const scratch_directory directory;
  const link both("unixpacket", directory / "socket");
  EXPECT_TRUE(both.client.write_gathered({"o", "ne"}) && both.client.write("two") && both.client.close());
  EXPECT_EQ(read_once(both.server), "one");
  EXPECT_EQ(read_once(both.server), "two");
  EXPECT_EQ(read_once(both.server), "<EOF>");
}

TEST(Datagrams, ThatDoNotFitAreAnErrorOnAConnectionToo) {
  const scratch_directory directory;
  const link both("unixpacket", directory / "socket");
  EXPECT_TRUE(both.client.write("abc") && both.client.write("de"));
  std::string buffer(2, '\0');
  const error failure = both.server.read(buffer).error();
  EXPECT_EQ(failure, errc::too_long);
  EXPECT_EQ(failure.transferred(), 2U);
  EXPECT_EQ(read_once(both.server, 2), "de");
}

}  // namespace
}  // namespace weft::test
