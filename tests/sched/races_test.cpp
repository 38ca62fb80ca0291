// Interleavings that once went wrong. The scenarios are in programs/races.cpp.
#include <gtest/gtest.h>

#include <string>

#include "support/build.hpp"
#include "support/child.hpp"

namespace weft {
namespace {

test::child_result run_race(const std::string& scenario, int procs) {
  return test::run_program("races", {scenario}, {"GOMAXPROCS=" + std::to_string(procs)});
}

TEST(Races, TimersThatAreAlwaysDueDoNotStarveTheRing) { EXPECT_TRUE(run_race("due_timers", 1).succeeded()); }

TEST(Races, SlowHandOffsDoNotStarveTheBacklog) { EXPECT_TRUE(run_race("slow_ticks", 1).succeeded()); }

TEST(Races, ALoanEndsWhenItsLenderParks) { EXPECT_TRUE(run_race("abandoned_loan", 1).succeeded()); }

TEST(Races, LendersDoNotStarveAPreemptedGoroutine) { EXPECT_TRUE(run_race("lenders_first", 1).succeeded()); }

TEST(Races, ALoanDoesNotUseUpTheBacklogsTurn) { EXPECT_TRUE(run_race("turns_during_loans", 1).succeeded()); }

TEST(Races, APinnedYieldDoesNotKeepASurplusP) { EXPECT_TRUE(run_race("pinned_yield", 2).succeeded()); }

TEST(Races, ANotificationDoesNotEndAWaitInUnlock) { EXPECT_TRUE(run_race("unlock_that_waits", 1).succeeded()); }

TEST(Races, ANewKeeperDoesNotTakeTheInterruptOfTheLast) { EXPECT_TRUE(run_race("two_keepers", 2).succeeded()); }

TEST(Races, SysmonsOwnSleepIsNotThreadExhaustion) { EXPECT_TRUE(run_race("work_after_long_sleep", 2).succeeded()); }

TEST(Races, ExitDoesNotTakeABusySectionForAStoppedThread) { EXPECT_TRUE(run_race("exit_in_runtime", 2).succeeded()); }

#if !WEFT_TEST_TSAN  // There the deepest frames are the sanitizer's own, which hold its locks.
TEST(Races, AnOverflowInsideASwitchIsNamed) {
  EXPECT_TRUE(run_race("overflow_in_switch", 1).failed_with("fatal error: stack overflow"));
}
#endif

}  // namespace
}  // namespace weft
