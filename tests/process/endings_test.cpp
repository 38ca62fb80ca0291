#include "process/scenario.hpp"

namespace weft::test {
namespace {

/// These end in a race with running goroutines, so once proves little.
void expect_always_prints(const char* scenario, const char* text, int runs) {
  for (int run = 0; run < scaled(runs); ++run) {
    ASSERT_TRUE(printed(run_scenario("endings", scenario, 1 << (run % 3)), text));
  }
}

TEST(Exit, StopsGoroutinesBeforeStaticsAreDestroyed) {
  expect_always_prints("return_from_main", "destroyed", 30);
  expect_always_prints("exit_from_goroutine", "destroyed", 15);
  expect_always_prints("exit_from_thread", "destroyed", 15);
}

TEST(Exit, ADestructorMayJoinAGoroutine) {
  expect_always_prints("destructor_joins", "joined", 30);
  expect_always_prints("destructor_joins_on_goroutine", "joined", 15);
  expect_always_prints("destructor_is_the_first_use", "joined", 3);
}

TEST(Exit, ADestructorMayWaitForAGoroutineOutsideWeft) {
  expect_always_prints("destructor_waits_outside_weft", "joined", 3);
  expect_always_prints("destructor_needs_a_lock", "joined", 3);
}

TEST(Exit, GoroutinesStayStoppedWhileADestructorSleeps) {
  EXPECT_TRUE(printed(run_scenario("endings", "destructor_sleeps"), "0 wakes"));
}

TEST(Exit, IsNotHeldUpByAGoroutineStoppedInsideStdio) {
  expect_always_prints("exit_while_a_stopped_goroutine_prints", "", 15);
}

TEST(Exit, WeftsOwnFlushesAndDestroysNothing) {
  const child_result child = run_scenario("endings", "quick_exit");
  EXPECT_EQ(child.status, 7);
  EXPECT_EQ(child.out, "stream stdio");
}

TEST(Fatal, AnExceptionThatLeavesAGoroutineIsAPanic) {
  const child_result child = run_scenario("endings", "uncaught_exception");
  EXPECT_TRUE(child.failed_with("panic: boom\n"));
  EXPECT_EQ(child.out, "last words");
}

TEST(Fatal, MisuseIsNamed) {
  EXPECT_TRUE(run_scenario("endings", "nil_pointer").failed_with("fatal error: go of nil func value\n"));
  EXPECT_TRUE(run_scenario("endings", "nil_function").failed_with("fatal error: go of nil func value\n"));
  EXPECT_TRUE(
      run_scenario("endings", "swallowed_goexit").failed_with("fatal error: goexit was caught and not rethrown"));
#if WEFT_TEST_THREAD_EXIT && !WEFT_TEST_TSAN  // That makes its own objection first.
  EXPECT_TRUE(run_scenario("endings", "pthread_exit").failed_with("use weft::goexit"));
#endif
}

// ThreadSanitizer has a thread of its own, which for all that weft knows could wake a goroutine.
#if !WEFT_TEST_TSAN
TEST(Deadlock, IsReportedOnceNothingCanWakeAnything) {
  for (const char* const scenario :
       {"deadlock", "deadlock_with_a_history", "deadlock_once_a_thread_ends", "deadlock_of_threads"}) {
    for (const int procs : {1, 4}) {
      EXPECT_TRUE(
          run_scenario("endings", scenario, procs).failed_with("fatal error: all goroutines are asleep - deadlock!\n"));
    }
  }
}

TEST(Deadlock, GoexitOfMainLetsTheOthersFinishFirst) {
  const child_result child = run_scenario("endings", "goexit_of_main");
  EXPECT_TRUE(child.failed_with("fatal error: no goroutines (main called runtime.Goexit) - deadlock!\n"));
  EXPECT_EQ(child.out, "outlived main");
}

TEST(Deadlock, IsNotReportedWhileAnythingCanWakeAGoroutine) {
  EXPECT_TRUE(run_scenario("endings", "no_false_alarm").succeeded());
}
#endif

}  // namespace
}  // namespace weft::test
