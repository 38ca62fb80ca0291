#include <gtest/gtest.h>

#include <atomic>
#include <string>

#include "sched/helpers.hpp"
#include "sched/machine.hpp"
#include "support/actor.hpp"
#include "weft/diag/stacks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

priority get_own_priority() { return detail::this_machine()->current->get_priority(); }

TEST_ANYWHERE(Priority, IsInheritedUnlessItIsGiven) {
  task_group outer;
  outer.go({.priority = priority::high}, [] {
    wait_group inner;
    inner.go([] { EXPECT_EQ(get_own_priority(), priority::high); });
    inner.go({.name = "named"}, [] { EXPECT_EQ(get_own_priority(), priority::high); });
    inner.go({.priority = priority::normal}, [] { EXPECT_EQ(get_own_priority(), priority::normal); });
    inner.add(1);
    static_cast<void>(after_func(1us, [&inner] {
      EXPECT_EQ(get_own_priority(), priority::normal);
      inner.done();
    }));
  });
  outer.go([] { EXPECT_EQ(get_own_priority(), priority::normal); });
  outer.wait();
  EXPECT_EQ(panic_of([] { go({.priority = priority{3}}, [] {}); }),
            "weft: the priority of a goroutine must be low, normal or high");
}

TEST(Priority, AHighGoroutineOvertakesQueuedOnesAndALowOneFollowsThem) {
  constexpr int normal_count = 20;
  const with_procs single(1);
  // sysmon may hand the P off while a descheduled thread is still starting them, so one round must show the order.
  const auto is_ordered = [] {
    std::atomic<int> finished_count{0};
    int high_position = -1;
    int low_position = -1;
    run([&] {
      wait_group group;
      group.go({.priority = priority::low}, [&] { low_position = finished_count; });
      for (int index = 0; index < normal_count; ++index) {
        group.go([&] { ++finished_count; });
        if (index == normal_count / 2) {
          group.go({.priority = priority::high}, [&] { high_position = finished_count; });
        }
      }
    });
    return high_position == 0 && low_position == normal_count;
  };
  EXPECT_TRUE(wait_until(is_ordered));
}

/// Goroutines at `busy_level` keep every P busy with `keep_busy` until one at `other_level` has run many times.
void expect_progress(priority busy_level, priority other_level, void (*keep_busy)(const std::atomic<bool>&)) {
  const with_procs single(1);
  std::atomic<bool> is_done{false};
  int step_count = 0;
  run([&] {
    wait_group group;
    for (int index = 0; index < 2; ++index) {
      group.go({.priority = busy_level}, [&] { keep_busy(is_done); });
    }
    group.go({.priority = other_level}, [&] {
      for (; step_count < 2; ++step_count) {
        step_count == 0 ? sleep(100us) : yield();
      }
      is_done = true;
    });
  });
  EXPECT_EQ(step_count, 2);
}

TEST(Priority, NoLevelStarves) {
  const auto compute = [](const std::atomic<bool>& is_done) {
    while (!is_done) {
    }
  };
  const auto exchange_messages = [](const std::atomic<bool>& is_done) {
    const chan<void> messages;
    wait_group partner;
    partner.go([&] {
      while (messages.recv()) {
      }
    });
    while (!is_done) {
      messages.send();
    }
    messages.close();
  };
  for (const auto keep_busy : {+compute, +exchange_messages}) {
    expect_progress(priority::high, priority::normal, keep_busy);
    expect_progress(priority::high, priority::low, keep_busy);
    expect_progress(priority::normal, priority::low, keep_busy);
    expect_progress(priority::low, priority::high, keep_busy);
  }
}

TEST(Priority, ShowsInADump) {
  std::string dump;
  run({.priority = priority::low}, [&] { dump = diag::all_stacks(); });
  EXPECT_TRUE(dump.contains("[running, low priority]:")) << dump;
}

}  // namespace
}  // namespace weft::test
