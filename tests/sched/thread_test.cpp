// Goroutines that keep a thread: because they ask to, block, or compute.
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include "sched/helpers.hpp"
#include "support/build.hpp"
#include "support/observe.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

constinit thread_local int thread_mark = 0;

/// Not inlined, so the address is computed anew.
[[gnu::noinline]] int* address_of_thread_mark() {
  int* address = &thread_mark;
  asm volatile("" : "+r"(address));
  return address;
}

TEST(ThreadLock, KeepsWhatTheThreadOwnsAcrossWaits) {
  in_goroutines(4, [](int) {
    const thread_lock pinned;
    std::recursive_mutex owned;
    const std::scoped_lock outer(owned);
    const int* const address = address_of_thread_mark();
    for (int i = 0; i < scaled(100); ++i) {
      sleep(1us);
      yield();
      in_goroutines(1, [](int) {});
      ASSERT_EQ(address_of_thread_mark(), address);
      const std::unique_lock inner(owned, std::try_to_lock);
      ASSERT_TRUE(inner.owns_lock());
    }
  });
}

TEST(ThreadLock, NestsAndKeepsOtherGoroutinesOffTheThread) {
  const with_procs one(1);
  run([] {
    const pid_t thread = ::gettid();
    const thread_lock outer;
    {
      const thread_lock inner;
    }
    in_goroutines(20, [thread](int) { EXPECT_NE(::gettid(), thread); });
    EXPECT_EQ(::gettid(), thread);
  });
}

TEST(ThreadLock, YieldingUnderItLetsOthersRun) {
  const with_procs one(1);
  std::atomic<int> turn{0};
  in_goroutines(3, [&](int i) {
    const thread_lock pinned;
    for (int mine = i; mine < 30; mine += 3) {
      while (turn != mine) {
        yield();
      }
      ++turn;
    }
  });
  EXPECT_EQ(turn, 30);
}

TEST(ThreadLock, OneThatIsLeakedEndsTheThreadWithTheGoroutine) {
  alignas(thread_lock) std::array<std::byte, sizeof(thread_lock)> storage{};
  for (int i = 0; i < 5; ++i) {
    const pid_t thread = run([&] {
      ::new (storage.data()) thread_lock;
      return ::gettid();
    });
    EXPECT_TRUE(wait_until([thread] { return !thread_exists(thread); }));
  }
}

TEST(ThreadLock, OneInALocalIsReleasedInTime) {
  const local<thread_lock> pinned;
  const pid_t thread = run([&] {
    static_cast<void>(*pinned);
    return ::gettid();
  });
  std::this_thread::sleep_for(5ms);
  EXPECT_TRUE(thread_exists(thread));
}

TEST(OnMainThread, ServesCallsInTurnWhileMainIsInRun) {
  int calls = 0;
  const auto call = [&] {
    const pid_t thread = on_main_thread([&] {
      ++calls;
      return on_main_thread(::gettid);
    });
    EXPECT_EQ(thread, ::getpid());
  };
  run([&] {
    std::thread plain(call);
    in_goroutines(50, [&](int) { call(); });
    plain.join();
  });
  call();
  EXPECT_EQ(calls, 52);
}

TEST(OnMainThread, RethrowsAndMayItselfRunGoroutines) {
  run([] {
    EXPECT_THROW(on_main_thread([] { throw 1; }), int);
    EXPECT_EQ(on_main_thread([] { return run([] { return on_main_thread(::gettid); }); }), ::getpid());
  });
}

TEST(OnMainThread, ACallThatComesEarlyWaitsForRun) {
  wait_group group;
  pid_t thread = 0;
  group.go([&] { thread = on_main_thread(::gettid); });
  std::this_thread::sleep_for(2ms);
  run([&] { group.wait(); });
  EXPECT_EQ(thread, ::getpid());
}

TEST(Blocking, PassesOnResultsAndExceptionsOnTheSameThread) {
  on_thread_and_goroutine([] {
    const pid_t thread = ::gettid();
    int target = 0;
    EXPECT_EQ(&blocking([&]() -> int& { return target; }), &target);
    EXPECT_EQ(blocking([] { return blocking(::gettid); }), thread);
    EXPECT_THROW(blocking([] { throw 1; }), int);
    EXPECT_EQ(::gettid(), thread);
  });
}

TEST(Blocking, TheCallMayUseWeft) {
  in_goroutines(4, [](int) {
    const pid_t thread = ::gettid();
    blocking([] {
      const chan<int> answer;
      go([answer] { answer.send(1); });
      EXPECT_EQ(answer.recv(), 1);
      sleep(100us);
      yield();
    });
    EXPECT_EQ(::gettid(), thread);
  });
}

TEST(Blocking, APlaceMayTurnFromFastToSlowAndBack) {
  in_goroutines(4, [](int) {
    const pid_t thread = ::gettid();
    for (int i = 0; i < 300; ++i) {
      ASSERT_EQ(blocking([i] { return i % 100 > 95 ? ::usleep(300) + i : i; }), i);
    }
    EXPECT_EQ(::gettid(), thread);
  });
}

void expect_readers_stall_nobody(const std::function<ssize_t(int)>& read_a_byte) {
  constexpr int readers = 50;
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  std::atomic<int> reading{0};
  in_goroutines(readers + 1, [&](int i) {
    if (i == 0) {
      while (reading != readers) {
        sleep(1ms);
      }
      EXPECT_EQ(::write(ends[1], std::string(readers, 'x').data(), readers), readers);
      return;
    }
    const pid_t thread = ::gettid();
    ++reading;
    EXPECT_EQ(read_a_byte(ends[0]), 1);
    EXPECT_EQ(::gettid(), thread);
  });
  ::close(ends[0]);
  ::close(ends[1]);
}

ssize_t read_one_byte(int descriptor) {
  char byte = 0;
  return ::read(descriptor, &byte, 1);
}

TEST(Blocking, AnnouncedReadsStallNobody) {
  expect_readers_stall_nobody([](int descriptor) { return blocking([&] { return read_one_byte(descriptor); }); });
}

TEST(Unannounced, ReadsStallNobody) { expect_readers_stall_nobody(read_one_byte); }

// ThreadSanitizer ties a std::mutex to the goroutine, so it has no objection to one that is unlocked on another thread.
TEST(Unannounced, AStdMutexMayBeHeldAcrossAWait) {
  std::mutex lock;
  int total = 0;
  in_goroutines(30, [&](int) {
    const std::scoped_lock hold(lock);
    const int before = total;
    sleep(200us);
    total = before + 1;
  });
  EXPECT_EQ(total, 30);
}

TEST(Unannounced, TheInitialiserOfAStaticMayWait) {
  static std::atomic<int> made{0};
  in_goroutines(30, [](int) {
    static const int value = [] {
#ifdef _LIBCPP_VERSION  // It takes a second goroutine on the same thread for a recursion.
      const thread_lock stay;
#endif
      sleep(10ms);
      return ++made;
    }();
    EXPECT_EQ(value, 1);
  });
}

TEST(Unannounced, AFutureMayBeSetByAGoroutineThatHasYetToRun) {
  run([] {
    for (int i = 0; i < 10; ++i) {
      std::promise<int> promise;
      std::future<int> future = promise.get_future();
      go([i, promise = std::move(promise)]() mutable { promise.set_value(i); });
      EXPECT_EQ(future.get(), i);
    }
  });
}

TEST(Preemption, NeverMovesAGoroutineOrChangesItsErrno) {
  const with_procs one(1);
  std::atomic<int> started{0};
  in_goroutines(3, [&](int i) {
    const int* const address = address_of_thread_mark();
    errno = 100 + i;
    for (++started; started != 3;) {
    }
    compute_for(15ms);
    EXPECT_EQ(address_of_thread_mark(), address);
    EXPECT_EQ(errno, 100 + i);
  });
}

TEST(Preemption, AGoroutineWokenByOneThatComputesOnStillRuns) {
  run([] {
    for (int i = 0; i < 5; ++i) {
      const chan<void> wake(1);
      std::atomic<bool> woken{false};
      wait_group group;
      group.go([&] { woken = wake.recv(); });
      sleep(100us);
      wake.send();
      while (!woken) {
      }
    }
  });
}

}  // namespace
}  // namespace weft::test
