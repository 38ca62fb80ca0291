#include "platform/thread.hpp"

#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "platform/futex.hpp"
#include "platform/process.hpp"
#include "platform/random.hpp"
#include "platform/signals.hpp"
#include "support/observe.hpp"

namespace weft::detail::platform {
namespace {

using namespace std::chrono_literals;

TEST(Thread, IsBlockedOnlyWhileItSleepsWhateverItsName) {
  std::atomic<thread_id> id{};
  std::atomic<bool> computing{true};
  wake_event bell;
  std::thread other([&] {
    ::prctl(PR_SET_NAME, "a) S (b) R (");
    EXPECT_FALSE(is_main_thread());
    id = this_thread_id();
    while (computing) {
    }
    bell.wait();
  });
  EXPECT_TRUE(test::wait_until([&] { return id != thread_id{} && cpu_time(id) > 1ms && !is_blocked(id); }));
  computing = false;
  EXPECT_TRUE(test::wait_until([&] { return is_blocked(id); }));
  EXPECT_TRUE(test::wait_until([] { return count_threads() == test::status_field("Threads"); }));
  bell.notify();
  other.join();
  EXPECT_TRUE(test::wait_until([&] { return cpu_time(id) == 0ns; }));
  EXPECT_TRUE(is_main_thread());
  EXPECT_FALSE(has_main_thread_ended());
}

TEST(Thread, KnowsItsOwnStack) {
  const auto check = [] {
    const std::span<std::byte> own = this_thread_stack();
    const auto* const here = static_cast<std::byte*>(__builtin_frame_address(0));
    EXPECT_TRUE(here > own.data() && here < own.data() + own.size());
  };
  check();
  std::thread(check).join();
}

bool is_masked(int number) {
  sigset_t mask;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  return sigismember(&mask, number) == 1;
}

TEST(Thread, AWorkerHasTheProgramsSignalMaskAndAServiceTakesNoSignal) {
  static std::atomic<int> checked;
  checked = 0;
  std::thread([] {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigaddset(&mask, SIGURG);
    ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    remember_signal_mask();
  }).join();
  ASSERT_TRUE(start_thread(thread_role::worker, "worker", [] {
    EXPECT_TRUE(is_masked(SIGUSR1));
    EXPECT_FALSE(is_masked(SIGUSR2) || is_masked(SIGURG));
    ++checked;
  }));
  ASSERT_TRUE(start_thread(thread_role::service, "service", [] {
    EXPECT_TRUE(is_masked(SIGUSR2) && is_masked(SIGTERM));
    ++checked;
  }));
  EXPECT_FALSE(is_masked(SIGUSR2));
  EXPECT_TRUE(test::wait_until([] { return checked == 2; }));
}

TEST(StopTimer, FiresAgainAndAgainOnAComputingThreadUntilItIsDisarmed) {
  static std::atomic<int> stops;
  stops = 0;
  handle_stops([]() noexcept { ++stops; });
  stop_timer timer;
  timer.open();
  timer.arm(1us);
  while (stops < 3) {
  }
  timer.disarm();
  test::compute_for(1ms);
  const int before = stops;
  test::compute_for(25ms);
  EXPECT_EQ(stops, before);
  timer.close();
  static_cast<void>(std::signal(SIGURG, SIG_DFL));
}

TEST(AlternateStack, IsSharedWithAnEarlierOneAndOtherwiseRemoved) {
  const auto present = [] {
    stack_t now{};
    ::sigaltstack(nullptr, &now);
    return (now.ss_flags & SS_DISABLE) == 0 ? now.ss_sp : nullptr;
  };
  const void* const before = present();
  {
    const alternate_stack outer;
    const void* const memory = present();
    EXPECT_TRUE(outer.ready() && memory != nullptr);
    EXPECT_TRUE(alternate_stack().ready());
    EXPECT_EQ(present(), memory);
  }
  EXPECT_EQ(present(), before);
}

TEST(Random, IsUniformBelowItsBound) {
  this_thread_state().random = 1;
  std::array<int, 7> counts{};
  for (int i = 0; i < 70'000; ++i) {
    ++counts.at(random_below(counts.size()));
  }
  for (const int count : counts) {
    EXPECT_NEAR(count, 10'000, 500);
  }
}

}  // namespace
}  // namespace weft::detail::platform
