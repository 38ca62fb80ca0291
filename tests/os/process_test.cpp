#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "support/actor.hpp"
#include "support/io.hpp"
#include "weft/os.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

std::string output_of(os::command what) {
  std::string text;
  what.out = what.err = text;
  EXPECT_EQ(os::start(what).value().wait({}).value().code, 0) << text;
  return text;
}

bool is_reaped(int pid) { return ::waitpid(pid, nullptr, WNOHANG) == -1 && errno == ECHILD; }

TEST_ANYWHERE(Process, GetsItsArgumentsAsTheyAre) {
  EXPECT_EQ(output_of({.args = {"printf", "[%s]", "a b", "", "$HOME", "*", "; exit 1", "\xff\n"}}),
            "[a b][][$HOME][*][; exit 1][\xff\n]");
  EXPECT_EQ(output_of({.args = {"env"}, .env = {"A=b c"}}), "A=b c\n");
  EXPECT_EQ(output_of({.args = {"pwd"}, .dir = "/proc"}), "/proc\n");
  EXPECT_EQ(output_of({.args = {"sh", "-c", "echo 1; echo 2 >&2; cat; echo 3"}}), "1\n2\n3\n");
}

TEST_ANYWHERE(Process, ReportsHowItEnded) {
  const os::process failing = os::start({.args = {"sh", "-c", "exit 3"}}).value();
  in_parallel(3, [&](int) { EXPECT_EQ(failing.wait(), (os::exit_status{3, 0})); });
  EXPECT_TRUE(is_reaped(failing.pid()));
  EXPECT_EQ(failing.kill().error().message(), "kill sh: process already finished");

  const os::process sleeper = os::start({.args = {"sleep", "100"}}).value();
  EXPECT_EQ(sleeper.wait(context().with_timeout(1ms)).error(), errc::deadline_exceeded);
  EXPECT_EQ(sleeper.kill(-1).error(), std::errc::invalid_argument);
  EXPECT_TRUE(sleeper.kill(SIGTERM));
  EXPECT_EQ(sleeper.wait(), (os::exit_status{-1, SIGTERM}));
}

TEST_ANYWHERE(Process, IsKilledAndReapedWhenCancelledOrDropped) {
  const cancel_context ctx = context().with_cancel();
  std::string text;
  const os::process cancelled = os::start(ctx, {.args = {"sleep", "100"}, .out = text}).value();
  ctx.cancel();
  EXPECT_EQ(cancelled.wait().signal, SIGKILL);
  EXPECT_EQ(os::start(ctx, {.args = {"true"}}).error(), errc::canceled);
  const int dropped = os::start({.args = {"sleep", "100"}}).value().pid();
  EXPECT_TRUE(is_reaped(dropped));
}

TEST_ANYWHERE(Process, StreamsMoreThanAPipeHolds) {
  const std::string text = pattern(500'000);
  EXPECT_TRUE(output_of({.args = {"cat"}, .in = text}) == text);
  EXPECT_EQ(output_of({.args = {"head", "-c", "1"}, .in = text}), "0");  // It need not read it all.
}

TEST_ANYWHERE(Process, TalksThroughPipes) {
  const os::pipe_ends in = os::pipe().value();
  const os::pipe_ends out = os::pipe().value();
  const os::process child = os::start({.args = {"cat"}, .in = in.reader, .out = out.writer}).value();
  out.writer.close();
  EXPECT_TRUE(in.writer.write("ping"));
  EXPECT_EQ(read_once(out.reader), "ping");
  in.writer.close();
  EXPECT_EQ(read_once(out.reader), "<EOF>");
  EXPECT_TRUE(child.wait().success());
  EXPECT_EQ(os::start({.args = {"cat"}, .out = out.writer}).error(), errc::closed);
}

TEST_ANYWHERE(Process, AFailureToKeepItsOutputIsReported) {
  struct full {
    static result<void> write(std::string_view /*data*/) { return std::errc::no_space_on_device; }
  };
  const os::process child = os::start({.args = {"yes"}, .out = full()}).value();
  EXPECT_EQ(child.wait({}).error().message(), "wait for yes: no space left on device");
  EXPECT_EQ(child.wait().signal, SIGPIPE);
}

TEST_ANYWHERE(Process, ThatCannotStartSaysWhyAndLeaksNothing) {
  const scratch_directory directory;
  EXPECT_TRUE(os::create(directory / "script", 0700)->write("true\n"));
  EXPECT_TRUE(os::create(directory / "data", 0600));
  static_cast<void>(os::pipe());  // Starts the poller.
  const int before = count_descriptors();
  const auto failure = [](const os::command& what) { return os::start(what).error().message(); };
  EXPECT_EQ(failure({.args = {"no such program"}, .in = "x"}), "start no such program: no such file or directory");
  EXPECT_EQ(failure({.args = {directory / "data"}}), "start " + directory / "data: permission denied");
  EXPECT_EQ(failure({.args = {directory / "script"}}), "start " + directory / "script: exec format error");
  EXPECT_EQ(failure({.args = {"true"}, .dir = directory / "data"}),
            "start true: chdir " + directory / "data: not a directory");
  EXPECT_EQ(failure({}), "start: no program was named");
  EXPECT_EQ(os::start({.args = {"echo", std::string(1, '\0')}}).error(), std::errc::invalid_argument);
  EXPECT_EQ(output_of({.args = {"cat"}, .in = "x"}), "x");
  EXPECT_LE(count_descriptors(), before);
}

TEST_ANYWHERE(Process, InheritsNoDescriptorAndNoBlockedSignal) {
  const os::file leaked = os::adopt(::open("/dev/null", O_RDONLY)).value();  // NOLINT(android-cloexec-open)
  EXPECT_EQ(output_of({.args = {"ls", "/proc/self/fd"}}), "0\n1\n2\n3\n");   // The last is the directory.

  const thread_lock pinned;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  EXPECT_EQ(output_of({.args = {"grep", "SigBlk", "/proc/self/status"}}), "SigBlk:\t0000000000000000\n");
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

TEST(Process, StartsUnderLoad) {
  std::atomic<bool> done = false;
  wait_group load;
  load.go([&] {
    for (const link both; !done; yield()) {
      EXPECT_TRUE(both.client.write(std::string(200, 'x')));
      EXPECT_EQ(read_once(both.server).size(), 200U);
    }
  });
  in_parallel(8, [](int worker) {
    for (int i = 0; i < scaled(25); ++i) {
      const std::string text = std::to_string(worker * 100 + i);
      EXPECT_EQ(output_of({.args = {"cat"}, .in = text}), text);
    }
  });
  done = true;
}

TEST(Process, GetsTheLastValueOfAVariableAndItsDirectoryInPwd) {
  EXPECT_EQ(output_of({.args = {"env"}, .env = {"A=1", "B=2", "", "A=3"}}), "B=2\nA=3\n");
  EXPECT_EQ(output_of({.args = {"printenv", "PWD"}, .dir = "/proc/sys/../"}), "/proc\n");
}

TEST(Process, IsNotFoundThroughARelativePathEntry) {
  const scratch_directory directory;
  EXPECT_TRUE(os::create(directory / "program", 0700)->write("#!/bin/sh\n"));
  const std::string original_path(detail::environment("PATH"));
  const auto start_with_path = [&](const std::string& path) {
    ::setenv("PATH", path.c_str(), 1);                                         // NOLINT(concurrency-mt-unsafe)
    const defer restore{[&] { ::setenv("PATH", original_path.c_str(), 1); }};  // NOLINT(concurrency-mt-unsafe)
    return os::start({.args = {"program"}, .dir = directory / ""}).error();
  };
  EXPECT_EQ(start_with_path(":."), std::errc::no_such_file_or_directory);
  EXPECT_EQ(start_with_path(std::filesystem::relative(directory / "")), std::errc::permission_denied);
  EXPECT_FALSE(start_with_path(":" + directory / ""));
}

TEST_ANYWHERE(Process, WithLostOutputIsNoSuccess) {
  struct full_sink {
    static bool write(std::string_view /*data*/) { return false; }
  };
  EXPECT_EQ(os::start({.args = {"echo"}, .out = full_sink()})->wait(), (os::exit_status{-1, 0}));

  const cancel_context ctx = context().with_cancel();
  const os::pipe_ends input = os::pipe().value();  // Its end ends the grandchild.
  const os::process child =
      os::start(ctx, {.args = {"sh", "-c", "exec 3<&0; cat <&3 &"}, .in = input.reader, .out = io::discard()}).value();
  EXPECT_TRUE(wait_until([&] { return !child.kill(0); }, [] { sleep(1ms); }));
  ctx.cancel();
  EXPECT_EQ(child.wait({}).error(), errc::canceled);
}

TEST_ANYWHERE(Process, WaitDelayAndAGroupDealWithGrandchildren) {
  const os::pipe_ends inherited = os::pipe().value();
  int pid = 0;
  {
    const os::process child = os::start({.args = {"sh", "-c", "sleep 100 &"},
                                         .out = io::discard(),
                                         .err = inherited.writer,
                                         .new_process_group = true,
                                         .wait_delay = 1ms})
                                  .value();
    pid = child.pid();
    inherited.writer.close();
    EXPECT_EQ(child.wait({}).error().message(), "wait for sh: wait_delay expired before the output was closed");
    EXPECT_EQ(::getpgid(pid), pid);
    EXPECT_TRUE(child.kill(SIGTERM));
    EXPECT_EQ(read_once(inherited.reader), "<EOF>");
  }
  EXPECT_TRUE(is_reaped(pid));
  EXPECT_TRUE(os::start({.args = {"echo"}, .out = io::discard(), .wait_delay = 1h})->wait().success());
}

}  // namespace
}  // namespace weft::test
