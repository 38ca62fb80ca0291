#include "weft/base/panic.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/check.hpp"
#include "support/actor.hpp"
#include "weft/sched/go.hpp"

namespace weft {
namespace {

using test::panic_of;

struct unprintable {};

TEST_ANYWHERE(Panic, DescribesAnyValue) {
  EXPECT_EQ(panic_of([] { panic("literal"); }), "literal");
  EXPECT_EQ(panic_of([] { panic(std::string("string")); }), "string");
  EXPECT_EQ(panic_of([] { panic(std::string_view("view", 2)); }), "vi");
  EXPECT_EQ(panic_of([] { panic(42); }), "42");
  EXPECT_EQ(panic_of([] { panic(2.5); }), "2.5");
  EXPECT_EQ(panic_of([] { panic(true); }), "true");
  EXPECT_EQ(panic_of([] { panic(error(errc::eof)); }), "EOF");
  EXPECT_EQ(panic_of([] { panic(std::make_exception_ptr(std::range_error("kept"))); }), "kept");
  EXPECT_EQ(panic_of([] { panic(unprintable()); }), "exception of type weft::(anonymous namespace)::unprintable");
}

TEST(Panic, OfNilSaysSo) {
  EXPECT_EQ(panic_of([] { panic(nullptr); }), "panic called with nil argument");
  EXPECT_EQ(panic_of([] { panic(static_cast<const char*>(nullptr)); }), "panic called with nil argument");
  EXPECT_EQ(panic_of([] { panic(std::exception_ptr()); }), "panic called with nil argument");
}

TEST(Panic, IsAnOrdinaryException) {
  EXPECT_THROW(panic("text"), panic_error);
  EXPECT_THROW(panic(error("text")), failure);
  EXPECT_THROW(panic(std::out_of_range("text")), std::out_of_range);
}

TEST(Recover, GivesBackTheException) {
  EXPECT_FALSE(recover([] { return 1; }));
  const auto panicked = recover([] { throw std::length_error("long"); });
  ASSERT_TRUE(panicked);
  EXPECT_EQ(panicked->message(), "long");
  EXPECT_THROW(panicked->rethrow(), std::length_error);
}

TEST(Defer, RunsLastInFirstOutHoweverTheScopeEnds) {
  std::string order;
  const auto scope = [&](void (*leave)()) {
    const defer first{[&] { order += "1"; }};
    const defer second{[&] { order += "2"; }};
    leave();
  };
  scope([] {});
  EXPECT_EQ(panic_of([&] { scope([] { panic("out"); }); }), "out");
  run([&] { scope(goexit); });
  EXPECT_EQ(order, "212121");
}

TEST(Defer, MayPanic) {
  EXPECT_EQ(panic_of([] { const defer late{[] { panic("late"); }}; }), "late");
}

TEST(Recover, CannotStopGoexit) {
  bool went_on = false;
  run([&] {
    recover(goexit);
    went_on = true;
  });
  EXPECT_FALSE(went_on);
}

TEST(Death, AnUnrecoveredPanicEndsTheProcess) {
  test::expect_death([] { wait_group().go([] { panic("boom"); }); }, "^panic: boom\n");
  test::expect_death([] { wait_group().go([] { panic(7); }); }, "^panic: 7\n");
}

TEST(Death, AFatalErrorRunsNoDeferredCallAndIsNotRecovered) {
  test::expect_death(
      [] {
        const defer cleanup{[] { std::_Exit(0); }};
        recover([] { detail::fatal("the end"); });
      },
      "^fatal error: the end\n");
}

template <bool HasReader>
void die_with_output_for_a_pipe() {
  std::signal(SIGPIPE, SIG_DFL);
  ::alarm(30);
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_NONBLOCK), 0);
  while (HasReader && ::write(ends[1], "full", 4) > 0) {
  }
  if (!HasReader) {
    ::close(ends[0]);
  }
  ::fcntl(ends[1], F_SETFL, 0);
  ::dup2(ends[1], STDOUT_FILENO);
  std::printf("last words");
  run([] { detail::fatal("the end"); });
}

TEST(Death, AFullOrBrokenStandardOutputDoesNotCostTheReport) {
  test::expect_death(die_with_output_for_a_pipe<true>, "the end\n\ngoroutine 1 ");
  test::expect_death(die_with_output_for_a_pipe<false>, "the end\n\ngoroutine 1 ");
}

TEST(Death, TheCheckedBuildNamesABrokenInvariant) {
  if (!detail::checked_build) {
    GTEST_SKIP() << "checks are compiled out";
  }
  test::expect_death([] { detail::check(false); }, "fatal error: weft broke an invariant at .*panic_test.cpp:[0-9]+");
}

}  // namespace
}  // namespace weft
