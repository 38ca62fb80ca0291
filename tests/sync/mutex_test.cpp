#include <deque>
#include <memory>

#include "support/actor.hpp"
#include "weft/sync.hpp"
#include "weft/time/sleep.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::actor;
using test::parked;

constinit mutex usable_before_main;

TEST_ANYWHERE(Mutex, IsNotRecursiveAndHasNoOwner) {
  EXPECT_TRUE(usable_before_main.try_lock());
  EXPECT_FALSE(usable_before_main.try_lock());
  const actor other([] { usable_before_main.unlock(); });
  const std::scoped_lock hold(usable_before_main);
}

template <class Mutex>
void expect_exclusion(int rounds) {
  Mutex guard;
  int count = 0;
  test::in_parallel(8, [&](int who) {
    for (int i = 0; i < rounds; ++i) {
      std::unique_lock hold(guard, std::try_to_lock);
      if (!hold) {
        hold.lock();
      }
      const int before = count;
      if (i == rounds / 2) {
        sleep(1100us);  // Long enough to starve the others.
      } else if (i % 64 == who) {
        yield();
      }
      count = before + 1;
    }
  });
  EXPECT_EQ(count, 8 * rounds);
}

TEST(Mutex, Excludes) { expect_exclusion<mutex>(test::scaled(10'000)); }
TEST(FairMutex, Excludes) { expect_exclusion<fair_mutex>(test::scaled(2000)); }

TEST(Mutex, SeveralAreLockedTogetherInEitherOrder) {
  mutex a;
  fair_mutex b;
  int count = 0;
  test::in_parallel(4, [&](int who) {
    for (int i = 0; i < 500; ++i) {
      who % 2 == 0 ? std::lock(a, b) : std::lock(b, a);
      const std::scoped_lock hold(std::adopt_lock, a, b);
      ++count;
    }
  });
  EXPECT_EQ(count, 2000);
}

template <class Mutex>
void expect_waiters_in_order() {
  Mutex guard;
  std::string order;
  std::deque<parked> waiters;
  guard.lock();
  for (const char name : {'a', 'b', 'c', 'd'}) {
    waiters.emplace_back([&, name] {
      const std::scoped_lock hold(guard);
      order += name;
    });
  }
  guard.unlock();
  waiters.clear();
  EXPECT_EQ(order, "abcd");
}

TEST_ANYWHERE(Mutex, WakesWaitersInOrder) { expect_waiters_in_order<mutex>(); }
TEST_ANYWHERE(FairMutex, WakesWaitersInOrder) { expect_waiters_in_order<fair_mutex>(); }

TEST_ANYWHERE(FairMutex, LetsNoNewcomerOvertake) {
  fair_mutex guard;
  guard.lock();
  const parked waiting([&] { guard.lock(); });
  guard.unlock();
  EXPECT_FALSE(guard.try_lock());
}

TEST_ANYWHERE(Mutex, IsHandedToAStarvingWaiter) {
  // It is free only between two adjacent instructions, so with one P the waiter can get it in no other way.
  mutex guard;
  guard.lock();
  parked starving([&] { guard.lock(); });
  EXPECT_TRUE(test::wait_until([&] {
    guard.unlock();
    return !guard.try_lock();
  }));
  starving.join();
  guard.unlock();
  EXPECT_TRUE(guard.try_lock());
}

template <class Mutex>
void let_the_last_user_destroy() {
  struct shared {
    Mutex guard;
    int users = 3;
  };
  std::atomic<int> destroyed = 0;
  constexpr int rounds = test::scaled(3000);
  wait_group users;
  for (int round = 0; round < rounds; ++round) {
    const auto use = [&destroyed, round, object = new shared] {
      object->guard.lock();
      const bool last = --object->users == 0;
      if (round % 2 == 0) {
        yield();
      }
      object->guard.unlock();
      if (last) {
        delete object;
        ++destroyed;
      }
    };
    users.go(use);
    users.go(use);
    use();
  }
  users.wait();
  EXPECT_EQ(destroyed, rounds);
}

TEST(Mutex, TheNextHolderMayDestroyIt) { let_the_last_user_destroy<mutex>(); }
TEST(FairMutex, TheNextHolderMayDestroyIt) { let_the_last_user_destroy<fair_mutex>(); }
TEST(SharedMutex, TheNextWriterMayDestroyIt) { let_the_last_user_destroy<shared_mutex>(); }

TEST(Mutex, UnlockingAFreeOneIsFatal) {
  test::expect_death([] { recover([] { mutex().unlock(); }); }, "^fatal error: sync: unlock of unlocked mutex\n");
  test::expect_death([] { run([] { fair_mutex().unlock(); }); }, "^fatal error: sync: unlock of unlocked mutex\n");
}

}  // namespace
}  // namespace weft
