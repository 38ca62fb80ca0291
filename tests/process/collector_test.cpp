#include <gmock/gmock.h>

#include <sstream>

#include "base/check.hpp"
#include "support/build.hpp"
#include "support/child.hpp"

namespace weft {
namespace {

test::child_result run_collector(const std::string& scenario, const std::vector<std::string>& environment = {}) {
  return test::run_program("collector", {scenario}, environment, std::chrono::seconds(200));
}

TEST(Collector, AMalformedMemoryLimitIsFatalAtStart) {
  EXPECT_TRUE(run_collector("nothing", {"GOMEMLIMIT=1GB"}).failed_with("malformed GOMEMLIMIT \"1GB\"; give a whole"));
}

TEST(Collector, FollowsTheEnvironment) {
  EXPECT_TRUE(run_collector("memory_limit", {"GOMEMLIMIT=32MiB", "GOGC=off"}).succeeded());
  EXPECT_TRUE(run_collector("collection_off", {"GOGC=off"}).succeeded());
  EXPECT_THAT(run_collector("one_cycle", {"GODEBUG=gctrace=1"}).err,
              testing::ContainsRegex("^gc 1 @.* [12]->2->2 MB, 4 MB goal, 0 MB roots, [0-9]+ P \\(forced\\)\n$"));
}

TEST(Collector, WorksAndRunsOutCleanlyUnderALimitOnAddresses) {
  if (test::sanitized || detail::checked_build) {
    GTEST_SKIP() << "a sanitizer needs terabytes of addresses, and the audit is slow on so large a heap";
  }
  EXPECT_TRUE(run_collector("long_list").succeeded());
  EXPECT_TRUE(run_collector("out_of_memory").succeeded());
}

TEST(Collector, KeepsMemoryBounded) {
  for (const char* scenario : {"slow_destructors", "sleeping_destructors", "owned_memory",
                               "memory_acquired_without_allocating", "unrelated_memory", "finalizer_records"}) {
    EXPECT_TRUE(run_collector(scenario).succeeded()) << scenario;
  }
  if (!test::tsan) {
    EXPECT_TRUE(run_collector("gives_memory_back").succeeded());
  }
}

TEST(Collector, AddressSanitizerReportsTheUseOfACollectedObject) {
  if (!test::asan) {
    GTEST_SKIP() << "needs AddressSanitizer";
  }
  EXPECT_TRUE(run_collector("use_after_collection").failed_with("use-after-poison", 1));
}

TEST(Collector, TheAuditNamesBothEndsOfAMissedEdge) {
  const test::child_result child = run_collector("missed_edge", {"GODEBUG=gccheckmark=1"});
  EXPECT_TRUE(child.failed_with("fatal error: checkmark found unmarked object"));
  EXPECT_THAT(child.err, testing::ContainsRegex("marked object at 0x.* offset 0, to the unmarked object at 0x"));
}

TEST(Collector, TheHeapProfileCountsObjectsAndShowsThoseThatHoldRoots) {
  const test::child_result child = run_collector("exact_profile", {"GODEBUG=memprofilerate=1"});
  EXPECT_TRUE(child.succeeded());
  EXPECT_THAT(child.out, testing::StartsWith("heap profile: 107: 1768 [307: 4968]"));
  EXPECT_THAT(child.out,
              testing::ContainsRegex("\n# labels: \\{\"holds\":\"roots\"\\}(\n#[^\n]*)+make_leaking_cycles"));
  EXPECT_EQ(child.out.find("holds"), child.out.rfind("holds"));
}

TEST(Collector, SamplesAllocationsWithoutBias) {
  // Each of two places makes 2 MiB, so it expects 2,048 samples, give or take 45.
  std::istringstream profile(run_collector("sampled_profile", {"GODEBUG=memprofilerate=1024"}).out);
  std::vector<int> counts;
  for (std::string line; std::getline(profile, line);) {
    if (line.starts_with("0: 0 [")) {
      counts.push_back(std::stoi(line.substr(6)));
    }
  }
  const auto plausible = testing::AllOf(testing::Gt(1700), testing::Lt(2400));
  EXPECT_THAT(counts, testing::ElementsAre(plausible, plausible));
}

// Readers scale each line by its mean size, which would be wrong for both.
TEST(Collector, KeepsSmallAndHugeSamplesOfOnePlaceApart) {
  EXPECT_THAT(run_collector("mixed_profile", {"GODEBUG=memprofilerate=1024"}).out,
              testing::AllOf(testing::ContainsRegex(": [0-9]+ \\[16: 16[0-9]{6}\\] @"),
                             testing::ContainsRegex(": [0-9]+ \\[[0-9]{4}: [0-9]{5,6}\\] @")));
}

TEST(Collector, ShowsItsCyclesInTracesAndMetrics) {
  const test::child_result child = run_collector("traced_cycle");
  EXPECT_TRUE(child.succeeded());
  EXPECT_THAT(child.out, testing::AllOf(testing::HasSubstr("GC mark"), testing::HasSubstr("GC sweep")));
}

TEST(Collector, MisuseIsFatal) {
  EXPECT_TRUE(run_collector("second_finalizer").failed_with("runtime.SetFinalizer: finalizer already set"));
  EXPECT_TRUE(run_collector("concurrent_map_writes").failed_with("fatal error: concurrent map writes"));
}

TEST(Collector, HidesNoDeadlockAndSurvivesExit) {
  if (!test::tsan) {  // Its own thread rules a deadlock out.
    EXPECT_TRUE(run_collector("deadlock").failed_with("all goroutines are asleep"));
  }
  for (const char* procs : {"GOMAXPROCS=1", "GOMAXPROCS=4"}) {
    EXPECT_TRUE(run_collector("exit_while_busy", {procs}).succeeded());
  }
}

TEST(Collector, KeepsRootsWhileTheirShadowSlotsAreGivenBack) {
  for (const char* debug : {"GODEBUG=gccheckmark=1", "GODEBUG=gccheckmark=1,membarrier=0"}) {
    EXPECT_TRUE(run_collector("roots_come_and_go", {debug}).succeeded());
  }
}

}  // namespace
}  // namespace weft
