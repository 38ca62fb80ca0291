// The locks of the standard library and of pthread, held across a wait.
#include <pthread.h>

#include <chrono>
#include <cstdio>
#include <functional>
#include <mutex>
#include <shared_mutex>

#include "sched/machine.hpp"
#include "support/actor.hpp"
#include "weft/sched.hpp"
#include "weft/time.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

bool is_locked_to_thread() { return detail::this_machine()->thread_lock_count != 0; }

/// `lock` returns whether it succeeded.
void expect_thread_locked_between(const std::function<bool()>& lock, const std::function<void()>& unlock) {
  run([&] {
    ASSERT_TRUE(lock());
    EXPECT_TRUE(is_locked_to_thread());
    yield();
    unlock();
    EXPECT_FALSE(is_locked_to_thread());
  });
}

template <class Mutex>
void expect_exclusion_across_sleep() {
  Mutex mutex;
  int count = 0;
  test::in_parallel(6, [&](int /*index*/) {
    for (int round = 0; round < 3; ++round) {
      const std::scoped_lock lock(mutex);
      const int previous_count = count;
      sleep(20us);
      count = previous_count + 1;
    }
  });
  EXPECT_EQ(count, 18);
}

TEST(StandardLocks, ExcludeOtherGoroutinesAcrossAWait) {
  expect_exclusion_across_sleep<std::mutex>();
  expect_exclusion_across_sleep<std::recursive_mutex>();
  expect_exclusion_across_sleep<std::shared_mutex>();
}

TEST(StandardLocks, OnlyASuccessfulLockThatRecordsItsOwnerLocksTheThread) {
  std::recursive_mutex held_elsewhere;
  const std::scoped_lock outer(held_elsewhere);
  run([&] {
    std::mutex plain;
    const std::scoped_lock lock(plain);
    EXPECT_FALSE(held_elsewhere.try_lock());
    EXPECT_FALSE(is_locked_to_thread());
  });
}

TEST(StandardLocks, TheThreadStaysLockedUntilTheLastUnlock) {
  run([] {
    std::recursive_mutex first;
    std::recursive_mutex second;
    first.lock();
    ASSERT_TRUE(first.try_lock());
    second.lock();
    first.unlock();
    first.unlock();
    EXPECT_TRUE(is_locked_to_thread());
    second.unlock();
    EXPECT_FALSE(is_locked_to_thread());
  });
}

TEST(StandardLocks, ErrorCheckingMutexesAndFileLocksLockTheThread) {
  pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  expect_thread_locked_between([&] { return ::pthread_mutex_lock(&mutex) == 0; },
                               [&] { EXPECT_EQ(::pthread_mutex_unlock(&mutex), 0); });
  expect_thread_locked_between([] { return ::flockfile(stdin), true; }, [] { ::funlockfile(stdin); });
  expect_thread_locked_between([] { return ::ftrylockfile(stdin) == 0; }, [] { ::funlockfile(stdin); });
}

#ifdef __GLIBCXX__  // libc++ implements these without the pthread calls.

TEST(StandardLocks, EveryTimedAndSharedFormLocksTheThread) {
  const auto deadline = std::chrono::system_clock::now() + 1h;
  std::recursive_timed_mutex recursive;
  std::shared_timed_mutex shared;
  const auto unlock_recursive = [&] { recursive.unlock(); };
  const auto unlock_exclusive = [&] { shared.unlock(); };
  const auto unlock_shared = [&] { shared.unlock_shared(); };
  expect_thread_locked_between([&] { return recursive.try_lock_until(deadline); }, unlock_recursive);
  expect_thread_locked_between([&] { return shared.try_lock(); }, unlock_exclusive);
  expect_thread_locked_between([&] { return shared.try_lock_until(deadline); }, unlock_exclusive);
  expect_thread_locked_between([&] { return shared.lock_shared(), true; }, unlock_shared);
  expect_thread_locked_between([&] { return shared.try_lock_shared(); }, unlock_shared);
  expect_thread_locked_between([&] { return shared.try_lock_shared_until(deadline); }, unlock_shared);
  expect_thread_locked_between([&] { return recursive.try_lock_for(1h); }, unlock_recursive);
  expect_thread_locked_between([&] { return shared.try_lock_for(1h); }, unlock_exclusive);
  expect_thread_locked_between([&] { return shared.try_lock_shared_for(1h); }, unlock_shared);
}

TEST(StandardLocks, CallOnceLocksTheThreadWhileItsFunctionRuns) {
  run([] {
    std::once_flag flag;
    bool was_locked = false;
    std::call_once(flag, [&] { was_locked = is_locked_to_thread(); });
    EXPECT_TRUE(was_locked);
    EXPECT_FALSE(is_locked_to_thread());
  });
}

#endif

}  // namespace
}  // namespace weft
