#include <csignal>

#include "process/scenario.hpp"

namespace weft::test {
namespace {

#if !WEFT_TEST_TSAN  // Its own thread might yet wake a goroutine.
TEST(Io, ThatHasEndedDoesNotHideADeadlock) {
  EXPECT_TRUE(
      run_scenario("io", "deadlock_after_io").failed_with("fatal error: all goroutines are asleep - deadlock!"));
}
#endif

TEST(Io, WaitingForTheOutsideIsNoDeadlock) { EXPECT_TRUE(run_scenario("io", "no_false_deadlock").succeeded()); }

#if !WEFT_TEST_ASAN  // The check of virtual calls that comes with it needs two free descriptors.
TEST(Io, ALackOfDescriptorsIsAnErrorThatPasses) {
  EXPECT_TRUE(run_scenario("io", "out_of_descriptors").succeeded());
  EXPECT_TRUE(run_scenario("io", "poller_starts_late").succeeded());
}
#endif

TEST(Io, NeedsNoRecentSystemCall) {
  EXPECT_TRUE(run_scenario("io", "old_kernel", 1).succeeded());
  EXPECT_TRUE(run_scenario("io", "strict_container").succeeded());
}

TEST(Io, ChildrenHoldNoThread) { EXPECT_TRUE(run_scenario("io", "children_hold_no_thread").succeeded()); }

TEST(Io, AChildThatTheSystemReapedIsAnError) {
  EXPECT_TRUE(run_scenario("io", "children_reaped_by_the_system").succeeded());
}

TEST(Io, ABrokenStandardOutputKillsUnlessSubscribed) {
  EXPECT_TRUE(run_scenario("io", "broken_output").failed_with("", 128 + SIGPIPE));
  EXPECT_TRUE(run_scenario("io", "broken_output_subscribed").succeeded());
}

TEST(Io, ASignalKillsAgainAfterTheStop) {
  EXPECT_TRUE(run_scenario("io", "second_signal").failed_with("survived the first", 128 + SIGTERM));
}

TEST(Io, StandardStreamsArePolledAndLeftBlocking) {
  EXPECT_TRUE(printed(run_scenario("io", "standard_streams"), "typed"));
}

TEST(Io, PreemptionStaysTheRuntimesOwnSignal) { EXPECT_TRUE(run_scenario("io", "every_signal", 1).succeeded()); }

}  // namespace
}  // namespace weft::test
