#include <gtest/gtest.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include <weft/os/signal.hpp>

#include "diag/helpers.hpp"
#include "sched/goroutine.hpp"
#include "sched/observe.hpp"

namespace app {

[[gnu::always_inline]] inline std::vector<weft::diag::frame> ask_inline(std::size_t skip, int& line) {
  line = __LINE__ + 1;
  std::vector<weft::diag::frame> frames = weft::diag::callers(skip);
  stay();
  return frames;
}

[[gnu::noinline]] std::vector<weft::diag::frame> ask_who_calls(std::size_t skip, int& line) {
  return ask_inline(skip, line);
}

[[gnu::noinline]] void spin_until(const std::atomic<bool>& stop) {
  while (!stop.load()) {
  }
}

[[gnu::noinline]] void poll_for(int descriptor, int& outcome) {
  pollfd wanted{.fd = descriptor, .events = POLLIN, .revents = 0};
  outcome = ::poll(&wanted, 1, -1);
}

[[gnu::noinline]] void poll_announced(int descriptor, int& outcome) {
  weft::blocking([&] { poll_for(descriptor, outcome); });
  stay();
}

[[gnu::noinline]] void lock_standard_mutex(std::mutex& mutex) {
  const std::scoped_lock lock(mutex);
  stay();
}

/// Leaves frame records on the stack, where a later frame has its buffer.
[[gnu::noinline]] void write_stale_frames(int depth) {
  asm volatile("" : : "r"(__builtin_frame_address(0)));
  if (depth > 0) write_stale_frames(depth - 1);
  stay();
}

/// Its unwind rules use the frame pointer, which the kernel does not report.
[[gnu::noinline]] void read_with_frame_pointer(int descriptor) {
  std::array<char, 10'000> buffer;
  asm volatile("" : : "r"(__builtin_frame_address(0)));
  if (::syscall(SYS_read, descriptor, buffer.data(), buffer.size()) != 0) std::abort();
}

[[gnu::noinline]] void read_above_stale_frames(int descriptor) {
  write_stale_frames(100);
  read_with_frame_pointer(descriptor);
  stay();
}

[[gnu::noinline]] void wait_left(const weft::chan<void>& gate) {
  await_gate(gate);
  stay();
}

[[gnu::noinline]] void wait_right(const weft::chan<void>& gate) {
  await_gate(gate);
  asm volatile("nop");
}

[[gnu::noinline]] void rally(const weft::chan<int>& in, const weft::chan<int>& out, int depth) {
  if (depth > 0) {
    rally(in, out, depth - 1);
  } else if (const std::optional<int> ball = in.recv()) {
    out.send(*ball + 1);
  }
  stay();
}

namespace {

TEST(Stacks, CallersBeginWithTheCaller) {
  weft::run([] {
    int line = 0;
    const std::vector<weft::diag::frame> frames = ask_who_calls(0, line);
    ASSERT_GE(frames.size(), 2U);
    EXPECT_TRUE(frames[0].function.ends_with("ask_inline")) << frames[0].function;
    EXPECT_TRUE(frames[0].inlined);
    EXPECT_TRUE(frames[0].file.ends_with("stacks_test.cpp"));
    EXPECT_EQ(frames[0].line, line);
    EXPECT_EQ(frames[1].function, "app::ask_who_calls");
    EXPECT_EQ(ask_who_calls(1, line).at(0).function, "app::ask_who_calls");
    EXPECT_TRUE(ask_who_calls(1000, line).empty());
    EXPECT_EQ(weft::diag::frames_at(frames[0].pc).back().function, "app::ask_who_calls");
  });
  EXPECT_TRUE(weft::diag::frames_at(8).empty());
}

TEST(Stacks, OwnStackOnASmallStackAndOnAThread) {
  weft::run({.name = "a\tb", .stack_size = 1}, [] {
    const std::string own = weft::diag::stack();
    EXPECT_TRUE(own.starts_with("goroutine " + std::to_string(weft::goroutine_id()) + " [running, name \"a\\tb\"]:\n"))
        << own;
    EXPECT_TRUE(shows(own, "stacks_test\\.cpp:[0-9]+"));
    EXPECT_FALSE(shows(own, "^weft::"));
  });
  std::thread([] {
    EXPECT_TRUE(shows(weft::diag::stack(), "^goroutine 0 \\[running]:\n.*\n\t.*stacks_test\\.cpp"));
  }).join();
}

TEST(Stacks, LeaveOutTheRuntimesOwnGoroutines) {
  const weft::os::subscription ignored = weft::os::ignore({SIGUSR2});
  EXPECT_FALSE(shows(weft::diag::all_stacks(), "signals"));
}

TEST(Stacks, AnUnknownLevelIsAnError) {
  EXPECT_TRUE(shows(weft::diag::set_traceback("loud").error().message(), "unknown traceback level \"loud\""));
}

TEST(Stacks, StacksOfTheSameDepthAreToldApart) {
  weft::run([] {
    const weft::chan<void> gate;
    weft::wait_group group;
    for (int i = 0; i < 7; ++i) group.go([&gate, wait = i < 3 ? wait_left : wait_right] { wait(gate); });
    const std::string dump = dump_with("\\[chan receive]", 7);
    EXPECT_EQ(find_all(dump, "^app::wait_left").size(), 3U) << dump;
    EXPECT_EQ(find_all(dump, "^app::wait_right").size(), 4U);
    EXPECT_TRUE(dump.starts_with("goroutine " + std::to_string(weft::goroutine_id()) + " [running]:\n"));
    gate.close();
    group.wait();
    EXPECT_FALSE(shows(weft::diag::all_stacks(), "app::await_gate"));
  });
}

TEST(Stacks, GoOnThroughASegment) {
  weft::run([] {
    const weft::chan<void> gate;
    weft::wait_group group;
    group.go({.name = "deep"}, [&] {
      weft::with_stack(1 << 20, [&] { wait_left(gate); });
      stay();
    });
    EXPECT_GE(find_all(paragraph_with(dump_with("chan receive"), "\"deep\""), "stacks_test\\.cpp").size(), 3U);
    gate.close();
  });
}

TEST(Stacks, ShowHowLongAGoroutineHasWaited) {
  weft::run([] {
    const weft::chan<void> gate;
    std::atomic<weft::detail::goroutine*> record = nullptr;
    weft::wait_group group;
    group.go([&] {
      record = weft::detail::this_machine()->current;
      await_gate(gate);
    });
    EXPECT_FALSE(shows(dump_with("\\[chan receive"), "minutes"));
    record.load()->stamp.write(weft::detail::state_stamp::waiting_since(weft::detail::real_now() - 185s));
    EXPECT_TRUE(shows(weft::diag::all_stacks(), "\\[chan receive, 3 minutes]"));
    gate.close();
  });
}

TEST(Stacks, ShowGoroutinesThatCompute) {
  weft::run([] {
    std::atomic<bool> stop = false;
    weft::wait_group group;
    for (int i = 0; i < 2; ++i) group.go([&] { spin_until(stop); });
    const char* const each = "^app::spin_until";
    EXPECT_EQ(find_all(dump_with(each, 2), each).size(), 2U);
    stop = true;
  });
}

TEST(Stacks, LeaveBlockedThreadsAlone) {
  weft::run([] {
    std::array<int, 2> pipe{};
    ASSERT_EQ(::pipe(pipe.data()), 0);
    std::array<int, 2> outcomes{};
    weft::wait_group group;
    group.go({.name = "announced"}, [&] { poll_announced(pipe[0], outcomes[0]); });
    group.go({.name = "silent"}, [&] { poll_for(pipe[0], outcomes[1]); });
    const std::string dump = dump_with("\\[syscall", 2);
    EXPECT_TRUE(shows(paragraph_with(dump, "\"announced\""), "^app::poll_announced"));
    EXPECT_TRUE(shows(paragraph_with(dump, "\"silent\""), "^app::poll_for"));
    ::close(pipe[1]);
    group.wait();
    ::close(pipe[0]);
    EXPECT_EQ(outcomes, (std::array{1, 1}));
  });
}

TEST(Stacks, ShowTheFramesOfBlockedThreads) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  weft::wait_group group;
  group.go({.name = "locker"}, [&] { lock_standard_mutex(mutex); });
  group.go({.name = "reader"}, [&] { read_above_stale_frames(pipe[0]); });
  const std::string other_lines = "]:\n(.+\n)*";
  for (const std::string& expected :
       {"syscall, name \"locker\"" + other_lines + "app::lock_standard_mutex",
        "syscall, name \"reader\"" + other_lines + "app::read_with_frame_pointer.*\n.*\napp::read_above_stale"}) {
    EXPECT_TRUE(shows(dump_with(expected), expected));
  }
  std::string profile;
  weft::diag::write_profile("goroutine", profile, 1).value();
  EXPECT_TRUE(shows(profile, "app::lock_standard_mutex"));
  lock.unlock();
  ::close(pipe[1]);
  group.wait();
  ::close(pipe[0]);
}

TEST(Stacks, AreWholeWhileGoroutinesComeAndGo) {
  weft::run([] {
    std::atomic<bool> stop = false;
    weft::wait_group group;
    for (int pair = 0; pair < 2; ++pair) {
      group.go([&stop] {
        const weft::chan<int> there;
        const weft::chan<int> back;
        for (int turn = 0; !stop.load(); ++turn) {
          weft::go({.name = "a name that is too long to lie inside its string"}, [=] { rally(there, back, turn % 7); });
          there.send(turn);
          EXPECT_EQ(back.recv(), turn + 1);
        }
      });
    }
    for (int i = 0; i < weft::test::scaled(40); ++i) {
      const std::string dump = weft::diag::all_stacks();
      EXPECT_FALSE(shows(dump, " pc=0x"));
      EXPECT_EQ(find_all(dump, ", name ").size(), find_all(dump, ", name \"a name .* its string\"]").size()) << dump;
      weft::yield();
    }
    stop = true;
  });
}

}  // namespace
}  // namespace app
