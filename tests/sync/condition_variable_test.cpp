#include <deque>
#include <memory>

#include "support/actor.hpp"
#include "weft/sync.hpp"
#include "weft/time/sleep.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::parked;

static_assert(!std::copy_constructible<condition_variable>);

TEST_ANYWHERE(ConditionVariable, WakesTheOldestWaiterAndNoOther) {
  mutex guard;
  condition_variable changed;
  std::deque<parked> waiters;
  for (int i = 0; i < 4; ++i) {
    waiters.emplace_back([&] {
      std::unique_lock hold(guard);
      changed.wait(hold);
      EXPECT_FALSE(guard.try_lock());
    });
  }
  for (std::size_t i = 0; i < 2; ++i) {
    changed.notify_one();
    waiters[i].join();
    sleep(500us);
    EXPECT_FALSE(waiters[i + 1].finished());
  }
  changed.notify_all();
}

TEST_ANYWHERE(ConditionVariable, ForgetsANotificationThatFindsNoWaiter) {
  mutex guard;
  condition_variable changed;
  changed.notify_one();
  changed.notify_all();
  std::unique_lock hold(guard);
  const time_point start = now();
  EXPECT_EQ(changed.wait_for(hold, 1ms), std::cv_status::timeout);
  EXPECT_GE(now() - start, 1ms);
  EXPECT_EQ(changed.wait_until(hold, time_point::min()), std::cv_status::timeout);
  EXPECT_FALSE(changed.wait_for(hold, -1s, [] { return false; }));
  EXPECT_TRUE(changed.wait_for(hold, 1h, [] { return true; }));
  EXPECT_FALSE(guard.try_lock());
}

TEST_ANYWHERE(ConditionVariable, TakesAnyLock) {
  shared_mutex guard;
  condition_variable changed;
  bool ready = false;
  const parked reader([&] {
    std::shared_lock hold(guard);
    EXPECT_TRUE(changed.wait_for(hold, std::chrono::hours::max(), [&] { return ready; }));
  });
  const parked bare([&] {
    const std::scoped_lock hold(guard);
    changed.wait(guard, [&] { return ready; });
  });
  const std::scoped_lock hold(guard);
  ready = true;
  changed.notify_all();
}

TEST(ConditionVariable, ATimeoutNeverSwallowsANotification) {
  // Only a waiter that is told of a notification answers it, and a patient one is always there to be told.
  constexpr int rounds = test::scaled(3000);
  mutex guard;
  condition_variable asked;
  condition_variable answered;
  int patient = 0;
  int answers = 0;
  test::in_parallel(5, [&](int who) {
    std::unique_lock hold(guard);
    while (who == 0 && answers < rounds) {
      answered.wait(hold, [&] { return patient != 0; });
      const int before = answers;
      asked.notify_one();
      answered.wait(hold, [&] { return answers != before; });
      EXPECT_EQ(answers, before + 1);
    }
    while (answers < rounds) {
      const int is_patient = who == 2 ? 1 : 0;
      patient += is_patient;
      answered.notify_one();
      answers += asked.wait_for(hold, is_patient != 0 ? duration(1h) : 5us) == std::cv_status::no_timeout ? 1 : 0;
      patient -= is_patient;
      answered.notify_one();
    }
    if (who == 0) {
      asked.notify_all();
    }
  });
}

/// A lock whose `unlock` holds its thread up, as the scheduler might.
struct stalling_lock {
  void lock() {}
  void unlock() {
    unlocking = true;
    while (!may_go_on) {
      std::this_thread::yield();
    }
  }
  std::atomic<bool> unlocking = false;
  std::atomic<bool> may_go_on = false;
};

TEST(ConditionVariable, TheDestructorWaitsForANotifiedWaiterEvenAfterAnotherTimedOut) {
  auto changed = std::make_unique<condition_variable>();
  stalling_lock stalling;
  const test::actor slow([&, borrowed = changed.get()] { borrowed->wait_for(stalling, 1h); });
  ASSERT_TRUE(test::wait_until([&] { return stalling.unlocking.load(); }));
  changed->notify_one();
  mutex guard;
  std::unique_lock hold(guard);
  EXPECT_EQ(changed->wait_for(hold, 1us), std::cv_status::timeout);

  const test::actor destroyer([&] { changed.reset(); });
  sleep(5ms);
  EXPECT_FALSE(destroyer.finished());
  stalling.may_go_on = true;
}

}  // namespace
}  // namespace weft
