#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "support/build.hpp"
#include "support/child.hpp"
#include "support/text.hpp"

namespace weft::test {
namespace {

/// Without the sanitizers' own handlers, which come before weft's.
child_result crash(const std::string& scenario, const std::string& setting = "GOTRACEBACK",
                   const std::string& program = "crashes") {
  const std::string handlers = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:report_signal_unsafe=0";
  return run_program(program, {scenario},
                     {"GOMAXPROCS=2", "GOTRACEBACK", "ASAN_OPTIONS=" + handlers, "TSAN_OPTIONS=" + handlers, setting});
}

constexpr const char* nil_panic = "panic: runtime error: invalid memory address or nil pointer dereference\n";
const std::string place_in_program = "\t.*/crashes\\.cpp:[1-9][0-9]*";
const std::string offset_in_function = " \\+0x[0-9a-f]+\n";

TEST(Crash, PanicShowsTheThrowAfterTheStackIsUnwound) {
  const child_result child = crash("panic");
  ASSERT_TRUE(child.failed_with("panic: overdrawn\n\ngoroutine "));
  EXPECT_EQ(child.out, "unwound\n");
  EXPECT_TRUE(shows(child.err, "^goroutine [0-9]+ \\[running, name \"teller\"]:\n.*check_balance\\(\\.\\.\\.\\)\n" +
                                   place_in_program + "\napp::withdraw\\(int\\)\n" + place_in_program +
                                   offset_in_function + "app::start_teller\\(\\)::"));
  EXPECT_TRUE(
      shows(child.err, "^created by app::start_teller in goroutine 1\n" + place_in_program + offset_in_function));
  EXPECT_FALSE(shows(child.err, "weft::|__cxa|chan receive"));
}

TEST(Crash, TheThrowSurvivesBeingCarriedElsewhere) {
  for (const char* scenario : {"through_run", "through_group", "through_segment"}) {
    const child_result child = crash(scenario);
    EXPECT_TRUE(child.failed_with("panic: overdrawn\n"));
    EXPECT_TRUE(shows(child.err, "^app::withdraw\\(int\\)$"));
  }
}

TEST(Crash, TheMainGoroutineHasNoCreator) {
  const child_result child = crash("through_run");
  EXPECT_TRUE(shows(child.err, "^goroutine 1 \\[running]:$"));
  EXPECT_FALSE(shows(child.err, "created by|goroutine 0"));
}

TEST(Crash, AnExceptionDoesNotInheritTheStackOfAnEarlierOne) {
  const child_result child = crash("after_an_earlier_throw");
  EXPECT_TRUE(child.failed_with("panic: second\n"));
  EXPECT_TRUE(shows(child.err, "after_an_earlier_throw"));
  EXPECT_FALSE(shows(child.err, "withdraw"));
}

TEST(Crash, TerminateIsAPanic) {
  const child_result child = crash("noexcept");
  EXPECT_TRUE(child.failed_with("panic: overdrawn\n"));
  EXPECT_TRUE(shows(child.err, "^app::promise_nothing"));
}

TEST(Crash, ALongStackKeepsFiftyFramesAtEachEnd) {
  const child_result child = crash("deep");
  EXPECT_EQ(find_all(child.err, "^\t").size(), 100U) << child;
  const auto elided = find_all(child.err, "^\\.\\.\\.([0-9]+) frames elided\\.\\.\\.$");
  ASSERT_EQ(elided.size(), 1U) << child;
  EXPECT_EQ(std::stoul(elided[0]) + find_all(child.err, "^app::descend").size(), 1001U);
}

TEST(Crash, OverflowShowsTheRecursionAndEveryGoroutine) {
  if (tsan) GTEST_SKIP() << "ThreadSanitizer's own record of the calls overflows too";
  const child_result child = crash("overflow");
  EXPECT_TRUE(child.failed_with("fatal error: stack overflow\n"));
  EXPECT_TRUE(shows(child.err, "^app::descend\\(int\\)\n.*\n\\.\\.\\.[0-9]+ frames elided"));
  EXPECT_TRUE(shows(child.err, "^app::await_mail"));
}

TEST(Crash, DeadlockShowsEveryGoroutine) {
  if (tsan) GTEST_SKIP() << "ThreadSanitizer has a thread of its own, which rules a deadlock out";
  const child_result child = crash("deadlock");
  EXPECT_TRUE(child.failed_with("all goroutines are asleep - deadlock!\n\ngoroutine 1 [chan receive (nil chan)]:\n"));
  EXPECT_TRUE(child.failed_with(R"( [chan receive, name "post \"office\"\n"]:)"));
  EXPECT_EQ(find_all(child.err, "^app::await_mail\\(weft::chan<int> const&\\)$").size(), 2U) << child;
  EXPECT_EQ(find_all(child.err, "^goroutine ").size(), 2U);
}

TEST(Crash, LevelsOfTraceback) {
  const std::string message = "fatal error: sync: unlock of unlocked mutex\n";
  const auto goroutines = [](const child_result& child) { return find_all(child.err, "^goroutine ").size(); };
  EXPECT_EQ(crash("fatal", "GOTRACEBACK=none").err, message);
  for (const char* single : {"GOTRACEBACK", "GOTRACEBACK=nonsense"}) {
    const child_result child = crash("fatal", single);
    EXPECT_TRUE(child.failed_with(message + "\ngoroutine 1 [running]:\napp::unlock_twice()\n"));
    EXPECT_EQ(goroutines(child), 1U);
  }
  for (const child_result& child :
       {crash("fatal", "GOTRACEBACK= All\r"), crash("fatal", "GOTRACEBACK=1"), crash("raised_level")}) {
    EXPECT_EQ(goroutines(child), 2U) << child;
    EXPECT_FALSE(shows(child.err, "^weft::"));
  }
  const child_result system = crash("fatal", "GOTRACEBACK=system");
  EXPECT_TRUE(system.failed_with("\nweft::detail::"));
  EXPECT_TRUE(shows(system.err, "^goroutine 1 gp=0x[0-9a-f]+ m=[0-9]+ mp=0x[0-9a-f]+ \\[running]:$"));
  EXPECT_TRUE(crash("fatal", "GOTRACEBACK=crash").failed_with(" m=nil [chan receive", 128 + SIGABRT));
}

TEST(Crash, ANullDereferenceIsNotRecoveredWithoutTheFlag) {
  const child_result child = crash("null");
  EXPECT_TRUE(child.failed_with(nil_panic));
  EXPECT_TRUE(shows(child.err,
                    "^\\[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x[0-9a-f]+]\n\n"
                    "goroutine 1 \\[running]:\napp::write_to\\(int\\*\\)\n" +
                        place_in_program));
}

TEST(Crash, OtherFaults) {
  EXPECT_TRUE(crash("wild").failed_with("unexpected fault address 0x40000\nfatal error: fault\n[signal SIGSEGV"));
  EXPECT_TRUE(!division_faults ||
              crash("divide").failed_with("panic: runtime error: integer divide by zero\n[signal SIGFPE"));
  EXPECT_TRUE(crash("call_nothing").failed_with("[running]:\napp::call_nothing()\n"));
  EXPECT_TRUE(crash("on_thread").failed_with("goroutine 0 [running]:\napp::write_to(int*)\n"));
  const child_result aborted = crash("abort");
  EXPECT_TRUE(aborted.failed_with("SIGABRT: abort\n"));
  EXPECT_TRUE(shows(aborted.err, "^app::await_mail"));
}

TEST(Crash, FaultsArePanicsWithNonCallExceptions) {
#if defined(__clang__)
  GTEST_SKIP() << "Clang does not let a load throw";
#endif
  const child_result child = crash("recovered", "GOTRACEBACK", "faults");
  EXPECT_TRUE(child.succeeded());
  EXPECT_EQ(find_all(child.out, "^runtime error: invalid memory address or nil pointer dereference$").size(), 3U);
  EXPECT_EQ(find_all(child.out, "^runtime error: integer divide by zero$").size(), division_faults ? 1U : 0U);
  const child_result uncaught = crash("uncaught", "GOTRACEBACK", "faults");
  EXPECT_TRUE(uncaught.failed_with(nil_panic + std::string("[signal SIGSEGV")));
  EXPECT_TRUE(uncaught.failed_with("[running]:\napp::write_to_nowhere(int&)\n"));
}

TEST(Crash, TheProgramsOwnHandlerComesFirst) { EXPECT_EQ(crash("own_handler").status, 7); }

TEST(Crash, TheReportNeedsNoHeap) {
  if (sanitized) GTEST_SKIP() << "the sanitizer reports the corruption itself";
  const child_result child = crash("corrupt_heap", "GOTRACEBACK=all");
  EXPECT_TRUE(child.failed_with("app::write_to(int*)\n"));
  EXPECT_TRUE(child.failed_with("created by app::start_bystander"));
}

TEST(Crash, TwoAtOnceGiveOneReport) {
  for (int i = 0; i < (sanitized ? 1 : 5); ++i) {
    const child_result child = crash("two_at_once", "GOTRACEBACK=all");
    EXPECT_TRUE(child.failed_with("created by app::start_bystander"));
    EXPECT_EQ(find_all(child.err, "^panic: ").size(), 1U) << child;
    EXPECT_EQ(find_all(child.err, "^goroutine ").size(), 4U) << child;
  }
}

TEST(Crash, QuitShowsGoroutinesInEveryState) {
  const child_result child = crash("quit");
  ASSERT_TRUE(child.failed_with("SIGQUIT: quit\nPC=0x"));
  for (const char* state : {"[sync.Mutex.Lock]", "[sleep]", "[sync.WaitGroup.Wait, locked to thread]", "[syscall]"}) {
    EXPECT_TRUE(child.failed_with(state));
  }
  EXPECT_EQ(find_all(child.err, "^created by app::quit in goroutine 1$").size(), 5U) << child;
  EXPECT_TRUE(shows(child.err, "^app::spin\\(\\)$"));
  EXPECT_TRUE(shows(paragraph_with(child.err, "[syscall]"), "^app::block_unannounced\\(\\)$"));
  EXPECT_FALSE(shows(child.err, "unavailable"));
}

TEST(Crash, AStrippedProgramPrintsAddressesThatResolveLater) {
  const std::string program = WEFT_TEST_PROGRAMS "/crashes";
  const std::string stripped = program + ".stripped" + std::to_string(::getpid());
  ASSERT_TRUE(run_program("/usr/bin/env", {WEFT_TEST_STRIP, "-o", stripped, program}).succeeded());
  const child_result child = crash("null", "GOTRACEBACK", stripped);
  std::filesystem::remove(stripped);
  std::vector<std::string> command = find_all(child.err, "^\t\\?:0 \\(.*stripped[0-9]+\\+(0x[0-9a-f]+)\\)$");
  ASSERT_FALSE(command.empty()) << child;
  command.insert(command.begin(), {WEFT_TEST_ADDR2LINE, "-Cfe", program});
  EXPECT_TRUE(shows(run_program("/usr/bin/env", command).out, "^app::write_to\\(int\\*\\)$"));
}

TEST(Crash, TheReportAlsoGoesToTheCrashOutput) {
  const child_result child = crash("crash_output");
  EXPECT_TRUE(child.failed_with(nil_panic));
  EXPECT_TRUE(shows(child.out, "^app::write_to"));
  EXPECT_EQ(child.out, child.err);
}

#if !WEFT_TEST_TSAN  // Its own thread rules a deadlock out.
TEST(Crash, ADeadlockIsReportedWhileRecording) {
  EXPECT_TRUE(crash("deadlock_while_recording").failed_with("all goroutines are asleep - deadlock!"));
  EXPECT_TRUE(crash("woken_by_trace_writer").succeeded());
}
#endif

TEST(LeakProfile, ListsAWaitOnANilChannelAtOnceAndNoOtherShortWait) {
  EXPECT_TRUE(shows(crash("proven_leaks").out, "^goroutineleak profile: total 1\n1 @.*\n.*\"leak\":\"proven\"}\n"));
}

TEST(SchedulerTrace, HasGosFields) {
  const std::string common =
      "^SCHED [0-9]+ms: gomaxprocs=2 idleprocs=[0-2] threads=[0-9]+ spinningthreads=[0-9]+ needspinning=0 "
      "idlethreads=[0-9]+ runqueue=[0-9]+ ";
  EXPECT_TRUE(shows(crash("scheduler_trace", "GODEBUG=schedtrace=10").err,
                    common + "\\[ [0-9]+ [0-9]+ ] schedticks=\\[ [0-9]+ [0-9]+ ]$"));
  const std::string detail = crash("scheduler_trace", "GODEBUG=schedtrace=10,scheddetail=1").err;
  EXPECT_TRUE(
      shows(detail, common + "gcwaiting=false nmidlelocked=0 stopwait=0 sysmonwait=(true|false)\n  P0: status="));
  EXPECT_TRUE(
      shows(detail, "^  P1: status=0 schedtick=[0-9]+ syscalltick=0 m=nil runqsize=0 gfreecnt=[0-9]+ timerslen=[01]$"));
  EXPECT_TRUE(shows(detail, "^  M[0-9]+: p=nil curg=nil .* spinning=false blocked=true lockedg=nil$"));
  EXPECT_TRUE(shows(detail, "^  G[0-9]+: status=4\\(chan receive\\) m=nil lockedm=nil$"));
  EXPECT_TRUE(crash("scheduler_trace", "GODEBUG=schedtrace=-1").succeeded());
}

}  // namespace
}  // namespace weft::test
