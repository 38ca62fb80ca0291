#include <sys/socket.h>

#include <array>
#include <string>
#include <vector>

#include "async/helpers.hpp"
#include "net/helpers.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(AsyncIo, ReadinessHoldsNoStack) {
  const link both;
  expect_stackless_wait([&] { return async::readable(both.server); }, [&] { EXPECT_TRUE(both.client.write("x")); });
  EXPECT_EQ(read_once(both.server), "x");

  const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
  expect_stackless_wait([&] { return async::readable(listener); },
                        [&] { EXPECT_TRUE(net::dial("tcp", listener.address())); });

  const scratch_directory directory;
  const link local("unix", directory / "socket");
  std::array<char, 4096> block{};
  while (::send(local.client.native_handle(), block.data(), block.size(), 0) > 0) {
  }
  expect_stackless_wait([&] { return async::writable(local.client); },
                        [&] {
                          while (::recv(local.server.native_handle(), block.data(), block.size(), 0) > 0) {
                          }
                        });
}

TEST(AsyncIo, EndsAsAReadWould) {
  const link both;
  const cancel_context ctx = context().with_cancel();
  error outcome;
  const auto wait = [&](context given) -> task<> { outcome = (co_await async::readable(given, both.server)).error(); };
  expect_stackless_wait([&] { return wait(ctx); }, [&] { ctx.cancel(); });
  EXPECT_EQ(outcome, errc::canceled);
  expect_stackless_wait([&] { return wait({}); }, [&] { both.server.set_read_deadline(now() + 1ms); });
  EXPECT_TRUE(outcome.message().starts_with("wait tcp ") && outcome == std::errc::timed_out) << outcome;
  both.server.set_read_deadline(now() + 1h);
  expect_stackless_wait([&] { return wait({}); }, [&] { both.server.close(); });
  EXPECT_EQ(outcome, errc::closed);
  EXPECT_THROW(static_cast<void>(async::readable(net::conn())), std::exception);
}

TEST(AsyncIo, WaitsWithItsThreadUnderALock) {
  const link both;
  run_task([&]() -> task<> {
    const thread_lock pinned;
    both.server.set_read_deadline(now() + 1ms);
    const result<void> waited = co_await async::readable(both.server);
    EXPECT_EQ(waited.error(), std::errc::timed_out);
  });
}

TEST(AsyncIo, TasksEcho) {
  const std::vector<link> links(8);
  wait_group group;
  for (const link& both : links) {
    group.go([&both]() -> task<> {
      for (std::string got; !got.starts_with('<');) {
        static_cast<void>(both.server.write(got));
        (co_await async::readable(both.server)).value();
        got = read_once(both.server);
      }
    });
    group.go([&both] {
      for (int i = 0; i < scaled(300); ++i) {
        EXPECT_TRUE(both.client.write(std::to_string(i)));
        EXPECT_EQ(read_once(both.client), std::to_string(i));
      }
      both.client.close();
    });
  }
}

TEST(AsyncIo, ReadsAndWritesHoldNoStack) {
  const link both;
  shrink_buffers(both);
  std::string buffer(4, '-');
  const auto read = [&]() -> task<> {
    const result<std::size_t> count = co_await async::read(both.server, buffer);
    EXPECT_EQ(count.value(), 2U);
  };
  expect_stackless_wait(read, [&] { EXPECT_TRUE(both.client.write("ab")); });
  EXPECT_EQ(buffer, "ab--");

  const std::string text = pattern(flood);
  const std::array<io::const_bytes, 2> pieces{text, "end"};
  const auto write = [&]() -> task<> {
    const result<std::size_t> count = co_await async::write_gathered(both.client, pieces);
    EXPECT_EQ(count.value(), flood + 3);
    both.client.close_write();
  };
  run_task([&]() -> task<> {
    const actor reader([&] { EXPECT_TRUE(io::read_all(both.server).value() == text + "end"); }, runs_as::thread);
    co_await write();
  });

  const os::pipe_ends ends = os::pipe().value();
  error failure;
  const auto write_to_pipe = [&]() -> task<> { failure = (co_await async::write(ends.writer, text)).error(); };
  expect_stackless_wait(write_to_pipe, [&] { ends.reader.close(); });
  EXPECT_EQ(failure.message(), "write |1: broken pipe");
  EXPECT_EQ(failure.transferred(), static_cast<std::size_t>(::fcntl(ends.writer.native_handle(), F_GETPIPE_SZ)));
}

TEST(AsyncIo, AcceptAndDialHoldNoStack) {
  const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
  result<net::conn> connection = errc::failed;
  const auto accept = [&]() -> task<> { connection = co_await async::accept(listener); };
  expect_stackless_wait(accept, [&] { EXPECT_TRUE(async::dial("tcp", listener.address()).get()->write("hello")); });
  EXPECT_EQ(read_once(connection.value()), "hello");
  expect_stackless_wait(accept, [&] { listener.close(); });
  EXPECT_EQ(connection.error(), errc::closed);

  const dead_port silent(dead_port::manner::never_answers);
  const cancel_context ctx = context().with_cancel();
  const auto dial = [&]() -> task<> { connection = co_await async::dial(ctx, "tcp", silent.address); };
  expect_stackless_wait(dial, [&] { ctx.cancel(); });
  EXPECT_EQ(connection.error(), errc::canceled);
}

}  // namespace
}  // namespace weft::test
