#include <array>
#include <limits>
#include <memory>
#include <random>

#include "support/actor.hpp"
#include "weft/sched/stack.hpp"
#include "weft/sync.hpp"
#include "weft/time/sleep.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::panic_of;
using test::parked;

TEST_ANYWHERE(WaitGroup, ZeroReleasesEveryWaiter) {
  wait_group group;
  for (int use = 0; use < 2; ++use) {
    group.wait();
    group.add(3);
    const parked first([&] { group.wait(); });
    const parked second([&] { group.wait(); });
    group.add(-2);
    group.add(0);
    sleep(500us);
    EXPECT_FALSE(first.finished() || second.finished());
    group.done();
  }
}

TEST_ANYWHERE(WaitGroup, ABadCountPanicsAndChangesNothing) {
  wait_group group;
  EXPECT_EQ(panic_of([&] { group.done(); }), "sync: negative WaitGroup counter");
  group.add(1);
  const parked waiting([&] { group.wait(); });
  EXPECT_EQ(panic_of([&] { group.add(-2); }), "sync: negative WaitGroup counter");
  EXPECT_EQ(panic_of([&] { group.add(std::numeric_limits<std::int64_t>::min()); }), "sync: negative WaitGroup counter");
  EXPECT_EQ(panic_of([&] { group.add(std::numeric_limits<std::int64_t>::max()); }),
            "sync: WaitGroup counter overflows");
  group.done();
}

TEST(WaitGroup, ReuseBeforeAWaitHasReturnedPanics) {
  // The waiter gets away with it whenever it is the quicker.
  std::string message;
  EXPECT_TRUE(test::wait_until([&] {
    run([&] {
      wait_group group;
      group.add();
      parked waiting([&] { message = panic_of([&] { group.wait(); }); });
      group.done();
      group.add();
      waiting.join();
      group.done();
    });
    return message != "no panic";
  }));
  EXPECT_EQ(message, "sync: WaitGroup is reused before previous Wait has returned");
}

TEST_ANYWHERE(WaitGroup, GoCountsUntilTheCapturesAreGone) {
  const auto capture = std::make_shared<std::atomic<int>>(0);
  wait_group group;
  for (int i = 0; i < 100; ++i) {
    group.go(
        [capture, &group] { group.go({.name = "inner"}, [capture, only = std::unique_ptr<int>()] { ++*capture; }); });
  }
  group.go(goexit);
  group.wait();
  EXPECT_EQ(*capture, 100);
  EXPECT_EQ(capture.use_count(), 1);
}

// A goroutine may leave its end for the next of its group to report, whatever that one does meanwhile.
TEST_ANYWHERE(WaitGroup, HearsOfEveryEndAndOfNoneTooSoon) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < test::scaled(200); ++round) {
    std::array<std::atomic<int>, 2> running{};
    std::array<wait_group, 2> groups;
    wait_group gate;
    gate.add();
    for (auto left = 1 + random() % 40; left != 0; --left) {
      const std::size_t which = random() % 8 / 7;
      const auto deed = random() % 8;
      ++running[which];
      groups[which].go({.stack_size = deed == 0 ? 64U << 10U : 0U}, [&gate, &count = running[which], deed] {
        if (deed == 1) {
          with_stack(64 << 10, [&] { gate.wait(); });
        } else if (deed < 4) {
          gate.wait();
        } else if (deed == 4) {
          yield();
        }
        --count;
      });
    }
    yield();
    gate.done();
    for (std::size_t which = 0; which < groups.size(); ++which) {
      groups[which].wait();
      ASSERT_EQ(running[which], 0);
    }
  }
}

TEST_ANYWHERE(WaitGroup, TheDestructorWaitsEvenWhenUnwinding) {
  bool ended = false;
  const auto leave = [&] {
    wait_group group;
    group.go([&] {
      sleep(1ms);
      ended = true;
    });
    panic("early");
  };
  EXPECT_EQ(panic_of(leave), "early");
  EXPECT_TRUE(ended);
}

struct uncopyable_in_fact {
  uncopyable_in_fact() = default;
  uncopyable_in_fact(const uncopyable_in_fact& /*other*/) { panic("no copy"); }
  void operator()() const {}
};

TEST(WaitGroup, AGoroutineThatCannotBeMadeIsNotCounted) {
  wait_group group;
  EXPECT_EQ(panic_of([&] { group.go(uncopyable_in_fact()); }), "no copy");
  group.wait();
}

TEST_ANYWHERE(WaitGroup, TheWaiterMayDestroyItAtOnce) {
  for (int round = 0; round < test::scaled(3000); ++round) {
    const auto group = std::make_unique<wait_group>();
    int first = 0;
    int second = 0;
    group->add();
    go([&first, borrowed = group.get()] {
      first = 1;
      borrowed->done();
    });
    group->go([&] { second = 1; });
    group->wait();
    ASSERT_EQ(first + second, 2);
  }
}

TEST(WaitGroup, APanicInGoEndsTheProcessBeforeTheWait) {
  test::expect_death(
      [] {
        wait_group().go([] { panic("worker"); });
        std::_Exit(0);
      },
      "^panic: worker\n");
}

}  // namespace
}  // namespace weft
