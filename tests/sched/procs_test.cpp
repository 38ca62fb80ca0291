#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "sched/helpers.hpp"
#include "support/build.hpp"
#include "support/observe.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(NumCpus, IsTheSizeOfTheAffinityMask) {
  cpu_set_t mask;
  ASSERT_EQ(::sched_getaffinity(0, sizeof mask, &mask), 0);
  EXPECT_EQ(num_cpus(), CPU_COUNT(&mask));
}

TEST(SetMaxProcs, ReturnsTheOldNumberAndOnlyReadsBelowOne) {
  on_thread_and_goroutine([] {
    const with_procs three(3);
    EXPECT_EQ(set_max_procs(5), 3);
    EXPECT_EQ(set_max_procs(0), 5);
    EXPECT_EQ(set_max_procs(-1), 5);
    EXPECT_EQ(set_max_procs(1), 5);
    EXPECT_EQ(max_procs(), 1);
  });
}

// While a P is idle nobody is preempted, so this ends only if each goroutine is given a thread.
TEST(SetMaxProcs, MorePsThanCoresAllCompute) {
  const int count = num_cpus() + 3;
  const with_procs spare(count + 1);
  std::atomic<int> computing{0};
  run([&] {
    in_goroutines(count, [&](int /*i*/) {
      ++computing;
      while (computing != count) {
      }
    });
  });
  EXPECT_EQ(computing, count);
}

TEST(SetMaxProcs, TimersOfAPThatIsGoneStillFire) {
  const with_procs many(8);
  std::atomic<int> asleep{0};
  in_goroutines(33, [&](int i) {
    if (i == 0) {
      while (asleep != 32) {
        yield();
      }
      set_max_procs(1);
    } else {
      compute_for(100us);
      ++asleep;
      sleep(10ms);
    }
  });
  EXPECT_EQ(max_procs(), 1);
}

TEST(SetMaxProcs, LosesNoWorkUnderLoadInEitherDirection) {
  const with_procs restore(max_procs());
  std::atomic<bool> resizing{true};
  std::atomic<long> sent{0};
  std::atomic<long> received{0};
  const chan<int> numbers(4);
  const auto resize = [] {
    for (int round = 0; round < 3; ++round) {
      for (const int procs : {1, 8, 2, 64, 3, 1, 4}) {
        set_max_procs(procs);
        sleep(300us);
      }
    }
  };
  wait_group consumers;
  for (int i = 0; i < 4; ++i) {
    consumers.go([&] {
      for (const int number : numbers) {
        received += number;
      }
    });
  }
  in_goroutines(9, [&](int i) {
    if (i == 0) {
      std::thread plain(resize);
      resize();
      plain.join();
      resizing = false;
    }
    while (resizing) {
      if (i == 1) {
        compute_for(2ms);
      } else if (i == 2) {
        ::usleep(200);
      } else if (i == 3) {
        const thread_lock pinned;
        sleep(50us);
      } else {
        in_goroutines(2, [](int) { yield(); });
        sleep(100us);
      }
      numbers.send(i);
      sent += i;
    }
  });
  numbers.close();
  consumers.wait();
  EXPECT_EQ(received, sent);
}

TEST(SetMaxProcs, WakesEveryThreadThatGetsOneOfTheNewPs) {
  const with_procs one(1);
  std::atomic<bool> resizing{true};
  wait_group all;
  for (int i = 0; i < 16; ++i) {
    all.go([&] {
      while (resizing) {
        const thread_lock pinned;
        sleep(20us);
        compute_for(20us);
      }
    });
  }
  for (int round = 0; round < scaled(30); ++round) {
    set_max_procs(16);
    set_max_procs(1);
    std::this_thread::sleep_for(500us);
  }
  resizing = false;
  all.wait();
  EXPECT_EQ(max_procs(), 1);
}

TEST(SetMaxThreads, ReturnsTheOldLimitAndOnlyReadsBelowOne) {
  EXPECT_EQ(set_max_threads(500), 10'000);
  EXPECT_EQ(set_max_threads(0), 500);
  EXPECT_EQ(set_max_threads(10'000), 500);
}

}  // namespace
}  // namespace weft::test
