#include <sys/socket.h>

#include <string>

#include "net/helpers.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

os::file create_file_with(const std::string& path, const std::string& text) {
  os::file file = os::create(path).value();
  EXPECT_TRUE(file.write_at(text, 0));
  return file;
}

std::string read_file(const std::string& path) { return io::read_all(os::open(path).value()).value(); }

TEST_ANYWHERE(Copy, BetweenFilesKeepsCountsAndPositions) {
  const scratch_directory directory;
  const std::string text = pattern(100'000);
  const os::file source = create_file_with(directory / "source", text);
  for (const int flags : {0, O_APPEND}) {
    const std::string path = directory / std::to_string(flags);
    const os::file destination = os::open(path, O_WRONLY | O_CREAT | flags).value();
    EXPECT_TRUE(source.seek(10));
    EXPECT_EQ(io::copy_n(destination, source, 50'000).value(), 50'000U);
    EXPECT_EQ(source.seek(0, SEEK_CUR).value(), 50'010);
    const error failure = io::copy_n(destination, source, 50'000).error();
    EXPECT_EQ(failure, errc::unexpected_eof);
    EXPECT_EQ(failure.transferred(), 49'990U);
    EXPECT_TRUE(read_file(path) == text.substr(10));
  }
  EXPECT_TRUE(io::copy(os::create(directory / "version").value(), os::open("/proc/version").value()));
  EXPECT_EQ(read_file(directory / "version"), read_file("/proc/version"));
}

TEST_ANYWHERE(Copy, FromAFileToASocketEndsLikeAWrite) {
  const scratch_directory directory;
  const std::string text = pattern(flood);
  const os::file source = create_file_with(directory / "source", text);
  const link both;
  shrink_buffers(both);
  std::size_t total_count = 0;
  const auto copy_until_failure = [&](const context& ctx) {
    error failure = io::copy(ctx, both.client, source).error();
    total_count += failure.transferred();
    EXPECT_EQ(source.seek(0, SEEK_CUR).value(), static_cast<std::int64_t>(total_count));
    return failure;
  };
  EXPECT_EQ(copy_until_failure(context().with_timeout(2ms)), errc::deadline_exceeded);
  both.client.set_write_deadline(now() + 2ms);
  EXPECT_TRUE(copy_until_failure({}).message().starts_with("write tcp "));
  both.client.set_write_deadline({});
  {
    const actor reader([&] { EXPECT_TRUE(io::read_all(both.server).value() == text); });
    EXPECT_EQ(io::copy(both.client, source).value(), text.size() - total_count);
    both.client.close_write();
  }
  EXPECT_TRUE(source.seek(0));
  EXPECT_EQ(io::copy(both.client, source).error(), std::errc::broken_pipe);  // With no SIGPIPE.
  source.close();
  EXPECT_EQ(io::copy(both.server, source).error().message(), "read " + source.name() + ": file already closed");
}

TEST_ANYWHERE(Copy, BetweenSocketsStopsAtItsCountAndPassesUrgentData) {
  const std::string text = pattern(flood);
  const link inbound;
  const link outbound;
  const actor writer([&] {
    EXPECT_TRUE(inbound.client.write(text));
    EXPECT_TRUE(inbound.client.write(text));
    EXPECT_TRUE(
        wait_until([&] { return ::send(inbound.client.native_handle(), "!", 1, MSG_OOB) == 1; }, [] { sleep(1ms); }));
    EXPECT_TRUE(inbound.client.write("end"));
  });
  const actor reader([&] { EXPECT_TRUE(io::read_all(outbound.server).value() == text + text + "end"); });
  EXPECT_EQ(io::copy_n(outbound.client, inbound.server, flood - 1).value(), flood - 1);
  EXPECT_EQ(io::copy_n(outbound.client, inbound.server, flood + 4).value(), flood + 4);
  outbound.client.close();
}

TEST_ANYWHERE(Copy, FromASocketToAFileReportsAReset) {
  const scratch_directory directory;
  const std::string text = pattern(flood);
  for (const int flags : {0, O_APPEND}) {
    const link both;
    const os::file file = os::open(directory / std::to_string(flags), O_WRONLY | O_CREAT | flags).value();
    const actor writer([&] {
      EXPECT_TRUE(both.client.write(text));
      EXPECT_TRUE(wait_until([&] { return file.size().value() == std::ssize(text); }, [] { sleep(1ms); }));
      both.client.set_linger(0s);
      both.client.close();
    });
    const error failure = io::copy(file, both.server).error();
    EXPECT_EQ(failure, std::errc::connection_reset);
    EXPECT_EQ(failure.transferred(), text.size());
    EXPECT_TRUE(read_file(file.name()) == text);
  }
}

}  // namespace
}  // namespace weft::test
