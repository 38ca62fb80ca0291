#include "weft/sync/pull.hpp"

#include <functional>
#include <memory>

#include "support/actor.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

static_assert(std::ranges::input_range<pull<int>> && std::movable<pull<int>>);

/// Yields `first` to `last - 1` by recursive bisection.
bool yield_interval(int first, int last, const std::function<bool(int)>& yield) {
  const int middle = (first + last) / 2;
  return last - first == 1 ? yield(first) : yield_interval(first, middle, yield) && yield_interval(middle, last, yield);
}

pull<int> make_counter(int count) {
  return pull<int>([count](auto yield) { yield_interval(0, count, yield); });
}

TEST_ANYWHERE(pull, yields_from_any_depth) {
  pull<int> numbers = make_counter(300);
  int expected = 0;
  EXPECT_EQ(numbers.next(), expected++);
  for (const int number : numbers) {
    EXPECT_EQ(number, expected++);
  }
  EXPECT_EQ(expected, 300);
  EXPECT_EQ(numbers.next(), std::nullopt);
}

TEST_ANYWHERE(pull, runs_the_producer_only_on_demand) {
  int step = 0;
  const auto producer = [&](auto yield) {
    while (yield(std::make_unique<int>(++step))) {
    }
    EXPECT_FALSE(yield(nullptr));
    step = -1;
  };
  pull<std::unique_ptr<int>>(producer).stop();
  EXPECT_EQ(step, 0);
  {
    pull<std::unique_ptr<int>> original(producer);
    EXPECT_EQ(*original.next().value(), 1);
    pull<std::unique_ptr<int>> moved = std::move(original);
    ++moved.begin();
    EXPECT_EQ(step, 2);
  }
  EXPECT_EQ(step, -1);
}

TEST_ANYWHERE(pull, propagates_exceptions_and_rejects_reentry) {
  pull<int> failing([](auto yield) { panic(yield(1) ? "in next" : "in stop"); });
  EXPECT_EQ(failing.next(), 1);
  EXPECT_EQ(panic_of([&] { failing.stop(); }), "in stop");
  EXPECT_EQ(failing.next(), std::nullopt);
  std::optional<pull<int>> reentrant;
  reentrant.emplace([&](auto) { static_cast<void>(reentrant->next()); });
  EXPECT_EQ(panic_of([&] { return reentrant->next(); }), "pull: next or stop called while the producer is running");
}

TEST(pull, propagates_goexit) {
  actor consumer(
      [] {
        wait_group group;
        group.go([] {
          static_cast<void>(pull<int>([](auto) { goexit(); }).next());
          ADD_FAILURE() << "next returned";
        });
      },
      runs_as::goroutine);
}

TEST_ANYWHERE(pull, changes_consumers_and_works_under_a_thread_lock) {
  pull<int> numbers([](auto yield) {
    const thread_lock lock;
    for (const int number : make_counter(100)) {
      yield(number);
    }
  });
  for (int index = 0; index < 8; ++index) {
    actor([&] { EXPECT_EQ(numbers.next(), index); }, index % 2 == 0 ? runs_as::thread : runs_as::goroutine).join();
  }
  const thread_lock lock;
  EXPECT_EQ(numbers.next(), 8);
}

TEST_ANYWHERE(pull, does_not_starve_other_goroutines) {
  std::atomic<bool> has_run = false;
  wait_group group;
  for (const int index : pull<int>([](auto yield) {
         for (int count = 0; yield(count); count = 1) {
         }
       })) {
    if (index == 0) {
      group.go([&] {
        sleep(std::chrono::microseconds(100));
        has_run = true;
      });
    }
    if (has_run) {
      break;
    }
  }
  EXPECT_TRUE(has_run);
}

TEST_IN_BUBBLE(pull, blocks_durably_while_the_producer_sleeps) {
  const time_point start = now();
  pull<duration> delays([start](auto yield) {
    do {
      sleep(std::chrono::hours(1));
    } while (yield(now() - start));
  });
  EXPECT_TRUE(delays.next() == std::chrono::hours(1));
  sleep(std::chrono::hours(1));
  EXPECT_TRUE(delays.next() == std::chrono::hours(3));
}

}  // namespace
}  // namespace weft::test
