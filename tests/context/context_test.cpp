#include "weft/context.hpp"

#include <memory>
#include <unordered_set>

#include "support/actor.hpp"
#include "weft/synctest/bubble.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using synctest::epoch;
using test::parked;

static_assert(std::regular<context> && std::totally_ordered<context> && std::convertible_to<cancel_context, context>);

const context root = context::background();
constinit const context_key<int> number_key;
constinit const context_key<int> other_key;
constinit const context_key<std::unique_ptr<int>> owner_key;

TEST(Context, BackgroundIsEmpty) {
  EXPECT_TRUE(root.done() == nullptr);
  EXPECT_FALSE(root.error() || root.cause() || root.deadline());
  EXPECT_EQ(root.value(number_key), nullptr);
  EXPECT_FALSE(root.stop_token().stop_possible());
}

TEST(Context, HandlesCompareAndHash) {
  const cancel_context a = root.with_cancel();
  const context copy = a;
  EXPECT_TRUE(copy == a && copy.done() == a.done());
  EXPECT_EQ((std::unordered_set<context>{root, a, copy, a.with_cancel(), a.with_value(number_key, 1)}).size(), 4U);
}

TEST_ANYWHERE(Context, CancelClosesDoneAndFixesTheError) {
  const cancel_context ctx = root.with_cancel();
  EXPECT_FALSE(ctx.error() || ctx.cause());
  EXPECT_TRUE(ctx.done().try_recv().empty());
  const parked waiting([&] {
    EXPECT_FALSE(ctx.done().recv());
    EXPECT_EQ(ctx.error(), errc::canceled);
  });
  ctx.cancel();
  ctx.cancel("too late");
  EXPECT_EQ(ctx.error().message(), "context canceled");
  EXPECT_EQ(ctx.cause(), ctx.error());
}

TEST_ANYWHERE(Context, CancellationSpreadsToDescendantsOnly) {
  const cancel_context top = root.with_cancel();
  const cancel_context middle = top.with_cancel();
  const cancel_context sibling = top.with_cancel();
  const context leaf = middle.with_value(number_key, 1).with_timeout(1h).with_cancel();
  const cancel_context earlier = middle.with_cancel();
  earlier.cancel("its own");
  middle.cancel("from above");
  EXPECT_EQ(leaf.error(), errc::canceled);
  EXPECT_EQ(leaf.cause().message(), "from above");
  EXPECT_EQ(earlier.cause().message(), "its own");
  EXPECT_FALSE(top.error() || sibling.error());
}

TEST_ANYWHERE(Context, MayBeBornCancelled) {
  const cancel_context parent = root.with_cancel();
  parent.cancel(std::make_exception_ptr(std::runtime_error("thrown")));
  const context child = parent.with_timeout(-1s, error("late"));
  EXPECT_EQ(child.error(), errc::canceled);
  EXPECT_EQ(child.cause().message(), "thrown");
  EXPECT_TRUE(child.done().try_recv().closed());

  EXPECT_EQ(root.with_timeout(0s).error(), errc::deadline_exceeded);
  EXPECT_EQ(root.with_timeout(std::chrono::hours::min()).error(), errc::deadline_exceeded);
  EXPECT_EQ(root.with_deadline(time_point::min(), error("late")).cause().message(), "late");
}

TEST_ANYWHERE(Context, ADeadlineCancels) {
  const time_point deadline = now() + 1ms;
  const cancel_context ctx = root.with_deadline(deadline);
  EXPECT_EQ(ctx.deadline(), deadline);
  ctx.done().recv();
  EXPECT_GE(now(), deadline);
  ctx.cancel();
  EXPECT_EQ(ctx.error().message(), "context deadline exceeded");
  EXPECT_EQ(ctx.cause(), errc::deadline_exceeded);
}

TEST_IN_BUBBLE(Context, TheEarlierDeadlineWinsWithItsCause) {
  const context parent = root.with_timeout(1min, error("parent"));
  const context child = parent.with_timeout(1h, error("child"));
  EXPECT_EQ(child.deadline(), epoch + 1min);
  EXPECT_EQ(parent.with_cancel().deadline(), epoch + 1min);
  sleep(1min - 1ns);
  synctest::wait();
  EXPECT_FALSE(child.error());
  child.done().recv();
  EXPECT_EQ(now(), epoch + 1min);
  EXPECT_EQ(child.error(), errc::deadline_exceeded);
  EXPECT_EQ(child.cause().message(), "parent");

  const cancel_context patient = root.with_timeout(std::chrono::hours::max(), error("unused"));
  const context hasty = patient.with_timeout(1min, error("hasty"));
  hasty.done().recv();
  EXPECT_EQ(now(), epoch + 2min);
  EXPECT_EQ(hasty.cause().message(), "hasty");
  EXPECT_FALSE(patient.error());
  patient.cancel();
  EXPECT_EQ(patient.cause(), errc::canceled);
}

TEST(Context, TheNearestValueWins) {
  const context outer = root.with_value(number_key, 1).with_value(owner_key, std::make_unique<int>(5));
  const context inner = outer.with_cancel().with_value(number_key, 2);
  EXPECT_EQ(*outer.value(number_key), 1);
  EXPECT_EQ(*inner.value(number_key), 2);
  EXPECT_EQ(**inner.value(owner_key), 5);
  EXPECT_EQ(inner.value(other_key), nullptr);
}

TEST(Context, WithoutCancelKeepsOnlyTheValues) {
  const cancel_context parent = root.with_value(number_key, 1).with_timeout(1h);
  const context detached = parent.without_cancel();
  const context child = detached.with_cancel();
  parent.cancel();
  EXPECT_TRUE(detached.done() == nullptr);
  EXPECT_FALSE(detached.error() || detached.cause() || detached.deadline() || child.error());
  EXPECT_EQ(*child.value(number_key), 1);
}

TEST_ANYWHERE(Context, StopTokensFollowIt) {
  const cancel_context parent = root.with_cancel();
  const context child = parent.with_cancel();
  const std::stop_token token = child.stop_token();
  int calls = 0;
  const std::stop_callback callback(token, [&] {
    parent.cancel();  // Must not wait for the call that it is inside.
    ++calls;
  });
  EXPECT_FALSE(token.stop_requested());
  parent.cancel();
  EXPECT_TRUE(token.stop_requested());
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(parent.stop_token().stop_requested());
}

TEST(Context, DestroyingAStopCallbackWaitsForACallThatIsParked) {
  run([] {
    const cancel_context ctx = root.with_cancel();
    const chan<void> started;
    std::atomic<bool> has_returned{false};
    wait_group canceller;
    {
      const std::stop_callback callback(ctx.stop_token(), [&] {
        started.close();
        sleep(5ms);
        has_returned = true;
      });
      canceller.go([&] { ctx.cancel(); });
      started.recv();
    }
    EXPECT_TRUE(has_returned);
  });
}

TEST(Context, ATokenOfACancelledOneIsStoppedWhileTheCancellerIsStillAtWork) {
  const cancel_context parent = root.with_cancel();
  const context child = parent.with_cancel();
  const std::stop_token early = child.stop_token();
  bool was_stopped = false;
  const std::stop_callback callback(parent.stop_token(), [&] { was_stopped = child.stop_token().stop_requested(); });
  parent.cancel();
  EXPECT_TRUE(was_stopped);
}

TEST_IN_BUBBLE(Context, EndsASleep) {
  const cancel_context ctx = root.with_cancel();
  EXPECT_TRUE(sleep(root, 1s));
  EXPECT_TRUE(sleep(ctx, 1s));
  EXPECT_TRUE(sleep_until(ctx, epoch));
  EXPECT_EQ(now(), epoch + 2s);
  after_func(1s, [ctx] { ctx.cancel(); });
  EXPECT_EQ(sleep(ctx, 1h).error(), errc::canceled);
  EXPECT_EQ(sleep(ctx, 0s).error(), errc::canceled);
  EXPECT_EQ(sleep_until(root.with_timeout(1s), time_point::max()).error(), errc::deadline_exceeded);
  EXPECT_EQ(now(), epoch + 4s);
}

TEST_IN_BUBBLE(Context, ACancelAtTheDeadlineGivesTheWholeTreeOneError) {
  const cancel_context parent = root.with_timeout(1s);
  const context child = parent.with_cancel();
  sleep(1s);
  parent.cancel();
  EXPECT_TRUE(parent.error());
  EXPECT_EQ(child.error(), parent.error());
}

TEST_IN_BUBBLE(ContextAfterFunc, RunsOnceInAGoroutineOfItsOwn) {
  const cancel_context ctx = root.with_cancel();
  const chan<std::uint64_t> ran;
  const auto report = [ran] { ran.send(goroutine_id()); };
  const context_callback early = ctx.after_func(report);
  ctx.cancel();
  ctx.cancel();
  ctx.after_func(report);
  for (int i = 0; i < 2; ++i) {
    const std::uint64_t id = ran.recv().value();
    EXPECT_TRUE(id != 0 && id != goroutine_id());
  }
  EXPECT_FALSE(early.stop());
  EXPECT_TRUE(ran.try_recv().empty());
}

TEST_ANYWHERE(ContextAfterFunc, StopIsTrueOnlyIfItPreventedTheRun) {
  const cancel_context ctx = root.with_cancel();
  const auto runs = std::make_shared<std::atomic<int>>(0);
  for (const context& on : {root, context(ctx)}) {
    const context_callback stop = on.after_func([runs] { ++*runs; });
    EXPECT_TRUE(stop());
    EXPECT_FALSE(stop());
    EXPECT_EQ(runs.use_count(), 1);
  }
  ctx.cancel();
  EXPECT_EQ(*runs, 0);
}

TEST_ANYWHERE(ContextAfterFunc, AStopThatRacesTheCancelDecidesOnce) {
  constexpr int rounds = test::scaled(2000);
  const auto outcomes = std::make_shared<std::atomic<int>>(0);
  for (int round = 0; round < rounds; ++round) {
    const cancel_context ctx = root.with_cancel();
    const context_callback callback = ctx.after_func([outcomes] { ++*outcomes; });
    go([ctx] { ctx.cancel(); });
    if (round % 2 == 0) {
      yield();
    }
    *outcomes += callback.stop() ? 1 : 0;
  }
  EXPECT_TRUE(test::wait_until([&] { return outcomes.use_count() == 1; }));
  EXPECT_EQ(*outcomes, rounds);
}

TEST_ANYWHERE(Context, CancelsAReceiveAndASendWithoutLosingAValue) {
  const chan<std::unique_ptr<int>> values;
  const chan<void> signals;
  const cancel_context ctx = root.with_cancel();
  auto unsent = std::make_unique<int>(1);
  {
    const parked receiver([&] { EXPECT_EQ(signals.recv(ctx).error(), errc::canceled); });
    const parked sender([&] { EXPECT_EQ(values.send(ctx, std::move(unsent)).error(), errc::canceled); });
    ctx.cancel();
  }
  ASSERT_NE(unsent, nullptr);
  const parked sender([&] { EXPECT_TRUE(values.send(root, std::move(unsent))); });
  EXPECT_EQ(values.recv(ctx).error(), errc::canceled);
  EXPECT_EQ(**values.recv(root), 1);
  EXPECT_EQ(signals.send(root.with_timeout(1ms)).error(), errc::deadline_exceeded);
}

TEST(Context, AReceiveFromAClosedChannelDrainsItAndThenGivesEof) {
  const chan<error> values(1);
  EXPECT_TRUE(values.send(root, errc::too_long));
  values.close();
  EXPECT_EQ(*values.recv(root), errc::too_long);
  EXPECT_EQ(values.recv(root).error(), errc::eof);
}

TEST_ANYWHERE(Context, AStopTokenCancelsAChild) {
  std::stop_source source;
  const cancel_context parent = root.with_cancel();
  const context child = parent.with_stop_token(source.get_token());
  const chan<void> callback_ran;
  static_cast<void>(root.with_stop_token(source.get_token()).after_func([&] { callback_ran.close(); }));
  static_cast<void>(root.with_stop_token(source.get_token()));
  EXPECT_FALSE(child.error());
  source.request_stop();
  EXPECT_EQ(child.error(), errc::canceled);
  EXPECT_FALSE(parent.error());
  callback_ran.recv();
  EXPECT_EQ(root.with_stop_token(source.get_token()).error(), errc::canceled);
  EXPECT_FALSE(root.with_stop_token({}).error());
}

}  // namespace
}  // namespace weft
