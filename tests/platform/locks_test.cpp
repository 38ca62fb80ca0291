#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <thread>

#include "platform/barrier.hpp"
#include "platform/futex.hpp"
#include "support/build.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::platform {
namespace {

using namespace std::chrono_literals;

TEST(Futex, DoesNotSleepOnAChangedWord) {
  const futex word{1};
  EXPECT_TRUE(futex_wait(word, 0));
}

TEST(Futex, TimesOutNoSoonerThanItsDeadlineAndKeepsErrno) {
  const futex word{0};
  const time_point deadline = now() + 2ms;
  errno = EDOM;
  while (futex_wait(word, 0, deadline)) {
  }
  EXPECT_EQ(errno, EDOM);
  EXPECT_GE(now(), deadline);
  EXPECT_FALSE(futex_wait(word, 0, time_point::min()));
}

TEST(WakeEvent, RemembersRingsAsOne) {
  wake_event bell;
  bell.notify();
  bell.notify();
  EXPECT_TRUE(bell.wait());
  EXPECT_FALSE(bell.wait(now() + 1ms));
}

TEST(WakeEvent, LosesNoRingAndPublishesWhatCameBefore) {
  constexpr int rounds = 1000;
  wake_event ping;
  wake_event pong;
  int ball = 0;
  const std::jthread other([&] {
    for (int i = 0; i < rounds; ++i) {
      while (!ping.wait(now() + 10us)) {  // So that timeouts race with rings.
      }
      ++ball;
      pong.notify();
    }
  });
  for (int i = 0; i < rounds; ++i) {
    ++ball;
    ping.notify();
    pong.wait();
  }
  EXPECT_EQ(ball, 2 * rounds);
}

TEST(SpinLock, Excludes) {
  constexpr int rounds = test::scaled(100'000);
  spin_lock lock;
  int total = 0;
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < rounds; ++i) {
          const std::scoped_lock hold(lock);
          ++total;
        }
      });
    }
  }
  EXPECT_EQ(total, 4 * rounds);
}

TEST(SpinLock, OutwaitsAHolderThatSleeps) {
  spin_lock lock;
  bool finished = false;
  lock.lock();
  const std::jthread other([&] {
    lock.await_release();
    EXPECT_TRUE(finished);
  });
  EXPECT_TRUE(this_thread_state().holds_lock.load());
  EXPECT_FALSE(lock.try_lock());
  std::this_thread::sleep_for(5ms);
  finished = true;
  lock.unlock();
  EXPECT_FALSE(this_thread_state().holds_lock.load());
}

// The light side counts up, and after each store reads what the heavy side has counted. If the heavy side then reads
// less than that store, and the light side did not see the heavy side's, both have missed.
TEST(AsymmetricFence, OneSideAlwaysSeesTheOther) {
  constexpr std::size_t rounds = test::scaled(5000);
  prepare_heavy_fence();
  std::atomic<std::uint64_t> light{0};
  std::atomic<std::size_t> heavy{0};
  std::vector<std::uint64_t> last_step_that_saw(rounds + 1);
  std::vector<std::uint64_t> step_seen(rounds + 1);
  {
    const std::jthread hot([&] {
      for (std::uint64_t step = 1, round = 0; round != rounds; ++step) {
        light.store(step, std::memory_order_relaxed);
        light_fence();
        round = heavy.load(std::memory_order_relaxed);
        last_step_that_saw[round] = step;
      }
    });
    while (light.load() == 0) {
      std::this_thread::yield();
    }
    for (std::size_t round = 1; round <= rounds; ++round) {
      heavy.store(round, std::memory_order_relaxed);
      heavy_fence();
      step_seen[round] = light.load(std::memory_order_relaxed);
    }
  }
  for (std::size_t round = 1; round <= rounds; ++round) {
    ASSERT_GE(step_seen[round], last_step_that_saw[round - 1]) << round;
  }
}

}  // namespace
}  // namespace weft::detail::platform
