#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>
#include <thread>

#include "sched/helpers.hpp"
#include "support/build.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = kib * kib;

/// Otherwise a compiler keeps only the bytes that are used.
void keep_whole(const volatile void* array) { asm volatile("" : : "r"(array) : "memory"); }

/// Recurses until no more than `left` bytes of the stack remain.
[[gnu::noinline]] void descend_to(std::size_t left) {
  auto* const frame = static_cast<volatile char*>(__builtin_alloca(2 * kib));
  frame[0] = 1;
  if (stack_remaining() > left) {
    descend_to(left);
  }
  keep_whole(frame);
}

[[gnu::noinline]] bool is_on_thread_stack() {
  pthread_attr_t attributes;
  void* bottom = nullptr;
  std::size_t size = 0;
  ::pthread_getattr_np(::pthread_self(), &attributes);
  ::pthread_attr_getstack(&attributes, &bottom, &size);
  ::pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - reinterpret_cast<std::uintptr_t>(bottom) < size;
}

/// The runtime's own frames take a little.
void expect_stack_of(std::size_t size) {
  EXPECT_LE(stack_remaining(), size);
  EXPECT_GT(stack_remaining(), size - 4 * kib);
  descend_to(size >= 8 * mib ? size - mib : 16 * kib);
}

TEST(StackSize, IsWhatWasAskedForRoundedUpAndAllUsable) {
  run([] {
    expect_stack_of(8 * mib);
    wait_group group;
    group.go([] { expect_stack_of(8 * mib); });
    group.go({.stack_size = 1}, [] { expect_stack_of(64 * kib); });
    group.go({.name = "default"}, [] { expect_stack_of(8 * mib); });
    group.go({.stack_size = 600 * kib}, [] { expect_stack_of(mib); });
    group.go({.stack_size = 1024 * mib}, [] { expect_stack_of(1024 * mib); });
  });
  run({.stack_size = 128 * kib}, [] { expect_stack_of(128 * kib); });
}

TEST(StackSize, TheDefaultAppliesToGoroutinesThatAreStartedAfterItIsSet) {
  run([] {
    wait_group group;
    group.go([] { expect_stack_of(8 * mib); });
    set_default_stack_size(20 * mib);
    EXPECT_EQ(default_stack_size(), 32 * mib);
    group.go([] { expect_stack_of(32 * mib); });
    run([] { expect_stack_of(32 * mib); });
    EXPECT_THROW(set_default_stack_size(1025 * mib), panic_error);
    set_default_stack_size(0);
    group.go([] { expect_stack_of(8 * mib); });
  });
}

TEST(StackSize, AboveTheLimitIsAPanicThatNamesIt) {
  for (const std::size_t size : {1024 * mib + 1, ~std::size_t{0}}) {
    EXPECT_THROW(go({.stack_size = size}, [] {}), panic_error);
    const auto panicked = recover([size] { with_stack(size, [] {}); });
    EXPECT_EQ(panicked ? panicked->message() : "", "weft: stack size is above the limit of 1 GiB");
  }
}

TEST(WithStack, GivesAtLeastWhatWasAskedForAndThenTheOldStackAgain) {
  on_thread_and_goroutine([] {
    const std::size_t before = stack_remaining();
    EXPECT_GT(before, 0U);
    for (const std::size_t size : {std::size_t{0}, 64 * kib, mib, 100 * mib}) {
      EXPECT_GE(with_stack(size, stack_remaining), size);
    }
    with_stack(mib, [] { descend_to(16 * kib); });
    EXPECT_EQ(stack_remaining(), before);
  });
}

TEST(WithStack, PassesOnResultsAndExceptions) {
  on_thread_and_goroutine([] {
    int target = 0;
    EXPECT_EQ(&with_stack(kib, [&]() -> int& { return target; }), &target);
    EXPECT_EQ(*with_stack(kib, [] { return std::make_unique<int>(4); }), 4);
    EXPECT_THROW(with_stack(kib, [] { with_stack(kib, []() -> int { throw std::range_error("deep"); }); }),
                 std::range_error);
  });
}

int depth_by_segments(int wanted) {
  if (stack_remaining() < 40 * kib) {
    return with_stack(100 * kib, [wanted] {
      sleep(1us);
      return depth_by_segments(wanted);
    });
  }
  auto* const frame = static_cast<volatile int*>(__builtin_alloca(4 * kib));
  *frame = 1;
  keep_whole(frame);
  const int below = wanted == 1 ? 0 : depth_by_segments(wanted - 1);
  return below + *frame;
}

TEST(WithStack, LetsARecursionGrowAndWaitAsItGoes) {
  in_goroutines(8, [](int) { EXPECT_EQ(depth_by_segments(400), 400); });
}

#if WEFT_TEST_THREAD_EXIT
TEST(WithStack, LetsGoexitEndAPlainThread) {
  bool unwound = false;
  std::thread([&] {
    const defer note{[&] { unwound = stack_remaining() > mib; }};
    with_stack(kib, goexit);
  }).join();
  EXPECT_TRUE(unwound);
}
#endif

TEST(OnThreadStack, RunsThereAndStaysOnTheThreadThroughWaits) {
  in_goroutines(8, [](int i) {
    EXPECT_FALSE(is_on_thread_stack());
    const pid_t thread = ::gettid();
    const int returned = on_thread_stack([&] {
      EXPECT_TRUE(is_on_thread_stack());
      descend_to(stack_remaining() - 512 * kib);
      sleep(100us);
      yield();
      EXPECT_TRUE(on_thread_stack(is_on_thread_stack));
      EXPECT_EQ(::gettid(), thread);
      return i;
    });
    EXPECT_EQ(returned, i);
    EXPECT_THROW(on_thread_stack([] { throw 1; }), int);
    EXPECT_FALSE(is_on_thread_stack());
    EXPECT_GT(stack_remaining(), 7 * mib);
  });
}

TEST(OnThreadStack, ReturnsThereFromASegment) {
  on_thread_and_goroutine([] {
    const auto there_and_back = [](const std::function<void()>& inner) {
      with_stack(kib, [&] {
        EXPECT_FALSE(is_on_thread_stack());
        on_thread_stack([&] {
          EXPECT_TRUE(is_on_thread_stack());
          descend_to(stack_remaining() - 100 * kib);
          inner();
        });
        EXPECT_LE(stack_remaining(), 64 * kib);
        EXPECT_TRUE(on_thread_stack(is_on_thread_stack));
      });
    };
    there_and_back([&] { there_and_back([] {}); });
  });
}

}  // namespace
}  // namespace weft::test
