#include "weft/base/error.hpp"

#include <memory>
#include <sstream>

#include "support/actor.hpp"
#include "weft/base/result.hpp"

namespace weft {
namespace {

TEST(Error, IsNothingByDefault) {
  const error none;
  EXPECT_FALSE(none);
  EXPECT_EQ(none.message(), "");
  EXPECT_EQ(none.transferred(), 0U);
  EXPECT_FALSE(none.exception());
  EXPECT_FALSE(error(std::exception_ptr()));
  EXPECT_NE(none, errc::failed);
}

TEST(Error, HasGosTexts) {
  EXPECT_EQ(error(errc::eof).message(), "EOF");
  EXPECT_EQ(error(errc::canceled).message(), "context canceled");
  EXPECT_EQ(error(errc::deadline_exceeded).message(), "context deadline exceeded");
}

TEST(Error, ComparesWithEveryKindOfCode) {
  EXPECT_EQ(error(errc::closed), errc::closed);
  EXPECT_NE(error(errc::closed), errc::too_long);
  EXPECT_EQ(error(errc::canceled), std::errc::operation_canceled);
  EXPECT_EQ(error(errc::deadline_exceeded), std::errc::timed_out);
  EXPECT_EQ(error(std::error_code(EPIPE, std::system_category())), std::errc::broken_pipe);
  EXPECT_EQ(error(errc::eof), make_error_code(errc::eof));
  EXPECT_NE(error(errc::eof), static_cast<std::errc>(errc::eof));
}

TEST(Error, AMessageReplacesTheTextAndKeepsTheCode) {
  const error described(std::errc::timed_out, "i/o timeout");
  EXPECT_EQ(described, std::errc::timed_out);
  EXPECT_EQ(described.message(), "i/o timeout");
  EXPECT_EQ(error(errc::closed, "gone"), errc::closed);
  EXPECT_EQ(error("one"), errc::failed);
  EXPECT_EQ(error("one"), error("one"));
  EXPECT_NE(error("one"), error("two"));
  std::ostringstream printed;
  printed << described;
  EXPECT_EQ(printed.str(), "i/o timeout");
}

TEST(Error, CountsTransferredBytesInACopy) {
  const error whole("short write");
  const error partial = whole.with_transferred(5);
  EXPECT_EQ(partial.transferred(), 5U);
  EXPECT_EQ(whole.transferred(), 0U);
  EXPECT_EQ(partial, whole);
}

TEST(Error, KeepsAnExceptionAndItsCode) {
  const std::exception_ptr thrown = std::make_exception_ptr(std::logic_error("wrong"));
  EXPECT_EQ(error(thrown).message(), "wrong");
  EXPECT_EQ(error(thrown), errc::failed);
  EXPECT_TRUE(error(thrown).exception() == thrown);
  EXPECT_EQ(error(std::make_exception_ptr(failure(errc::eof))), errc::eof);
  EXPECT_EQ(error(std::make_exception_ptr(error(errc::eof))), errc::eof);
  EXPECT_EQ(error(std::make_exception_ptr(std::system_error(EIO, std::generic_category()))), std::errc::io_error);
  EXPECT_EQ(error(std::make_exception_ptr(std::system_error(std::error_code()))), errc::failed);
}

TEST(Result, HoldsAValue) {
  result<std::string> held = "text";
  ASSERT_TRUE(held);
  EXPECT_EQ(*held, "text");
  EXPECT_EQ(held->size(), 4U);
  EXPECT_EQ(held.value_or("other"), "text");
  EXPECT_FALSE(held.error());
  EXPECT_TRUE(result<bool>(false).has_value());
}

TEST(Result, ThrowsItsErrorForAMissingValue) {
  const result<std::string> failed = errc::too_long;
  EXPECT_FALSE(failed);
  EXPECT_EQ(failed.error(), errc::too_long);
  EXPECT_EQ(failed.value_or("other"), "other");
  EXPECT_EQ(test::panic_of([&] { return *failed; }), "input too long");
  EXPECT_EQ(test::panic_of([&] { return failed->size(); }), "input too long");
  try {
    failed.value();
    ADD_FAILURE();
  } catch (const failure& thrown) {
    EXPECT_EQ(thrown.error(), errc::too_long);
  }
}

TEST(Result, GivesUpAMoveOnlyValue) {
  result<std::unique_ptr<int>> held = std::make_unique<int>(4);
  const std::unique_ptr<int> taken = std::move(held).value();
  EXPECT_EQ(*taken, 4);
}

TEST(Result, AnEmptyErrorIsSuccessOnlyWithNoValueToGive) {
  EXPECT_TRUE(result<void>());
  EXPECT_TRUE(result<void>(error()));
  EXPECT_EQ(result<void>(std::errc::io_error).error(), std::errc::io_error);
  EXPECT_EQ(test::panic_of([] { result<void>(errc::eof).value(); }), "EOF");

  const result<int> valueless = error();
  EXPECT_FALSE(valueless);
  EXPECT_FALSE(result<void>(valueless.error()));
}

TEST(Result, ConvertsToExpectedByItsStateAndNotThroughBool) {
  const result<bool> failed = errc::eof;
  const std::expected<bool, error> from_failure(failed);
  const std::expected<bool, error> from_false(result<bool>(false));
  EXPECT_TRUE(from_failure == std::unexpected(error(errc::eof)));
  EXPECT_TRUE(from_false == false);
  static_assert(!std::constructible_from<std::expected<bool, int>, result<int>>);

  const std::expected<std::unique_ptr<int>, error> moved = result<std::unique_ptr<int>>(std::make_unique<int>(3));
  EXPECT_EQ(**moved, 3);
  const std::expected<void, error> from_void = result<void>(errc::closed);
  EXPECT_EQ(from_void.error(), errc::closed);
}

TEST(Result, ConvertsFromOtherOutcomes) {
  const result<bool> from_expected = std::expected<bool, error>(std::unexpect, errc::eof);
  EXPECT_EQ(from_expected.error(), errc::eof);
  EXPECT_EQ(*result<bool>(std::expected<bool, std::errc>(false)), false);
  EXPECT_EQ(result<int>(std::unexpected(errc::closed)).error(), errc::closed);
  EXPECT_EQ(result<void>(std::unexpected(error())).error(), errc::failed);
  EXPECT_EQ(*result<std::string>(result<const char*>("text")), "text");
  EXPECT_EQ(result<bool>(result<int>(errc::eof)).error(), errc::eof);
  EXPECT_EQ(result<result<int>>(result<int>(errc::eof))->error(), errc::eof);
  static_assert(!std::convertible_to<result<int>, result<void>> && !std::convertible_to<result<void>, result<int>>);
}

TEST(Result, ChainsOperations) {
  const auto halve = [](int number) { return number % 2 == 0 ? result<int>(number / 2) : errc::too_long; };
  EXPECT_TRUE(halve(8).and_then(halve).transform([](int number) { return std::to_string(number); }) == "2");
  EXPECT_TRUE(halve(6).and_then(halve).transform([](int /*number*/) { ADD_FAILURE(); }) == errc::too_long);
  EXPECT_TRUE(halve(1).or_else([](const error& /*cause*/) { return 7; }) == 7);
  EXPECT_TRUE(halve(2).or_else([](const error& cause) { return cause; }) == result<long>(1));
  EXPECT_TRUE(result<void>().and_then([] { return std::expected<int, error>(5); }) == 5);
  EXPECT_TRUE(result<std::unique_ptr<int>>(std::make_unique<int>(4)).transform([](auto owner) { return *owner; }) == 4);
  EXPECT_TRUE(halve(1) == halve(3) && halve(1) != halve(2) && halve(1) != result<int>(errc::eof) && halve(1) != 0);
  EXPECT_TRUE(result<void>() == result<void>() && result<void>() != error());
}

TEST(Result, IsFormatted) {
  EXPECT_EQ(std::format("{:>5}|{:?}|{}", errc::eof, error("a\nb"), error()), "  EOF|\"a\\nb\"|");
  EXPECT_EQ(std::format("{:#x} {:#x}", result<int>(255), result<int>(errc::eof)), "0xff EOF");
  EXPECT_EQ(std::format("{} {}", result<void>(), result<void>(errc::eof)), "ok EOF");
}

}  // namespace
}  // namespace weft
