#include <csignal>

#include "process/scenario.hpp"

namespace weft::test {
namespace {

TEST(Sanitizers, SoundCodeGetsNoReport) {
  EXPECT_TRUE(run_scenario("sanitizers", "sound", 4).succeeded());
  EXPECT_TRUE(run_scenario("sanitizers", "sound", 4, {"ASAN_OPTIONS=detect_stack_use_after_return=0"}).succeeded());
}

TEST(Sanitizers, WhatAnAbandonedGoroutineHoldsIsNoLeak) {
  for (const char* const options : {"ASAN_OPTIONS", "ASAN_OPTIONS=detect_stack_use_after_return=0"}) {
    EXPECT_TRUE(run_scenario("sanitizers", "abandoned_goroutines_hold_memory", 2, {options}).succeeded());
  }
}

#if WEFT_TEST_ASAN
TEST(Sanitizers, TheLeakCheckSurvivesGoroutinesThatRunDuringTheExit) {
  EXPECT_TRUE(run_scenario("sanitizers", "segments_end_during_the_exit", 4, {"GODEBUG=asyncpreemptoff=1"}).succeeded());
}

TEST(Sanitizers, PlantedMemoryFaultsAreReported) {
  EXPECT_TRUE(run_scenario("sanitizers", "planted_use_after_free").failed_with("heap-use-after-free", 1));
  EXPECT_TRUE(run_scenario("sanitizers", "planted_stack_overrun").failed_with("stack-buffer-overflow", 1));
  EXPECT_TRUE(run_scenario("sanitizers", "planted_leak").failed_with("detected memory leaks", 1));
}
#endif

#if WEFT_TEST_TSAN
TEST(Sanitizers, ARaceOnOnePIsReportedWithBothStacksAndGoroutines) {
  const child_result child = run_scenario("sanitizers", "planted_race", 1);
  for (const char* const part :
       {"data race", "deposit()", "audit()", " (depositor)'", " (auditor)'", "planted_race()"}) {
    EXPECT_TRUE(child.failed_with(part, 66));
  }
}
#endif

#ifdef WEFT_TEST_OPTIMISED  // Only the release build makes it.
TEST(LinkTimeOptimisation, KeepsErrnoRightWhenAGoroutineChangesThread) {
  EXPECT_TRUE(run_scenario("optimised", "", 4).succeeded());
}
constexpr const char* protected_program = WEFT_TEST_PROGRAMS "/optimised";
#else
constexpr const char* protected_program = WEFT_TEST_PROGRAMS "/system";
#endif

TEST(ControlFlowProtection, TheNotesClaimBranchTargetsButNoShadowStack) {
  const child_result notes = run_program(WEFT_TEST_READELF, {"--notes", WEFT_TEST_LIBRARY}, {"LC_ALL=C"});
  const auto claims = [&](const char* features) { return notes.out.find(features) != std::string::npos; };
  EXPECT_TRUE(claims("x86 feature: IBT\n") || claims("AArch64 feature: BTI, PAC\n")) << notes;

  const child_result program = run_program(WEFT_TEST_READELF, {"-nlW", protected_program}, {"LC_ALL=C"});
  ASSERT_TRUE(program.succeeded());
  for (const char* const unsupported : {"SHSTK", "GCS", " RWE "}) {
    EXPECT_EQ(program.out.find(unsupported), std::string::npos) << program;
  }
}

#ifdef __ARM_FEATURE_BTI_DEFAULT
TEST(ControlFlowProtection, WhenEnforcedStopsOnlyAStrayCall) {
  const child_result sound = run_scenario("branch_protection", "sound");
  if (sound.out == "unsupported\n") {
    GTEST_SKIP() << "this processor lacks branch protection";
  }
  EXPECT_TRUE(sound.succeeded());
  // A traceback would call libbacktrace, which is linked in and may have no landing pads either.
  EXPECT_TRUE(
      run_program("branch_protection", {"planted"}, {"GOTRACEBACK=none"}).failed_with("SIGILL: illegal instruction"));
}
#endif

}  // namespace
}  // namespace weft::test
