#include "support/actor.hpp"
#include "weft/sched.hpp"
#include "weft/time.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST_ANYWHERE(Sleep, NeverEndsEarly) {
  for (const duration length : {duration(1), duration(3us), duration(200us), duration(25ms)}) {
    const time_point start = now();
    sleep(length);
    EXPECT_GE(now() - start, length);
  }
  const time_point deadline = now() + 1ms;
  sleep_until(deadline);
  EXPECT_GE(now(), deadline);
}

TEST_IN_BUBBLE(Sleep, LastsExactlyAsLongAsAsked) {
  wait_group group;
  for (duration length = 1ns; length < 10'000h; length *= 37) {
    group.go([length, start = now()] {
      sleep(length);
      EXPECT_EQ(now() - start, length);
      sleep_until(start + 2 * length);
      EXPECT_EQ(now() - start, 2 * length);
    });
  }
}

TEST_ANYWHERE(Sleep, ForNoTimeDoesNotYield) {
  // A yield would let the new goroutine run every time. Another P or a preemption does so only now and then.
  EXPECT_TRUE(test::wait_until([] {
    const test::actor other([] {});
    sleep(0s);
    sleep(std::chrono::hours::min());
    sleep_until(time_point::min());
    return !other.finished();
  }));
}

TEST(Sleep, AnOverflowingDeadlineSaturates) {
  EXPECT_TRUE(test::blocks_for_ever([] { sleep(std::chrono::hours::max()); }));
  EXPECT_TRUE(test::blocks_for_ever([] { sleep(duration::max()); }));
  EXPECT_TRUE(test::blocks_for_ever([] { sleep_until(time_point::max()); }));
}

TEST_ANYWHERE(Sleep, ManySleepersAllWakeOnTime) {
  constexpr int sleepers = test::scaled(2000);
  std::atomic<int> punctual = 0;
  wait_group group;
  for (int i = 0; i < sleepers; ++i) {
    group.go([&, deadline = now() + i * 7919 % 5000 * 1us] {
      sleep_until(deadline);
      punctual += now() >= deadline ? 1 : 0;
    });
  }
  group.wait();
  EXPECT_EQ(punctual, sleepers);
}

}  // namespace
}  // namespace weft
