#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "async/helpers.hpp"
#include "support/wait_until.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(AsyncWaits, ChannelsHoldNoStack) {
  const chan<int> values;
  expect_stackless_wait([&] { return async::recv(values); }, [&] { values.send(1); });
  expect_stackless_wait([&] { return async::send(values, 2); }, [&] { EXPECT_EQ(values.recv(), 2); });
  expect_stackless_wait([&] { return async::select(on_recv(values, [] {}), on_timeout(1h, [] {})); },
                        [&] { values.close(); });
}

TEST(AsyncWaits, LocksHoldNoStack) {
  mutex plain;
  plain.lock();
  expect_stackless_wait([&] { return async::unique_lock(plain); }, [&] { plain.unlock(); });
  fair_mutex fair;
  fair.lock();
  expect_stackless_wait([&] { return async::lock(fair); }, [&] { fair.unlock(); });
  EXPECT_TRUE(plain.try_lock());
  EXPECT_FALSE(fair.try_lock());

  shared_mutex shared;
  shared.lock();
  expect_stackless_wait([&] { return async::unique_lock(shared); }, [&] { shared.unlock(); });
  shared.lock();
  expect_stackless_wait([&] { return async::lock_shared(shared); }, [&] { shared.unlock(); });
  expect_stackless_wait([&] { return async::unique_lock(shared); }, [&] { shared.unlock_shared(); });

  semaphore room(1);
  expect_stackless_wait([&] { return async::acquire(room, 3); }, [&] { room.release(2); });
  EXPECT_FALSE(room.try_acquire());
}

TEST(AsyncWaits, GroupsAndSleepsHoldNoStack) {
  wait_group counter;
  counter.add();
  expect_stackless_wait([&] { return async::wait(counter); }, [&] { counter.done(); });
  const chan<void> gate;
  task_group group;
  group.go([&] { gate.recv(); });
  expect_stackless_wait([&] { return async::wait(group); }, [&] { gate.close(); });
  const cancel_context ctx = context::background().with_cancel();
  expect_stackless_wait([&] { return async::sleep(ctx, 1h); }, [&] { ctx.cancel(); });
}

TEST(AsyncChannels, CarryMoveOnlyValuesInOrderAmongTasksGoroutinesAndThreads) {
  constexpr int count = tsan ? 300 : scaled(20'000);
  for (const int capacity : {0, 3}) {
    using box = std::unique_ptr<int>;
    const chan<box> first(capacity);
    const chan<box> second(capacity);
    const chan<box> third(capacity);
    const auto forward = [](receiver<box> from, sender<box> to) -> task<> {
      while (auto value = co_await async::recv(from)) {
        co_await async::send(to, std::move(*value));
      }
      to.close();
    };
    go(forward(first, second));
    go(forward(second, third));
    const std::jthread source([&] {
      for (int i = 0; i < count; ++i) {
        first.send(std::make_unique<int>(i));
      }
      first.close();
    });
    const int in_order = run([&] {
      int next = 0;
      for (const box& value : third) {
        next += *value == next ? 1 : 0;
      }
      return next;
    });
    EXPECT_EQ(in_order, count);
  }
}

TEST(AsyncChannels, ConvertCopyAndSignal) {
  run_task([]() -> task<> {
    const chan<std::string> texts(2);
    const std::string kept = "kept";
    co_await async::send(texts, kept);
    co_await async::send(texts, "converted");
    EXPECT_EQ(texts.recv(), kept);
    EXPECT_EQ(texts.recv(), "converted");

    const chan<void> signals(1);
    co_await async::send(signals);
    signals.close();
    const bool signalled = co_await async::recv(signals);
    const bool again = co_await async::recv(signals);
    EXPECT_TRUE(signalled);
    EXPECT_FALSE(again);

    const auto tick = co_await async::recv(after(50us));
    EXPECT_LE(tick.value(), now());
  });
}

TEST(AsyncChannels, ASendPanicsWhenTheChannelIsClosedOrGetsClosed) {
  const chan<int> values;
  task_probe probe;
  task_group group;
  group.go([&]() -> task<> {
    probe.attach();
    co_await async::send(values, 1);
  });
  EXPECT_TRUE(probe.parks_with_no_stack());
  values.close();
  EXPECT_THROW(group.wait(), panic_error);
  EXPECT_THROW(run_task([&]() -> task<> { co_await async::send(values, 1); }), panic_error);
}

TEST(AsyncSelect, TakesEveryKindOfCase) {
  run_task([]() -> task<> {
    const chan<int> nil = nullptr;
    const chan<std::string> texts(1);
    const int idle = co_await async::select(on_recv(texts, [] { return 0; }), otherwise([] { return 1; }));
    const int sent = co_await async::select(on_send(texts, std::string(40, 'x'), [] { return 2; }));
    const auto measure = [](std::optional<std::string> text) { return text.value().size(); };
    const std::size_t length = co_await async::select(on_recv(texts, measure));
    const time_point start = now();
    const int late = co_await async::select(on_recv(nil, [] { return 0; }), on_timeout(1ms, [] { return 3; }));
    EXPECT_GE(now() - start, 1ms);
    EXPECT_EQ((std::vector{idle, sent, late}), (std::vector{1, 2, 3}));
    EXPECT_EQ(length, 40U);
  });
}

TEST(AsyncSelect, AWakeThatRacesTheTimeoutLosesNoValue) {
  constexpr int count = tsan ? 200 : scaled(3000);
  const chan<int> values;
  const std::jthread source([&] {
    for (int i = 0; i < count; ++i) {
      for (const time_point until = now() + duration(i % 40 * 1000); now() < until;) {
      }
      values.send(i);
    }
  });
  run_task([&]() -> task<> {
    for (int next = 0; next < count;) {
      co_await async::select(on_recv(values, [&](std::optional<int> value) { EXPECT_EQ(value, next++); }),
                             on_timeout(10us, [] {}));
    }
  });
}

template <class Lock>
void expect_exclusion() {
  constexpr int workers = 4;
  constexpr int rounds = tsan ? 20 : scaled(500);
  Lock lock = [] {
    if constexpr (std::is_same_v<Lock, semaphore>) {
      return semaphore(1);
    } else {
      return Lock();
    }
  }();
  int total = 0;
  wait_group group;
  for (int i = 0; i < workers; ++i) {
    group.go([&]() -> task<> {
      for (int round = 0; round < rounds; ++round) {
        co_await async::lock(lock);
        const int before = total;
        co_await async::yield();
        total = before + 1;
        lock.unlock();
      }
    });
    group.go([&] {
      for (int round = 0; round < rounds; ++round) {
        const std::scoped_lock hold(lock);
        ++total;
      }
    });
  }
  group.wait();
  EXPECT_EQ(total, 2 * workers * rounds);
}

TEST(AsyncLocks, ExcludeTasksAndGoroutinesAlike) {
  expect_exclusion<mutex>();
  expect_exclusion<fair_mutex>();
  expect_exclusion<shared_mutex>();
  expect_exclusion<semaphore>();
}

TEST(AsyncLocks, ReadersNeverSeeHalfAWrite) {
  constexpr int rounds = tsan ? 20 : scaled(300);
  shared_mutex lock;
  int halves = 0;
  wait_group group;
  for (int i = 0; i < 6; ++i) {
    group.go([&, writes = i < 2]() -> task<> {
      for (int round = 0; round < rounds; ++round) {
        if (writes) {
          const auto hold = co_await async::unique_lock(lock);
          ++halves;
          co_await async::yield();
          ++halves;
        } else {
          const auto hold = co_await async::shared_lock(lock);
          co_await async::yield();
          EXPECT_EQ(halves % 2, 0);
        }
      }
    });
  }
  group.wait();
  EXPECT_EQ(halves, 4 * rounds);
}

TEST(AsyncGroups, AFailedResultCancelsTheRestAndIsThrown) {
  error slept;
  const auto body = [&]() -> task<> {
    task_group group;
    group.go([&](const context& ctx) -> task<> { slept = (co_await async::sleep(ctx, 1h)).error(); });
    group.go([]() -> task<result<void>> {
      co_await async::yield();
      co_return errc::too_long;
    });
    co_await async::wait(group);
    ADD_FAILURE() << "the wait did not throw";
  };
  EXPECT_THROW(run_task(body), failure);
  EXPECT_EQ(slept, errc::canceled);
}

TEST(AsyncGroups, ATaskThatParksTakesNoEarlierEndWithIt) {
  std::atomic<int> ended = 0;
  run([&] {
    const chan<void> gate;
    wait_group group;
    for (int i = 0; i < 100; ++i) {
      group.go([&, i]() -> task<> {
        if (i % 3 == 2) co_await async::recv(gate);
        ++ended;
      });
    }
    EXPECT_TRUE(test::wait_until([&] { return ended == 67; }));
    gate.close();
    group.wait();
    EXPECT_EQ(ended, 100);
  });
}

TEST(AsyncGroups, ALimitCountsAParkedTask) {
  const chan<void> gate;
  task_group group;
  group.set_limit(1);
  group.go([&]() -> task<> { co_await async::recv(gate); });
  EXPECT_FALSE(group.try_go([]() -> task<> { co_return; }));
  gate.close();
  group.wait();
}

TEST(AsyncSleep, NeverEndsEarly) {
  run_task([]() -> task<> {
    const time_point start = now();
    co_await async::sleep(-1h);
    co_await async::sleep_until(start - 1h);
    co_await async::sleep(1ms);
    EXPECT_GE(now(), start + 1ms);
    co_await async::sleep_until(start + 3ms);
    EXPECT_GE(now(), start + 3ms);
    const result<void> slept = co_await async::sleep_until(context::background(), start + 5ms);
    EXPECT_TRUE(slept);
    EXPECT_GE(now(), start + 5ms);
  });
}

}  // namespace
}  // namespace weft::test
