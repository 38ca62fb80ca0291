#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <string>

#include "net/helpers.hpp"
#include "weft/os.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

/// Operations that block until they are cancelled.
class blocked_operations {
 public:
  ~blocked_operations() { ctx_.cancel(); }

  /// `operation` takes a context, and is repeated until it fails.
  template <class Operation>
  void add(Operation operation) {
    group_.go([this, operation] {
      error failure;
      while (!failure) {
        failure = operation(ctx_).error();
      }
      EXPECT_EQ(failure, errc::canceled);
    });
  }

  void add_reader(const io::reader& source) {
    add([source](const context& ctx) { return io::copy(ctx, io::discard(), source); });
  }
  void add_writer(const io::writer& destination) {
    add([destination, data = std::string(999, 'x') + '\n'](const context& ctx) {
      return destination.write(ctx, data);
    });
  }

 private:
  const cancel_context ctx_ = context().with_cancel();
  wait_group group_;
};

os::pipe_ends open_terminal() {
  const os::file master = os::open("/dev/ptmx", O_RDWR | O_NOCTTY).value();
  EXPECT_EQ(::unlockpt(master.native_handle()), 0);
  return {master, os::open(::ptsname(master.native_handle()), O_RDWR | O_NOCTTY).value()};
}

os::pipe_ends open_named_pipe(const std::string& path) {
  EXPECT_EQ(::mkfifo(path.c_str(), 0600), 0);
  return {os::open(path, O_RDWR).value(), os::open(path, O_WRONLY).value()};
}

TEST(Waits, UseNoCpuOnAnyKindOfDescriptor) {
  const scratch_directory directory;
  const std::array links{link(), link("unix", directory / "stream"), link("unixpacket", directory / "packet")};
  const std::array full_pipes{os::pipe().value(), open_named_pipe(directory / "full"), open_terminal()};
  const std::array empty_pipes{os::pipe().value(), open_named_pipe(directory / "empty"), open_terminal()};
  const net::packet_conn receiver = net::listen_packet("unixgram", directory / "receiver").value();
  const net::packet_conn sender = net::listen_packet("unixgram", directory / "sender").value();
  const net::packet_conn udp = net::listen_packet("udp", "127.0.0.1:0").value();
  const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
  shrink_buffers(links[0]);

  blocked_operations operations;
  for (const link& both : links) {
    operations.add_reader(both.client);
    operations.add_writer(both.client);
  }
  for (std::size_t i = 0; i < full_pipes.size(); ++i) {
    operations.add_writer(full_pipes[i].writer);
    operations.add_reader(empty_pipes[i].reader);
  }
  operations.add_reader(empty_pipes.back().writer);
  operations.add_writer(net::dial("unixgram", receiver.address()).value());
  operations.add_reader(net::dial("udp", udp.address()).value());
  operations.add([&](const context& ctx) { return sender.write_to(ctx, "x", receiver.address()); });
  operations.add([&](const context& ctx) { return listener.accept(ctx); });
  for (const net::packet_conn& socket : {sender, udp}) {
    operations.add([socket](const context& ctx) { return socket.read_from(ctx, std::array<char, 1>()); });
  }

  const auto is_idle_for_a_period = [] {
    const std::clock_t start = std::clock();
    sleep(50ms);
    return std::clock() - start < CLOCKS_PER_SEC / 500;
  };
  EXPECT_TRUE(wait_until(is_idle_for_a_period));
}

TEST_ANYWHERE(Waits, ForATerminalEndByDeadlineContextOrClose) {
  const std::string lines(flood, '\n');
  for (const bool writes_to_master : {false, true}) {
    const auto [master, slave] = open_terminal();
    const os::file& output = writes_to_master ? master : slave;
    output.set_write_deadline(now() + 2ms);
    EXPECT_EQ(output.write(lines).error(), std::errc::timed_out);
    output.set_write_deadline({});
    EXPECT_EQ(output.write(context().with_timeout(2ms), lines).error(), errc::deadline_exceeded);
    const parked writer([&] { EXPECT_EQ(output.write(lines).error(), errc::closed); });
    output.close();
  }
}

}  // namespace
}  // namespace weft::test
