#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "support/actor.hpp"
#include "weft/chan.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::panic_of;
using test::parked;

/// A handler that says which case won.
struct gives {
  int operator()() const { return number; }
  int number;
};

template <class F>
concept handles_int = requires(chan<int> c, F handler) { on_recv(c, handler); };
static_assert(handles_int<void (*)()> && handles_int<void (*)(std::optional<int>)> && !handles_int<void (*)(int)>);

template <class Handle>
concept selects_receive = requires(Handle c) { on_recv(c, gives{}); };
template <class Handle>
concept selects_send = requires(Handle c) { on_send(c, 1, gives{}); };
static_assert(selects_receive<receiver<int>> && !selects_receive<sender<int>>);
static_assert(selects_send<sender<int>> && !selects_send<receiver<int>>);

TEST_ANYWHERE(Select, OtherwiseRunsOnlyIfNothingIsReady) {
  const chan<int> c(1);
  const chan<int> nil = nullptr;
  const auto receive = [&] { return select(otherwise(gives{0}), on_recv(nil, gives{1}), on_recv(c, gives{2})); };
  const auto send = [&] { return select(on_send(nil, 1, gives{1}), on_send(c, 1, gives{2}), otherwise(gives{0})); };
  EXPECT_EQ(receive(), 0);
  EXPECT_EQ(send(), 2);
  EXPECT_EQ(send(), 0);
  EXPECT_EQ(receive(), 2);
  EXPECT_EQ(select(on_timeout(1h, gives{1}), otherwise(gives{0})), 0);
}

TEST(Select, ReturnsTheCommonTypeOfItsHandlers) {
  const chan<int> c(1);
  c.send(3);
  const auto number = select(on_recv(c, [](std::optional<int> v) { return *v; }), otherwise([] { return 0.5; }));
  static_assert(std::same_as<decltype(number), const double>);
  EXPECT_EQ(number, 3.0);
  EXPECT_EQ(select(on_recv(c, [] { return std::string(); }), otherwise([] { return "none"; })), "none");
  EXPECT_EQ(*select(otherwise([owned = std::make_unique<int>(5)]() mutable { return std::move(owned); })), 5);
}

TEST(Select, AHandlerTakesTheOptionalInAnyWay) {
  const chan<int> c(4);
  for (int i = 1; i <= 4; ++i) {
    c.send(i);
  }
  c.close();
  EXPECT_EQ(select(on_recv(c, [](auto v) { return *v; })), 1);
  EXPECT_EQ(select(on_recv(c, [](auto& v) { return *v; })), 2);
  EXPECT_EQ(select(on_recv(c, [](std::optional<int>& v) { return *v; })), 3);
  EXPECT_EQ(select(on_recv(receiver<int>(c), [](std::optional<int>&& v) { return *v; })), 4);
  EXPECT_FALSE(select(on_recv(c, [](const std::optional<int>& v) { return v.has_value(); })));
}

TEST(Select, TellsASignalFromAClose) {
  const chan<void> c(1);
  const auto was_signal = [](bool signalled) { return signalled; };
  EXPECT_EQ(select(on_send(c, gives{1})), 1);
  c.close();
  EXPECT_TRUE(select(on_recv(c, was_signal)));
  EXPECT_FALSE(select(on_recv(c, was_signal)));
}

TEST_ANYWHERE(Select, MovesFromAValueOnlyOnWinning) {
  const chan<std::unique_ptr<int>> c;
  auto value = std::make_unique<int>(7);
  // NOLINTBEGIN(bugprone-use-after-move): that is what is tested.
  EXPECT_EQ(select(on_send(c, std::move(value), gives{1}), on_timeout(100us, gives{0})), 0);
  EXPECT_EQ(select(on_send(c, value, gives{1}), otherwise(gives{0})), 0);
  ASSERT_NE(value, nullptr);
  const test::actor receiving([c] { EXPECT_EQ(**c.recv(), 7); });
  select(on_send(c, std::move(value), gives{1}));
  EXPECT_EQ(value, nullptr);
  // NOLINTEND(bugprone-use-after-move)
}

TEST(Select, CopiesANamedValueAndConvertsAnother) {
  const chan<std::string> c(2);
  std::string named = "named";
  select(on_send(c, named, gives{}));
  select(on_send(c, "literal", gives{}));
  EXPECT_EQ(named, "named");
  EXPECT_EQ(c.recv(), "named");
  EXPECT_EQ(c.recv(), "literal");
}

TEST_ANYWHERE(Select, ExactlyOneCaseTakesEffect) {
  const chan<int> in;
  const chan<int> out;
  const auto choose = [&] { return select(on_recv(in, gives{1}), on_send(out, 5, gives{2}), on_recv(in, gives{1})); };
  {
    const parked waiting([&] { EXPECT_EQ(choose(), 1); });
    EXPECT_TRUE(in.try_send(1));
    EXPECT_FALSE(in.try_send(1));
    EXPECT_TRUE(out.try_recv().empty());
  }
  const parked waiting([&] { EXPECT_EQ(choose(), 2); });
  EXPECT_EQ(out.recv(), 5);
  EXPECT_FALSE(in.try_send(1));
}

TEST_ANYWHERE(Select, DoesNotTalkToItself) {
  const chan<int> c;
  EXPECT_EQ(select(on_send(c, 1, gives{1}), on_recv(c, gives{2}), on_timeout(200us, gives{0})), 0);
}

TEST_ANYWHERE(Select, AClosedChannelIsReadyBothWays) {
  const chan<int> c;
  const auto send = [&] {
    EXPECT_EQ(panic_of([&] { select(on_send(c, 1, gives{}), on_timeout(1h, gives{})); }), "send on closed channel");
  };
  const chan<int> d;
  const auto receive = [&] { EXPECT_EQ(select(on_recv(d, gives{1}), on_timeout(1h, gives{0})), 1); };
  const parked sending(send);
  const parked receiving(receive);
  c.close();
  d.close();
  send();
  receive();
}

TEST_ANYWHERE(Select, HandlersRunWithNoLockHeld) {
  const chan<int> c(1);
  c.send(1);
  select(on_recv(c, [&] { c.send(2); }));
  EXPECT_EQ(panic_of([&] { select(on_recv(c, [] { panic("handler"); })); }), "handler");
  EXPECT_TRUE(c.try_send(3));
}

TEST(Select, WithNoUsableCaseBlocksForEver) {
  EXPECT_TRUE(test::blocks_for_ever([] { weft::select(); }));
  EXPECT_TRUE(test::blocks_for_ever([] { select(on_recv(receiver<int>(), gives{})); }));
}

TEST_ANYWHERE(Select, TheEarliestTimeWinsAndIsNotEarly) {
  const time_point start = now();
  EXPECT_EQ(select(on_timeout(1h, gives{1}), on_timeout(2ms, gives{2}), on_deadline(start + 2h, gives{3})), 2);
  EXPECT_GE(now() - start, 2ms);
  EXPECT_EQ(select(on_timeout(std::chrono::hours::max(), gives{1}), on_deadline(start + 4ms, gives{2})), 2);
  EXPECT_GE(now() - start, 4ms);
  EXPECT_EQ(select(on_deadline(time_point::max(), gives{1}), on_deadline(time_point::min(), gives{2})), 2);
  EXPECT_EQ(select(on_timeout(std::chrono::hours::min(), gives{1}), otherwise(gives{0})), 1);
}

TEST_ANYWHERE(Select, ChoosesUniformlyAndWithoutMemory) {
  const chan<void> closed;
  closed.close();
  const chan<void> roomy(1 << 30);
  const chan<void> idle;
  constexpr int rounds = 18'000;
  std::array<int, 9> pairs{};
  int previous = 0;
  for (int i = 0; i < rounds; ++i) {
    const int chosen = select(on_recv(idle, gives{-1}), on_recv(closed, gives{0}), on_recv(idle, gives{-1}),
                              on_send(roomy, gives{1}), on_recv(closed, gives{2}));
    ++pairs.at(3 * static_cast<std::size_t>(std::exchange(previous, chosen)) + static_cast<std::size_t>(chosen));
  }
  for (const int count : pairs) {
    EXPECT_NEAR(count, rounds / 9.0, 400);  // Eight standard deviations.
  }
}

TEST(Select, OtherwiseIsNotChosenWhileSomeCaseIsAlwaysReady) {
  // Each side adds a signal before it takes one, so there is always one somewhere, though not for long in one place.
  const std::array<chan<void>, 2> c{chan<void>(8), chan<void>(8)};
  test::in_parallel(3, [&](int who) {
    for (int i = 0; i < test::scaled(50'000); ++i) {
      c[static_cast<std::size_t>((who + i) % 2)].send();
      ASSERT_EQ(select(on_recv(c[0], gives{1}), on_recv(c[1], gives{1}), otherwise(gives{0})), 1);
    }
  });
}

TEST(Select, OpposedSelectsPairUpExactly) {
  constexpr int rounds = test::scaled(10'000);
  const std::array<chan<int>, 3> c{chan<int>(), chan<int>(), chan<int>(1)};
  std::atomic<long> balance = 0;
  const auto take = [&](std::optional<int> value) { balance -= *value; };
  test::in_parallel(6, [&](int who) {
    const auto at = [&](int offset) -> const chan<int>& { return c[static_cast<std::size_t>((who + offset) % 3)]; };
    for (int i = 0; i < rounds; ++i) {
      const auto give = [&] { balance += i; };
      if (who < 3) {
        select(on_send(at(0), i, give), on_send(at(1), i, give), on_send(at(2), i, give));
      } else {
        select(on_recv(at(2), take), on_recv(at(1), take), on_recv(at(0), take));
      }
    }
  });
  EXPECT_EQ(balance, 0);
}

TEST(Select, AWakeThatRacesATimeoutLosesNoValue) {
  constexpr int values = test::scaled(4000);
  const chan<int> c;
  std::vector<int> arrivals(values);
  const test::actor source(
      [&] {
        for (int i = 0; i < values; ++i) {
          for (const time_point due = now() + i % 80 * 1us; now() < due;) {
          }
          while (select(on_send(c, i, gives{1}), on_timeout(20us, gives{0})) == 0) {
          }
        }
        c.close();
      },
      test::runs_as::thread);
  test::in_parallel(3, [&](int /*who*/) {
    for (bool open = true; open;) {
      int handlers = 0;
      select(on_recv(c,
                     [&](std::optional<int> value) {
                       ++handlers;
                       open = value.has_value();
                       if (open) {
                         ++arrivals[static_cast<std::size_t>(*value)];
                       }
                     }),
             on_timeout(20us, [&] { ++handlers; }));
      EXPECT_EQ(handlers, 1);
    }
  });
  EXPECT_EQ(std::ranges::count(arrivals, 1), values);
}

// A fair choice fails this with a probability below 1e-30.
TEST(Select, AParkedSelectChoosesAmongTheCasesOfOneChannel) {
  constexpr int round_count = 200;
  const chan<std::size_t> values;
  const chan<int> unused;
  std::array<int, 5> counts{};
  for (int round = 0; round < round_count; ++round) {
    const auto send_case = [&](std::size_t value) { return on_send(values, value, [] {}); };
    {
      const test::parked sender([&] { select(send_case(0), send_case(1)); }, test::runs_as::goroutine);
      ++counts.at(*values.recv());
    }
    const test::parked sender([&] { select(send_case(2), on_recv(unused, [] {}), send_case(3), send_case(4)); },
                              test::runs_as::goroutine);
    ++counts.at(*values.recv());
  }
  EXPECT_EQ(std::ranges::count(counts, 0), 0);
}

}  // namespace
}  // namespace weft
