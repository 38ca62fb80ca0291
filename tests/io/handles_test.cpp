#include <array>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "support/actor.hpp"
#include "support/io.hpp"

namespace weft::test {
namespace {

/// Takes two bytes at a time, until it has `limit`.
struct slow_sink {
  result<std::size_t> write(std::string_view data) {
    if (text.size() >= limit) {
      return std::errc::no_space_on_device;
    }
    text += data.substr(0, 2);
    return std::min<std::size_t>(data.size(), 2);
  }

  std::size_t limit = SIZE_MAX;
  std::string text{};
};

struct counting_source {
  std::size_t read(std::span<std::byte> buffer) {
    buffer[0] = static_cast<std::byte>(next++);
    return 1;
  }

  char next = 'a';
};

TEST(Bytes, OnlyALiteralLosesItsNul) {
  std::string text;
  const io::writer out = text;
  std::array<char, 2> array{'c', '\0'};
  const char* const pointer = "d";
  EXPECT_EQ(out.write("a\0b").value(), 3U);
  EXPECT_EQ(out.write(array).value(), 2U);
  EXPECT_EQ(out.write(pointer).value(), 1U);
  EXPECT_EQ(out.write(std::vector<unsigned char>{'e'}).value(), 1U);
  EXPECT_EQ(out.write("").value(), 0U);
  EXPECT_EQ(text, std::string("a\0bc\0de", 7));
}

TEST(Reader, ReadsItsOwnCopyOfAString) {
  std::string text = "hello";
  const io::reader in = text;
  text = "gone";
  EXPECT_EQ(in.read({}).value(), 0U);
  EXPECT_EQ(read_once(in, 3), "hel");
  EXPECT_EQ(read_once(io::reader(in)), "lo");
  EXPECT_EQ(read_once(in), "<EOF>");
}

TEST(Reader, BorrowsAnLvalueAndOwnsTheRest) {
  counting_source source;
  EXPECT_EQ(read_once(source), "a");
  EXPECT_EQ(read_once(&source), "b");
  EXPECT_EQ(read_once(std::ref(source)), "c");
  EXPECT_EQ(read_once(counting_source(source)), "d");
  EXPECT_EQ(source.next, 'd');
  EXPECT_EQ(read_once(std::make_unique<counting_source>()), "a");
}

TEST(Reader, IsNotCalledOnceCancelled) {
  counting_source source;
  const cancel_context ctx = context().with_cancel();
  ctx.cancel();
  EXPECT_EQ(read_once(source, 1, ctx), "<context canceled>");
  EXPECT_EQ(source.next, 'a');
}

TEST(Reader, RefusesAnImpossibleCount) {
  struct liar {
    static int read(std::span<char> /*buffer*/) { return -1; }
  };
  EXPECT_EQ(read_once(liar()), "<a reader or writer returned an impossible count>");
}

TEST(Writer, RepeatsShortWritesAndCountsAFailure) {
  slow_sink sink{.limit = 7};
  const io::writer out = sink;
  EXPECT_EQ(out.write("abc").value(), 3U);
  const error failure = out.write_gathered({"def", "", "ghijk"}).error();
  EXPECT_EQ(failure, std::errc::no_space_on_device);
  EXPECT_EQ(failure.transferred(), 5U);
  EXPECT_EQ(sink.text, "abcdefgh");
}

TEST(Writer, ThatTakesNothingFailsInsteadOfSpinning) {
  struct stuck {
    static std::size_t write(std::string_view /*data*/) { return 0; }
  };
  EXPECT_EQ(io::writer(stuck()).write("x").error(), std::errc::io_error);
}

TEST(Handles, AreComparedHashedAndPanicWhenNil) {
  const io::writer one = io::discard();
  EXPECT_EQ((std::unordered_set{one, one, io::discard()}.size()), 2U);
  EXPECT_FALSE(io::reader());
  EXPECT_EQ(panic_of([] { return io::writer().write("x"); }), "use of a nil I/O handle");
}

TEST(Transfer, ReadFullTellsAShortInputFromNone) {
  std::string buffer(3, '-');
  EXPECT_EQ(io::read_full(counting_source(), buffer).value(), 3U);
  EXPECT_EQ(buffer, "abc");
  const error cut = io::read_full("xy", buffer).error();
  EXPECT_EQ(cut, errc::unexpected_eof);
  EXPECT_EQ(cut.message(), "unexpected EOF");
  EXPECT_EQ(cut.transferred(), 2U);
  EXPECT_EQ(io::read_full("", buffer).error().message(), "EOF");
}

TEST(Transfer, ReadAllKeepsToItsLimit) {
  const std::string text = pattern(3'000'000);
  EXPECT_TRUE(io::read_all(text, text.size()).value() == text);
  EXPECT_TRUE(io::read_all(text, SIZE_MAX).value() == text);
  EXPECT_EQ(io::read_all(text, text.size() - 1).error(), errc::too_long);
  EXPECT_EQ(io::read_all("", 0).value(), "");

  std::string kept = ">";
  EXPECT_EQ(io::read_all_into(counting_source(), kept, 3).error().message(), "input is longer than 3 bytes");
  EXPECT_EQ(kept, ">abcd");
}

TEST(Transfer, CopyCountsWhatWasWritten) {
  const std::string text = pattern(1'000'000);
  std::string copied;
  EXPECT_EQ(io::copy(copied, text).value(), text.size());
  EXPECT_TRUE(copied == text);
  EXPECT_EQ(io::copy(slow_sink{.limit = 20'000}, text).error().transferred(), 20'000U);
}

/// Appends the data to `text`, and returns `outcome`.
template <class Outcome>
struct fixed_outcome_stream {
  Outcome write(std::string_view data) {
    text += data;
    return outcome;
  }
  Outcome read(std::span<char> /*buffer*/) { return outcome; }

  Outcome outcome;
  std::string text{};
};

template <class Outcome>
std::string write_with_outcome(Outcome outcome) {
  fixed_outcome_stream<Outcome> sink{outcome};
  const result<std::size_t> count = io::writer(sink).write("abc");
  return count ? sink.text : '<' + count.error().message() + '>';
}

TEST(Writer, InterpretsEachReturnType) {
  EXPECT_EQ(write_with_outcome(true), "abc");
  EXPECT_EQ(write_with_outcome(false), "<the writer's write returned false>");
  EXPECT_EQ(write_with_outcome(error()), "abc");
  EXPECT_EQ(write_with_outcome(error("full")), "<full>");
  EXPECT_EQ(write_with_outcome(result<int>(3)), "abc");
  EXPECT_EQ(write_with_outcome(result<int>(-1)), "<a reader or writer returned an impossible count>");
  EXPECT_EQ(write_with_outcome(4), "<a reader or writer returned an impossible count>");

  static_assert(!std::constructible_from<io::writer, fixed_outcome_stream<char>>);
  static_assert(!std::constructible_from<io::writer, fixed_outcome_stream<std::errc>>);
  static_assert(!std::constructible_from<io::writer, fixed_outcome_stream<result<bool>>>);
  static_assert(!std::constructible_from<io::reader, fixed_outcome_stream<bool>>);
  static_assert(!std::constructible_from<io::reader, fixed_outcome_stream<result<void>>>);
}

TEST(Transfer, ATruncatedRecordIsNoCleanEnd) {
  struct record_reader {
    result<std::size_t> read(std::span<std::byte> buffer) const { return io::read_full(input, buffer.first(4)); }
    io::reader input;
  };
  EXPECT_EQ(io::read_all(record_reader{"12345678"}).value(), "12345678");
  EXPECT_EQ(io::read_all(record_reader{"123456"}).error(), errc::unexpected_eof);
  EXPECT_EQ(io::copy(io::discard(), record_reader{"123456"}).error(), errc::unexpected_eof);
}

}  // namespace
}  // namespace weft::test
