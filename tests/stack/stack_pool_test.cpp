#include "stack/stack_pool.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <thread>
#include <vector>

#include "platform/memory.hpp"
#include "stack/default_size.hpp"
#include "stack/guards.hpp"
#include "support/build.hpp"
#include "support/observe.hpp"

namespace weft::detail {
namespace {

using test::is_resident;

constexpr std::size_t kib = 1024;

TEST(StackClass, IsTheSmallestThatHoldsTheRequest) {
  EXPECT_EQ(size_of(class_for(1)), 64 * kib);
  EXPECT_EQ(size_of(class_for(64 * kib)), 64 * kib);
  EXPECT_EQ(size_of(class_for(64 * kib + 1)), 128 * kib);
  EXPECT_EQ(size_of(class_for(3000 * kib)), 4096 * kib);
  EXPECT_EQ(size_of(class_for(largest_stack)), largest_stack);
  EXPECT_EQ(size_of(dense_stack_class), 256 * kib);
  EXPECT_EQ(size_of(adaptive_stack_class), 8192 * kib);
}

class StackPool : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    platform::prepare_heavy_fence();
    choose_guards();
  }

  void TearDown() override { give_everything_back(); }

  static void discard_what_lay_unused() {
    age_free_stacks();
    while (discard_surplus_stacks()) {
    }
  }

  static void give_everything_back() {
    age_free_stacks();
    discard_what_lay_unused();
  }

  /// Each has a page in use.
  static std::vector<stack*> take_and_touch(std::size_t count) {
    std::vector<stack*> taken(count);
    for (stack*& one : taken) {
      one = take_shared_stack(dense_stack_class);
      one->top()[-1] = std::byte{1};
    }
    return taken;
  }
};

TEST_F(StackPool, EverySizeIsUsableToItsEndsAboveAWholeGuard) {
  for (std::size_t i = 0; i < stack_class_count; ++i) {
    stack* const one = take_shared_stack(static_cast<stack_class>(i));
    ASSERT_NE(one, nullptr);
    enter_stack(*one);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(one->top()) % 16, 0U);
    EXPECT_FALSE(is_resident(one->top() - 1));
    one->top()[-1] = one->bottom[0] = std::byte{1};
    const std::size_t middle = one->memory().size() / 2;
    EXPECT_TRUE(middle <= platform::page_size() || !is_resident(one->bottom + middle));
    EXPECT_FALSE(test::is_readable(one->bottom - 1));
    EXPECT_FALSE(test::is_readable(one->bottom - guard_size));
    leave_stack(*one);
    give_shared_stack(*one);
  }
}

TEST_F(StackPool, StacksAndGuardsNeverOverlap) {
  std::vector<stack*> taken = take_and_touch(300);
  std::ranges::sort(taken, {}, &stack::bottom);
  for (std::size_t i = 1; i < taken.size(); ++i) {
    EXPECT_LE(taken[i - 1]->bottom + 256 * kib, taken[i]->bottom - guard_size);
  }
  for (stack* const one : taken) {
    give_shared_stack(*one);
  }
}

TEST_F(StackPool, ACacheGivesTheWarmestStackAndKeepsFew) {
  stack_cache cache;
  const std::vector<stack*> taken = take_and_touch(300);
  for (stack* const one : taken) {
    cache.give(*one);
    ASSERT_EQ(cache.take(dense_stack_class), one);
    cache.give(*one);
  }
  std::vector<std::byte*> tops(taken.size());
  std::ranges::transform(taken, tops.begin(), [](const stack* one) { return one->top() - 1; });
  give_everything_back();
  EXPECT_TRUE(is_resident(tops.back()));
  EXPECT_LE(std::ranges::count_if(tops, is_resident), 100);
  cache.flush();
  give_everything_back();
  EXPECT_EQ(std::ranges::count_if(tops, is_resident), 0);
}

TEST_F(StackPool, AdaptiveStacksAreDenseOnlyWhileTheLimitIsReached) {
  const std::size_t original_limit = std::exchange(max_adaptive_stack_count, 20);
  stack_cache cache;
  std::vector<stack*> taken(40);
  std::ranges::generate(taken, [&] { return cache.take(adaptive_stack_class); });
  EXPECT_EQ(taken[19]->kind, adaptive_stack_class);
  EXPECT_EQ(taken.back()->kind, dense_stack_class);

  give_shared_stack(*taken.front());
  EXPECT_EQ(cache.take(adaptive_stack_class), taken.front());
  for (stack* const freed : taken) {
    cache.give(*freed);
  }
  cache.flush();
  max_adaptive_stack_count = original_limit;
}

TEST_F(StackPool, ACacheInUseDiscardsItsStacksOnceInAnEpoch) {
  stack_cache cache;
  const std::vector<stack*> taken = take_and_touch(2);  // The second keeps the slab mapped.
  cache.give(*taken[0]);
  cache.discard_if_expired();
  EXPECT_FALSE(discard_surplus_stacks());
  for (const std::uint32_t epoch = stack_cache_epoch; stack_cache_epoch == epoch;) {
    discard_what_lay_unused();
  }
  EXPECT_TRUE(is_resident(taken[0]->top() - 1));
  cache.discard_if_expired();
  EXPECT_TRUE(discard_surplus_stacks());
  EXPECT_FALSE(is_resident(taken[0]->top() - 1));
  give_shared_stack(*taken[1]);
}

TEST_F(StackPool, OnlyStacksThatLayUnusedForAWholePeriodAreDiscarded) {
  const std::vector<stack*> taken = take_and_touch(3);
  give_shared_stack(*taken[0]);
  give_shared_stack(*taken[1]);
  discard_what_lay_unused();
  EXPECT_TRUE(is_resident(taken[0]->top() - 1) && is_resident(taken[1]->top() - 1));

  give_shared_stack(*take_shared_stack(dense_stack_class));
  discard_what_lay_unused();
  EXPECT_NE(is_resident(taken[0]->top() - 1), is_resident(taken[1]->top() - 1));
  EXPECT_EQ(taken[2]->top()[-1], std::byte{1});
  give_shared_stack(*taken[2]);
}

TEST_F(StackPool, DiscardingSparesStacksInUseAndEveryGuard) {
  const std::vector<stack*> taken = take_and_touch(128);
  for (std::size_t i = 0; i < taken.size(); ++i) {
    enter_stack(*taken[i]);
    leave_stack(*taken[i]);
    if (i % 4 != 0) {
      give_shared_stack(*taken[i]);
    }
  }
  give_everything_back();
  for (std::size_t i = 0; i < taken.size(); ++i) {
    EXPECT_EQ(is_resident(taken[i]->top() - 1), i % 4 == 0);
    EXPECT_FALSE(test::is_readable(taken[i]->bottom - 1));
  }
  for (std::size_t i = 0; i < taken.size(); i += 4) {
    give_shared_stack(*taken[i]);
  }
}

TEST_F(StackPool, ASlabIsUnmappedOnceAllOfItIsFree) {
  const std::vector<stack*> taken = take_and_touch(200);
  const long at_peak = test::status_field("VmSize");
  for (stack* const one : taken) {
    give_shared_stack(*one);
  }
  give_everything_back();
  EXPECT_FALSE(age_free_stacks());
  EXPECT_LE(test::status_field("VmSize"), at_peak - 200L * 256);
}

TEST_F(StackPool, NoStackIsSharedOrDiscardedWhileThreadsChurn) {
  std::atomic<int> running{3};
  const auto churn = [&](std::byte mark) {
    stack_cache cache;
    std::array<stack*, 100> held{};
    for (int round = 0; round < test::scaled(100); ++round) {
      for (stack*& one : held) {
        one = cache.take(dense_stack_class);
        one->top()[-1] = mark;
      }
      std::this_thread::yield();
      for (stack* const one : held) {
        ASSERT_EQ(one->top()[-1], mark);
        cache.give(*one);
      }
      cache.flush();
    }
  };
  std::array<std::jthread, 3> threads;
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      churn(static_cast<std::byte>(i + 1));
      --running;
    });
  }
  while (running != 0) {
    give_everything_back();
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace weft::detail
