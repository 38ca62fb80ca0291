#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "support/actor.hpp"
#include "support/io.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

/// Gives one piece for each read. An empty piece is a timeout.
struct scripted_source {
  result<std::size_t> read(std::span<char> buffer) {
    if (pieces.empty()) {
      return errc::eof;
    }
    const std::size_t count = pieces.front().copy(buffer.data(), buffer.size());
    if (pieces.front().erase(0, count).empty()) {
      pieces.pop_front();
    }
    return count != 0 ? result<std::size_t>(count) : std::errc::timed_out;
  }

  std::deque<std::string> pieces;
};

struct recording_sink {
  result<void> write(std::string_view data) {
    if (broken) {
      return std::errc::broken_pipe;
    }
    text.append(data).append("|");
    return {};
  }

  bool broken = false;
  std::string text;
};

TEST(BufferedReader, SplitsLinesHoweverTheyEndAndArrive) {
  const std::string text("one\r\n\ntw\ro\n\0\r\nlast", 18);
  for (std::size_t cut = 1; cut < text.size(); ++cut) {
    const io::buffered_reader in(scripted_source{{text.substr(0, cut), text.substr(cut)}});
    std::vector<std::string> lines;
    while (const result<std::string> line = in.read_line(4)) {
      lines.push_back(*line);
    }
    EXPECT_EQ(lines, (std::vector<std::string>{"one", "", "tw\ro", std::string(1, '\0'), "last"})) << cut;
    EXPECT_EQ(in.read_line().error(), errc::eof);
  }
}

TEST(BufferedReader, ALinePastItsLimitStaysUnread) {
  const std::string longest(io::default_line_limit, 'x');
  const io::buffered_reader in(longest + "\r\n" + longest + "y\n" + longest + longest + "\nend\n");
  EXPECT_TRUE(in.read_line().value() == longest);
  EXPECT_EQ(in.read_line().error().message(), "line is longer than 65536 bytes");
  EXPECT_TRUE(in.read_line(SIZE_MAX).value() == longest + 'y');
  EXPECT_EQ(in.read_line().error(), errc::too_long);
  EXPECT_TRUE(in.skip_line());
  EXPECT_EQ(in.read_line().value(), "end");
  EXPECT_EQ(in.skip_line().error(), errc::eof);
}

TEST(BufferedReader, AnEndlessLineTakesBoundedMemory) {
  struct endless {
    static std::size_t read(std::span<char> buffer) {
      std::ranges::fill(buffer, 'x');
      return buffer.size();
    }
  };
  const io::buffered_reader in{endless()};
  EXPECT_EQ(in.read_line().error(), errc::too_long);
  EXPECT_LE(in.buffered(), 2 * io::default_line_limit + 2);
}

TEST(BufferedReader, AFailureLosesNothing) {
  const io::buffered_reader in(scripted_source{{"half", "", " a line\nrest", std::string(40, 'z')}}, 16);
  EXPECT_EQ(in.read_line().error(), std::errc::timed_out);
  EXPECT_EQ(in.buffered(), 4U);
  EXPECT_EQ(in.read_line().value(), "half a line");
  EXPECT_EQ(read_once(in), "rest");
  EXPECT_EQ(read_once(in), std::string(40, 'z'));  // Past the buffer, in one read.
}

TEST(BufferedWriter, JoinsSmallWritesAndFlushesAtTheEnd) {
  recording_sink sink;
  {
    const io::buffered_writer out(sink, 4);
    EXPECT_EQ(out.write_gathered({"a", "bc"}).value(), 3U);
    EXPECT_EQ(out.buffered(), 3U);
    EXPECT_EQ(sink.text, "");
    EXPECT_TRUE(out.flush());
    EXPECT_TRUE(out.flush());
    EXPECT_EQ(out.write("larger").value(), 6U);
    EXPECT_TRUE(out.write("z"));
  }
  EXPECT_EQ(sink.text, "abc|larger|z|");
}

TEST(BufferedWriter, AFlushMayBeRepeatedButAGapIsFinal) {
  recording_sink sink;
  const io::buffered_writer out(sink, 4);
  EXPECT_TRUE(out.write("ab"));
  sink.broken = true;
  EXPECT_EQ(out.flush().error(), std::errc::broken_pipe);
  sink.broken = false;
  EXPECT_TRUE(out.flush());
  sink.broken = true;
  EXPECT_EQ(out.write("larger").error(), std::errc::broken_pipe);
  sink.broken = false;
  EXPECT_EQ(out.write("c").error(), std::errc::broken_pipe);
  EXPECT_EQ(out.flush().error(), std::errc::broken_pipe);
  EXPECT_EQ(sink.text, "ab|");
}

TEST(BufferedWriter, AnUncheckedFlushFailureOnAFileEndsTheProgram) {
  expect_death([] { static_cast<void>(io::buffered_writer(os::open("/dev/full", O_WRONLY).value()).write("x")); },
               "unchecked flush of the last handle failed: write /dev/full: no space left on device");

  const os::file full = os::open("/dev/full", O_WRONLY).value();
  {
    const io::buffered_writer checked(full);
    EXPECT_TRUE(checked.write("x"));
    EXPECT_EQ(checked.flush().error(), std::errc::no_space_on_device);
  }
  const auto unwind = [&] {
    const io::buffered_writer unchecked(full);
    EXPECT_TRUE(unchecked.write("x"));
    panic("earlier failure");
  };
  EXPECT_EQ(panic_of(unwind), "earlier failure");
}

}  // namespace
}  // namespace weft::test
