#include <memory>
#include <unordered_set>

#include "support/actor.hpp"
#include "weft/sched.hpp"
#include "weft/synctest/bubble.hpp"
#include "weft/time.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using synctest::epoch;
using test::panic_of;
using test::parked;

static_assert(std::regular<timer> && std::regular<ticker>);
static_assert(std::same_as<decltype(timer().channel()), receiver<time_point>>, "a reference would dangle");

bool stays_silent(const receiver<time_point>& c) {
  return select(on_recv(c, [] { return false; }), on_timeout(30min, [] { return true; }));
}

TEST_ANYWHERE(Timer, IsNeverEarlyOnTheRealClock) {
  const time_point before = now();
  const timer t(1ms);
  const time_point due = t.channel().recv().value();
  EXPECT_GE(now(), due);
  EXPECT_GE(due, before + 1ms);
}

TEST_IN_BUBBLE(Timer, GivesItsDueTimeOnce) {
  const timer t(1min);
  sleep(1min - 1ns);
  EXPECT_TRUE(t.channel().try_recv().empty());
  EXPECT_EQ(t.channel().recv(), epoch + 1min);
  EXPECT_EQ(now(), epoch + 1min);
  EXPECT_TRUE(stays_silent(t.channel()));
  EXPECT_FALSE(t.stop());
  EXPECT_FALSE(t.reset(0s));
  EXPECT_EQ(t.channel().try_recv().value(), now());
}

TEST_IN_BUBBLE(Timer, IsDueAtOnceForNoTimeAndNeverForTooMuch) {
  EXPECT_TRUE(after(0s).try_recv());
  EXPECT_TRUE(after(std::chrono::hours::min()).try_recv());
  EXPECT_TRUE(select(on_recv(after(-1s), [] { return true; }), otherwise([] { return false; })));
  const timer far(std::chrono::hours::max());
  EXPECT_TRUE(stays_silent(far.channel()));
  EXPECT_TRUE(far.stop());
}

TEST_IN_BUBBLE(Timer, ReportsNoLengthAndNoCapacity) {
  const timer t(0s);
  sleep(100us);
  EXPECT_EQ(t.channel().size(), 0U);
  EXPECT_EQ(t.channel().capacity(), 0U);
}

TEST_IN_BUBBLE(Timer, StopAndResetTakeBackAValueThatWasNotReceived) {
  const timer t(1us);
  sleep(200us);
  EXPECT_TRUE(t.stop());
  EXPECT_FALSE(t.stop());
  EXPECT_TRUE(t.channel().try_recv().empty());
  EXPECT_FALSE(t.reset(1us));
  sleep(200us);
  EXPECT_TRUE(t.reset(1h));
  EXPECT_TRUE(stays_silent(t.channel()));
}

TEST_IN_BUBBLE(Timer, AWaitingReceiverFollowsEachChange) {
  const timer t(1h);
  const test::actor waiting([&] { EXPECT_EQ(t.channel().recv(), epoch + 91min); });
  synctest::wait();
  EXPECT_TRUE(t.stop());
  EXPECT_FALSE(t.reset(2h));
  sleep(90min);
  EXPECT_FALSE(waiting.finished());
  EXPECT_TRUE(t.reset(1min));
}

TEST_ANYWHERE(Timer, OneFiringServesOneOfSeveralReceivers) {
  const timer t(1h);
  parked first([&] { t.channel().recv(); });
  const parked second([&] { t.channel().recv(); });
  t.reset(0s);
  first.join();
  sleep(500us);
  EXPECT_FALSE(second.finished());
  EXPECT_FALSE(t.reset(0s));
}

TEST_ANYWHERE(Timer, KeepsItsValueWhenASelectLeavesByAnotherCase) {
  for (int i = 0; i < test::scaled(300); ++i) {
    const receiver<time_point> c = after(50us);
    if (!select(on_recv(c, [] { return true; }), on_timeout(i % 50 * 2us, [] { return false; }))) {
      ASSERT_TRUE(c.recv());
    }
    ASSERT_TRUE(c.try_recv().empty());
  }
}

TEST(Timer, DroppingTheLastHandleStopsIt) {
  timer t(0s);
  timer copy = t;
  const receiver<time_point> c = t.channel();
  EXPECT_EQ((std::unordered_set<timer>{t, copy, timer(1h)}).size(), 2U);
  t = {};
  EXPECT_TRUE(copy.reset(0s));
  copy = {};
  EXPECT_TRUE(c.try_recv().empty());
}

TEST(Timer, AnEmptyHandlePanics) {
  EXPECT_EQ(panic_of([] { return timer().stop(); }), "time: Stop called on uninitialized Timer");
  EXPECT_EQ(panic_of([] { return timer().reset(1s); }), "time: Reset called on uninitialized Timer");
  EXPECT_TRUE(timer().channel() == nullptr);
}

TEST(Timer, EachSettingIsReceivedOrTakenBackButNotBoth) {
  constexpr int settings = test::scaled(3000);
  const timer t(1h);
  t.stop();
  const chan<void> quit;
  std::atomic<int> outcomes = 0;
  test::in_parallel(4, [&](int who) {
    if (who != 0) {
      while (select(on_recv(t.channel(), [&] { return ++outcomes != 0; }), on_recv(quit, [] { return false; }))) {
      }
      return;
    }
    for (int i = 0; i < settings; ++i) {
      outcomes += t.reset(i % 16 * 1us) ? 1 : 0;
      if (i % 4 == 0) {
        sleep(i % 7 * 2us);
      }
    }
    outcomes += t.stop() ? 1 : 0;
    quit.close();
  });
  EXPECT_EQ(outcomes, settings);
}

TEST_ANYWHERE(AfterFunc, RunsInAGoroutineOfItsOwnEvenIfDiscarded) {
  const chan<std::uint64_t> ran;
  const time_point start = now();
  after_func(1ms, [ran, only = std::unique_ptr<int>()] { ran.send(goroutine_id()); });
  const std::uint64_t id = ran.recv().value();
  EXPECT_GE(now() - start, 1ms);
  EXPECT_TRUE(id != 0 && id != goroutine_id());
}

TEST_ANYWHERE(AfterFunc, AlignsItsFunctionAndSurvivesOneThatCannotBeCopied) {
  struct alignas(256) wide {
    explicit wide(chan<std::uintptr_t> given) : place(std::move(given)) {}
    wide(wide&&) = default;
    wide(const wide& /*other*/) { panic("no copy"); }
    void operator()() const { place.send(reinterpret_cast<std::uintptr_t>(this)); }
    chan<std::uintptr_t> place;
  };
  const chan<std::uintptr_t> place;
  wide function(place);
  EXPECT_EQ(panic_of([&] { after_func(0s, function); }), "no copy");
  after_func(0s, std::move(function));
  EXPECT_EQ(place.recv().value() % 256, 0U);
}

TEST_IN_BUBBLE(AfterFunc, StopDoesNotWaitForAFunctionThatHasStarted) {
  const chan<void> step;
  const timer t = after_func(1h, [step] {
    step.send();
    step.send();
  });
  EXPECT_TRUE(t.channel() == nullptr);
  EXPECT_TRUE(t.stop());
  EXPECT_FALSE(t.stop());
  for (int use = 0; use < 2; ++use) {
    EXPECT_FALSE(t.reset(1h));
    EXPECT_TRUE(t.reset(0s));
    step.recv();
    EXPECT_FALSE(t.stop());
    step.recv();
  }
}

TEST_IN_BUBBLE(AfterFunc, RunsOnTimeAndReleasesItsFunction) {
  const auto ran_at = std::make_shared<time_point>();
  after_func(1h, [ran_at] {}).stop();
  EXPECT_EQ(ran_at.use_count(), 1);
  after_func(1h, [ran_at] { *ran_at = now(); });
  sleep(1h);
  synctest::wait();
  EXPECT_EQ(*ran_at, epoch + 1h);
  EXPECT_EQ(ran_at.use_count(), 1);
}

TEST(AfterFunc, EachSettingRunsOrIsTakenBackButNotBoth) {
  constexpr int settings = test::scaled(2000);
  const auto outcomes = std::make_shared<std::atomic<int>>(0);
  timer t = after_func(0s, [outcomes] { ++*outcomes; });
  test::in_parallel(4, [&](int who) {
    for (int i = 0; i < settings; ++i) {
      *outcomes += t.reset(i % 8 * 1us) ? 1 : 0;
      if (i % 16 == who) {
        sleep(1us);
      } else if (i % 3 == 0 && t.stop()) {
        ++*outcomes;
      }
    }
  });
  t = {};
  EXPECT_TRUE(test::wait_until([&] { return outcomes.use_count() == 1; }));
  EXPECT_EQ(*outcomes, 1 + 4 * settings);
}

TEST(AfterFunc, ANilFunctionIsFatal) {
  test::expect_death([] { after_func(1h, std::function<void()>()); }, "^fatal error: go of nil func value\n");
}

}  // namespace
}  // namespace weft
