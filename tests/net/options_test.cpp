#include <netinet/in.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "net/helpers.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

TEST_ANYWHERE(Options, ReusePortSharesAnAddress) {
  const net::listener first = net::listen("tcp", "127.0.0.1:0", {.reuse_port = true}).value();
  EXPECT_EQ(net::listen("tcp", first.address()).error(), std::errc::address_in_use);
  EXPECT_TRUE(net::listen("tcp", first.address(), {.reuse_port = true}));

  const net::listener server = net::listen("tcp", "127.0.0.1:0").value();
  EXPECT_EQ(net::dial("tcp", server.address(), {.local_address = first.address()}).error(), std::errc::address_in_use);
  const net::conn client =
      net::dial("tcp", "localhost:" + port_of(server.address()), {.local_address = first.address(), .reuse_port = true})
          .value();
  EXPECT_EQ(server.accept()->remote_address(), first.address());
  EXPECT_EQ(net::dial("tcp", server.address(), {.local_address = "[::1]:0"}).error(),
            std::errc::address_family_not_supported);
}

TEST(Options, ControlRunsBeforeBindAndConnect) {
  const auto set_tos = [](int fd) {
    EXPECT_EQ(detail::socket_address::of_socket(fd).text(), "0.0.0.0:0");
    return detail::platform::set_socket_option(fd, IPPROTO_IP, IP_TOS, 16);
  };
  const net::listener listener = net::listen("tcp", "127.0.0.1:0", {.control = set_tos}).value();
  EXPECT_EQ(option_of(net::dial("tcp", listener.address(), {.control = set_tos}).value(), IPPROTO_IP, IP_TOS), 16);

  const auto reject = [](int /*fd*/) -> result<void> { return error("rejected"); };
  EXPECT_EQ(net::listen_packet("udp", "127.0.0.1:0", {.control = reject}).error().message(),
            "listen udp 127.0.0.1:0: rejected");
  EXPECT_EQ(net::dial("tcp", listener.address(), {.control = reject}).error().message(),
            "dial tcp " + listener.address() + ": rejected");
}

TEST(Options, AFullUnixBacklogIsNotConnectionRefused) {
  const scratch_directory directory;
  const std::string path = directory / "socket";
  EXPECT_EQ(net::listen("unix", path, {.backlog = -1}).error(), std::errc::invalid_argument);
  const net::listener listener = net::listen("unix", path, {.backlog = 1}).value();
  EXPECT_TRUE(net::dial("unix", path) && net::dial("unix", path));  // Linux queues one more than the backlog.
  const error failure = net::dial("unix", path).error();
  EXPECT_EQ(failure, std::errc::resource_unavailable_try_again);
  EXPECT_EQ(failure.message(), "dial unix " + path + ": the listener's backlog is full");
}

TEST_ANYWHERE(Descriptors, AreAdoptedByTheirKind) {
  const scratch_directory directory;
  const net::listener original = net::listen("unix", directory / "socket").value();
  const int fd = detail::platform::duplicate(original.native_handle())->release();
  EXPECT_FALSE(net::adopt_conn(fd));
  EXPECT_EQ(net::adopt_packet_conn(fd).error(), std::errc::invalid_argument);
  const net::listener adopted = net::adopt_listener(fd).value();
  const net::conn client = net::dial("unix", adopted.address()).value();
  EXPECT_TRUE(adopted.accept()->write("hello"));
  const net::conn duplicate = net::adopt_conn(detail::platform::duplicate(client.native_handle())->release()).value();
  EXPECT_EQ(read_once(duplicate), "hello");
  EXPECT_EQ(duplicate.remote_address(), original.address());
  adopted.close();
  EXPECT_TRUE(net::dial("unix", original.address()));  // The file is still there.

  EXPECT_EQ(net::adopt_listener(client.native_handle()).error(), std::errc::invalid_argument);
  EXPECT_EQ(net::adopt_listener(os::open("/dev/null")->native_handle()).error(), std::errc::not_a_socket);
  const net::packet_conn udp = net::listen_packet("udp", "127.0.0.1:0").value();
  EXPECT_EQ(net::adopt_packet_conn(detail::platform::duplicate(udp.native_handle())->release())->address(),
            udp.address());
}

TEST_ANYWHERE(Descriptors, ArePassedOverUnixSockets) {
  const scratch_directory directory;
  const link both("unix", directory / "socket");
  const os::pipe_ends ends = os::pipe().value();
  const int fd = ends.writer.native_handle();
  const std::string text = pattern(flood);
  const actor sender([&] { EXPECT_TRUE(net::send_descriptors(both.client, text, {fd}) && both.client.close_write()); });
  std::string received;
  std::vector<int> descriptors;
  std::string buffer(1 << 16, '\0');
  while (const result<net::descriptor_message> message = net::receive_descriptors(both.server, buffer)) {
    received.append(buffer, 0, message->size);
    descriptors.insert(descriptors.end(), message->descriptors.begin(), message->descriptors.end());
  }
  EXPECT_TRUE(received == text);
  ASSERT_EQ(descriptors.size(), 1U);
  EXPECT_EQ(::fcntl(descriptors[0], F_GETFD), FD_CLOEXEC);
  EXPECT_TRUE(os::adopt(descriptors[0])->write("passed"));
  EXPECT_EQ(read_once(ends.reader), "passed");

  EXPECT_EQ(net::send_descriptors(both.server, "", {fd}).error(), std::errc::invalid_argument);
  EXPECT_EQ(net::send_descriptors(both.server, "x", std::vector(254, fd)).error(), std::errc::invalid_argument);
  EXPECT_EQ(net::send_descriptors(both.server, "x", {-1}).error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(net::send_descriptors(link().client, "x", {fd}).error(), std::errc::invalid_argument);
}

TEST(Multicast, ReachesEachMemberOnTheLoopbackInterface) {
  const std::string group = "239.255.77.1";
  const net::packet_conn first = net::listen_packet("udp", group + ":0").value();
  const net::packet_conn second = net::listen_packet("udp", first.address()).value();
  const net::packet_conn sender = net::listen_packet("udp", "127.0.0.1:0").value();
  ASSERT_TRUE(sender.set_multicast_options({.interface_name = "lo", .hop_limit = 0}));
  const auto receive = [](const net::packet_conn& member) {
    std::string buffer(8, '\0');
    buffer.resize(member.read_from(buffer)->size);
    return buffer;
  };
  ASSERT_TRUE(first.join_group(group, "lo") && second.join_group(group, "lo"));
  EXPECT_TRUE(sender.write_to("one", first.address()));
  EXPECT_EQ(receive(first) + receive(second), "oneone");
  ASSERT_TRUE(second.leave_group(group, "lo"));
  EXPECT_EQ(second.leave_group(group, "lo").error(), std::errc::address_not_available);

  EXPECT_EQ(first.join_group("127.0.0.1", "lo").error(), std::errc::invalid_argument);
  EXPECT_EQ(first.join_group(group, "missing0").error(), std::errc::no_such_device);
  EXPECT_EQ(sender.set_multicast_options({.interface_name = "lo", .hop_limit = 256}).error(),
            std::errc::invalid_argument);
}

}  // namespace
}  // namespace weft::test
