#include <algorithm>
#include <array>
#include <deque>
#include <ranges>
#include <unordered_set>
#include <vector>

#include "support/actor.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"

namespace weft {
namespace {

using test::actor;
using test::panic_of;
using test::parked;

template <class Handle>
concept can_send = requires(const Handle handle) { handle.send(1); };
template <class Handle>
concept can_receive = requires(const Handle handle) { handle.recv(); };
template <class Handle>
concept can_close = requires(const Handle handle) { handle.close(); };

static_assert(can_send<chan<int>> && can_receive<chan<int>> && can_close<chan<int>>);
static_assert(can_send<sender<int>> && !can_receive<sender<int>> && can_close<sender<int>>);
static_assert(!can_send<receiver<int>> && can_receive<receiver<int>> && !can_close<receiver<int>>);
static_assert(!std::constructible_from<chan<int>, sender<int>> && !std::constructible_from<receiver<int>, sender<int>>);
static_assert(!std::convertible_to<int, chan<int>>);
static_assert(std::regular<chan<int>> && std::totally_ordered<receiver<void>> && sizeof(chan<int>) == sizeof(void*));
static_assert(std::ranges::input_range<const receiver<int>>);

TEST_ANYWHERE(Chan, AnUnbufferedSendWaitsForAReceiver) {
  const chan<int> c;
  EXPECT_FALSE(c.try_send(0));
  const parked sending([c] { c.send(1); });
  EXPECT_EQ(c.size(), 0U);
  EXPECT_EQ(c.capacity(), 0U);
  EXPECT_EQ(c.recv(), 1);
}

TEST_ANYWHERE(Chan, ABufferKeepsItsOrderAsItWraps) {
  const chan<int> c(3);
  EXPECT_EQ(c.capacity(), 3U);
  c.send(0);
  c.send(1);
  for (int i = 0; i < 10; ++i) {
    c.send(i + 2);
    EXPECT_EQ(c.size(), 3U);
    EXPECT_FALSE(c.try_send(-1));
    EXPECT_EQ(c.recv(), i);
  }
}

TEST_ANYWHERE(Chan, SendersAreServedInOrderBehindTheBuffer) {
  for (const int capacity : {0, 2}) {
    const chan<int> c(capacity);
    std::deque<parked> senders;
    for (int i = 0; i < 6; ++i) {
      if (!c.try_send(i)) {
        senders.emplace_back([c, i] { c.send(i); });
      }
    }
    EXPECT_EQ(c.recv(), 0);
    EXPECT_EQ(c.size(), c.capacity());  // The first sender's value has moved in.
    senders.front().join();
    for (int i = 1; i < 6; ++i) {
      EXPECT_EQ(c.recv(), i);
    }
  }
}

TEST_ANYWHERE(Chan, ReceiversAreServedInOrderAheadOfTheBuffer) {
  for (const int capacity : {0, 2}) {
    const chan<int> c(capacity);
    std::deque<parked> receivers;
    for (int i = 0; i < 4; ++i) {
      receivers.emplace_back([c, i] { EXPECT_EQ(c.recv(), i); });
    }
    for (int i = 0; i < 4; ++i) {
      EXPECT_TRUE(c.try_send(i));
      EXPECT_EQ(c.size(), 0U);
    }
  }
}

TEST_ANYWHERE(Chan, TryRecvTellsEmptyFromClosed) {
  const chan<int> c(1);
  EXPECT_TRUE(c.try_recv().empty());
  EXPECT_FALSE(c.try_recv().closed());
  c.send(5);
  c.close();
  const received<int> last = c.try_recv();
  EXPECT_TRUE(last && !last.empty() && !last.closed());
  EXPECT_EQ(*last, 5);
  const received<int> none = c.try_recv();
  EXPECT_TRUE(!none && !none.empty() && none.closed());
  EXPECT_THROW(static_cast<void>(none.value()), std::bad_optional_access);
}

TEST_ANYWHERE(Chan, TryRecvTakesFromAWaitingSender) {
  const chan<int> c;
  const parked sending([c] { c.send(3); });
  EXPECT_EQ(c.try_recv().value(), 3);
}

TEST_ANYWHERE(Chan, AClosedOneDrainsAndThenGivesNothing) {
  const chan<int> c(2);
  c.send(1);
  c.close();
  EXPECT_EQ(panic_of([&] { c.send(2); }), "send on closed channel");
  EXPECT_EQ(panic_of([&] { return c.try_send(2); }), "send on closed channel");
  EXPECT_EQ(panic_of([&] { c.close(); }), "close of closed channel");
  EXPECT_EQ(c.recv(), 1);
  EXPECT_FALSE(c.recv());
  EXPECT_FALSE(c.recv());
}

TEST_ANYWHERE(Chan, CloseMakesWaitingSendersPanic) {
  const chan<int> c(1);
  c.send(1);
  const auto send = [c] { EXPECT_EQ(panic_of([&] { c.send(2); }), "send on closed channel"); };
  const parked first(send);
  const parked second(send);
  c.close();
  EXPECT_EQ(c.recv(), 1);
  EXPECT_FALSE(c.recv());
}

TEST_ANYWHERE(Chan, CloseWakesEveryReceiver) {
  const chan<int> c;
  const auto receive = [c] { EXPECT_FALSE(c.recv()); };
  const parked first(receive);
  std::deque<actor> others;
  for (int i = 0; i < 150; ++i) {  // More than one batch.
    others.emplace_back(receive, test::runs_as::goroutine);
  }
  for (const actor& one : others) {
    one.await_parked();
  }
  c.close();
}

TEST(Chan, NilIsNeverReady) {
  const chan<int> nil = nullptr;
  EXPECT_TRUE(!nil && nil == nullptr);
  EXPECT_EQ(nil.size() + nil.capacity(), 0U);
  EXPECT_FALSE(nil.try_send(1));
  EXPECT_TRUE(nil.try_recv().empty());
  EXPECT_EQ(panic_of([&] { nil.close(); }), "close of nil channel");
  EXPECT_TRUE(test::blocks_for_ever([] { sender<int>().send(1); }));
  EXPECT_TRUE(test::blocks_for_ever([] { receiver<int>().recv(); }));
}

TEST(Chan, RefusesACapacityOutOfRange) {
  EXPECT_EQ(panic_of([] { return chan<int>(-1); }), "makechan: size out of range");
  EXPECT_EQ(panic_of([] { return chan<void>(-1); }), "makechan: size out of range");
  EXPECT_EQ(panic_of([] { return chan<int>(1LL << 62); }), "makechan: size out of range");
  EXPECT_EQ(panic_of([] { return chan<std::array<char, 4096>>(1LL << 39); }), "makechan: size out of range");
}

TEST(Chan, HandlesCompareAndHashByChannel) {
  const chan<int> a;
  const chan<int> b;
  const sender<int> tx = a;
  const receiver<int> rx = a;
  EXPECT_TRUE(a == tx && rx == a && tx == rx && a != b && tx != b && a != nullptr);
  EXPECT_EQ((std::unordered_set<chan<int>>{a, b, a}).size(), 2U);
  EXPECT_TRUE((a < b) != (b < a));

  chan<int> moved = a;
  const receiver<int> taker = std::move(moved);
  EXPECT_TRUE(moved == nullptr);  // NOLINT(bugprone-use-after-move): what it leaves is promised.
  moved = b;
  moved = nullptr;
  EXPECT_FALSE(moved);
}

TEST_ANYWHERE(Chan, OfVoidCarriesSignals) {
  const chan<void> counted(1LL << 32);  // They take no room.
  counted.send();
  EXPECT_TRUE(counted.try_send());
  EXPECT_EQ(counted.size(), 2U);
  counted.close();
  EXPECT_TRUE(counted.recv());
  EXPECT_TRUE(counted.try_recv());
  EXPECT_FALSE(counted.recv());

  const chan<void> direct;
  const parked waiting([direct] { EXPECT_TRUE(direct.recv()); });
  direct.send();
}

TEST_ANYWHERE(Chan, ALoopRunsUntilTheClose) {
  const chan<int> c;
  const actor producer([tx = sender<int>(c)] {
    for (int i = 1; i <= 100; ++i) {
      tx.send(i);
    }
    tx.close();
  });
  int sum = 0;
  for (const int value : receiver<int>(c)) {
    sum += value;
  }
  EXPECT_EQ(sum, 5050);
}

TEST(Chan, TakingAFewLosesNoValue) {
  const chan<int> c(4);
  for (int i = 1; i <= 4; ++i) {
    c.send(i);
  }
  int sum = 0;
  for (const int value : c | std::views::take(2)) {
    sum += value;
  }
  EXPECT_EQ(sum, 3);
  EXPECT_EQ(*std::ranges::next(c.begin()), 4);
}

TEST(Chan, EveryValueArrivesOnceAndInItsSendersOrder) {
  constexpr int senders = 4;
  constexpr int each = test::scaled(5000);
  for (const int capacity : {0, 1, 7, 1000}) {
    const chan<int> c(capacity);
    std::vector<int> arrivals(std::size_t{senders} * each);
    std::atomic<int> sending = senders;
    test::in_parallel(2 * senders, [&](int who) {
      if (who < senders) {
        for (int i = 0; i < each; ++i) {
          if (const int value = i * senders + who; i % 3 != 0 || !c.try_send(value)) {
            c.send(value);
          }
        }
        if (--sending == 0) {
          c.close();
        }
        return;
      }
      std::array<int, senders> last{};
      for (const int value : c) {
        EXPECT_LE(std::exchange(last[static_cast<std::size_t>(value % senders)], value), value);
        ++arrivals[static_cast<std::size_t>(value)];
      }
    });
    EXPECT_EQ(std::ranges::count(arrivals, 1), senders * each) << "capacity " << capacity;
  }
}

TEST(Chan, ASendThatRacesACloseArrivesOrPanics) {
  for (int round = 0; round < test::scaled(200); ++round) {
    const chan<int> c(round % 3);
    std::atomic<int> balance = 0;
    test::in_parallel(4, [&](int who) {
      if (who < 3) {
        recover([&] {
          for (;; ++balance) {
            c.send(1);
          }
        });
        return;
      }
      for (int i = 0; i < round % 20; ++i) {
        balance -= c.recv().value();
      }
      c.close();
      for (const int value : c) {
        balance -= value;
      }
    });
    ASSERT_EQ(balance, 0);
  }
}

TEST_ANYWHERE(Chan, TheReceiverMayDestroyItAtOnce) {
  for (int round = 0; round < test::scaled(3000); ++round) {
    const bool closes = round % 3 == 0;
    auto c = std::make_unique<chan<int>>(round % 2);
    go([borrowed = c.get(), closes] { closes ? borrowed->close() : borrowed->send(1); });
    ASSERT_EQ(c->recv().has_value(), !closes);
  }
}

static_assert(std::ranges::input_range<chan<std::string>> && std::ranges::input_range<receiver<std::unique_ptr<int>>>);
static_assert(!std::ranges::sized_range<chan<int>> && !std::ranges::sized_range<const receiver<std::string>>);
static_assert(!std::formattable<chan<int>, char> && !std::formattable<sender<int>, char>);

TEST(ChanRange, AdaptorsSeeEveryValueIntact) {
  constexpr std::size_t value_count = 20;
  const std::string text(40, 'x');
  const chan<std::string> values(4);
  const test::actor producer([&] {
    for (std::size_t index = 0; index < value_count; ++index) {
      values.send(text);
    }
    values.close();
  });
  EXPECT_EQ(values | std::views::take(3) | std::ranges::to<std::vector>(), std::vector(3, text));
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the copy is what is tested.
  const auto is_filled = [](std::string copy) { return !copy.empty(); };
  EXPECT_EQ(values | std::views::filter(is_filled) | std::ranges::to<std::vector>(),
            std::vector(value_count - 3, text));
}

TEST(ChanRange, ALoopMovesTheValue) {
  const chan<std::shared_ptr<int>> values(1);
  values.send(std::make_shared<int>(1));
  values.close();
  long use_count = 0;
  for (std::shared_ptr<int> value : values) {  // NOLINT(performance-for-range-copy): it is moved.
    use_count = value.use_count();
  }
  EXPECT_EQ(use_count, 1);
}

}  // namespace
}  // namespace weft
