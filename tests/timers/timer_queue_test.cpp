#include "timers/timer_queue.hpp"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "support/build.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

/// The counts are plain, since the queue's lock is all that should be needed.
struct counting_alarm final : timer_entry {
  time_point fire(time_point time) noexcept override {
    ++fired;
    return period == duration::max() ? never : time + period;
  }
  void became_pending() noexcept override { ++armed; }

  duration period = duration::max();
  int fired = 0;
  int armed = 0;
};

TEST(TimerQueue, FiresOnceAtTheLastTimeSet) {
  timer_queue queue;
  counting_alarm alarm;
  EXPECT_FALSE(alarm.disarm());
  EXPECT_FALSE(alarm.arm(queue, time_point(1s)).was_pending);
  EXPECT_TRUE(alarm.arm(queue, time_point(3s)).was_pending);
  queue.run(time_point(2s));
  EXPECT_EQ(alarm.fired, 0);
  queue.run(time_point(3s));
  queue.run(time_point(4s));
  EXPECT_EQ(alarm.fired, 1);
  EXPECT_EQ(alarm.armed, 1);
  EXPECT_FALSE(alarm.disarm());
}

TEST(TimerQueue, ADisarmedAlarmLeavesNoTrace) {
  timer_queue queue;
  counting_alarm alarm;
  alarm.arm(queue, never);
  EXPECT_NE(queue.earliest(), never);
  EXPECT_TRUE(alarm.disarm());
  EXPECT_EQ(queue.earliest(), never);
  queue.run(latest);
  EXPECT_EQ(alarm.fired, 0);
}

TEST(TimerQueue, SaysWhenItsEarliestTimeAdvances) {
  timer_queue queue;
  std::array<counting_alarm, 3> alarms;
  EXPECT_EQ(alarms[0].arm(queue, time_point(2s)).advanced, &queue);
  EXPECT_EQ(alarms[1].arm(queue, time_point(3s)).advanced, nullptr);
  EXPECT_EQ(alarms[2].arm(queue, time_point(1s)).advanced, &queue);
  queue.run(latest);
}

TEST(TimerQueue, AnAlarmChangesQueueOnlyWhileIdle) {
  timer_queue first;
  timer_queue second;
  counting_alarm alarm;
  alarm.arm(first, time_point(2s));
  EXPECT_EQ(alarm.arm(second, time_point(1s)).advanced, &first);
  first.run(time_point(1s));
  EXPECT_EQ(alarm.arm(second, time_point(3s)).advanced, &second);
  EXPECT_EQ(first.earliest(), never);
  EXPECT_TRUE(alarm.disarm());
}

TEST(TimerQueue, AnAlarmMayAskToFireAgain) {
  timer_queue queue;
  counting_alarm alarm;
  alarm.period = 1s;
  alarm.arm(queue, time_point(1s));
  queue.run(time_point(1s));
  EXPECT_EQ(queue.earliest(), time_point(2s));
  alarm.period = 0s;  // A retry ends the run, so that whoever is in its way can go on.
  queue.run(time_point(2s));
  EXPECT_EQ(alarm.fired, 2);
  EXPECT_TRUE(alarm.disarm());
}

TEST(TimerQueue, RunsABurstInBatches) {
  timer_queue queue;
  std::vector<counting_alarm> alarms(1000);
  for (counting_alarm& alarm : alarms) {
    alarm.arm(queue, time_point(1s));
  }
  queue.run(time_point(1s));
  EXPECT_EQ(alarms.front().fired, 1);
  EXPECT_EQ(alarms.back().fired, 0);
  while (queue.earliest() != never) {
    queue.run(time_point(1s));
  }
  EXPECT_EQ(alarms.back().fired, 1);
}

TEST(TimerQueue, EachArmingEndsInOneFiringOrOneDisarming) {
  std::array<timer_queue, 3> queues;
  counting_alarm alarm;
  alarm.arm(queues[0], time_point(1s));
  std::atomic<int> disarmed = 0;
  std::vector<std::thread> threads;
  for (timer_queue& own : queues) {
    threads.emplace_back([&] {
      for (int i = 0; i < test::scaled(100'000); ++i) {
        alarm.arm(own, time_point(1s));
        if (i % 2 == 0) {
          own.run(time_point(1s));
        } else if (alarm.disarm()) {
          ++disarmed;
        }
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  disarmed += alarm.disarm() ? 1 : 0;
  EXPECT_EQ(alarm.armed, alarm.fired + disarmed);
}

}  // namespace
}  // namespace weft::detail
