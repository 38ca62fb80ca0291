#include <csignal>

#include "process/scenario.hpp"

namespace weft::test {
namespace {

child_result procs_with(const std::string& setting) { return run_scenario("system", "print_procs", 1, {setting}); }

TEST(Gomaxprocs, APositiveNumberCounts) {
  EXPECT_TRUE(printed(procs_with("GOMAXPROCS=37"), "37"));
  EXPECT_TRUE(printed(procs_with("GOMAXPROCS= +37\r\n"), "37"));
  EXPECT_TRUE(printed(procs_with("GOMAXPROCS=5000"), "1024"));
}

TEST(Gomaxprocs, AnythingElseMeansTheDefault) {
  const std::string by_default = procs_with("GOMAXPROCS").out;
  ASSERT_GE(std::stoi(by_default), 1);
  for (const std::string value : {"", "0", "-37", "many", "37x", "37.5", "0x25", "4294967333"}) {
    EXPECT_TRUE(printed(procs_with("GOMAXPROCS=" + value), by_default));
  }
}

TEST(Gomaxprocs, TheDefaultCanBeRestored) {
  EXPECT_TRUE(run_scenario("system", "default_procs_return", 5).succeeded());
}

TEST(Runtime, StartsOnlyWhenItIsNeeded) { EXPECT_TRUE(run_scenario("system", "starts_at_first_use").succeeded()); }

TEST(Fork, BeforeFirstUseLeavesWeftToBoth) { EXPECT_TRUE(run_scenario("system", "fork_before_first_use").succeeded()); }

TEST(Fork, ThenExecWorksUnderLoad) { EXPECT_TRUE(run_scenario("system", "fork_and_exec_under_load").succeeded()); }

// LeakSanitizer warns of the threads that the child does not have.
TEST(Fork, ThenExitWorks) {
  EXPECT_TRUE(run_scenario("system", "fork_and_exit", 2, {"LSAN_OPTIONS=detect_leaks=0"}).succeeded());
}

TEST(Fork, ThenUsingWeftIsAClearFatalError) {
  EXPECT_TRUE(
      run_scenario("system", "use_after_fork").failed_with("fatal error: weft was used in the child of a fork", 0));
}

TEST(Signals, AFaultThatIsNoOverflowIsReportedAsAFault) {
  for (const char* const scenario : {"fault", "sent_fault"}) {
    const child_result child = run_scenario("system", scenario);
    EXPECT_TRUE(sanitized ? child.failed_with("Sanitizer: SEGV", asan ? 1 : 66)
                          : child.failed_with("SIGSEGV: segmentation violation"));
  }
}

TEST(Signals, HandlersFromBeforeWeftKeepWorking) {
  EXPECT_TRUE(run_scenario("system", "earlier_fault_handler_mends").succeeded());
  EXPECT_TRUE(run_scenario("system", "earlier_fault_handler_reports").failed_with("reported", 128 + SIGSEGV));
  EXPECT_TRUE(run_scenario("system", "earlier_urgent_handler", 1).succeeded());
}

TEST(Signals, OneThatTheProgramBlockedStaysBlocked) {
  EXPECT_TRUE(run_scenario("system", "sigwait_gets_the_signal").succeeded());
}

const std::string plugin = WEFT_TEST_PROGRAMS "/plugin.so";

TEST(Plugin, MayBeUnloadedWhileItsGoroutinesRun) { EXPECT_TRUE(printed(run_scenario("plugin_host", plugin), "42")); }

TEST(Plugin, MayRunGoroutinesWhileItIsBeingLoaded) {
  EXPECT_TRUE(printed(run_scenario("plugin_host", plugin, 2, {"RUN_WHILE_LOADING=1"}), "84"));
}

}  // namespace
}  // namespace weft::test
