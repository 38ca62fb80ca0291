// Scenarios that mostly wait for seconds to pass. They all run at once, and in one build.
#include <future>
#include <map>

#include "process/scenario.hpp"

#ifdef NDEBUG

namespace weft::test {
namespace {

class AfterSeconds : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    const auto start = [](const char* name, const char* program, const char* scenario,
                          const std::vector<std::string>& environment = {}) {
      children[name] = std::async(std::launch::async, run_scenario, program, scenario, 2, environment);
    };
    start("burst", "stacks", "burst");
    start("burst with scarce guards", "stacks", "burst", {"GODEBUG=guardregions=0"});
    start("shrink", "stacks", "shrink_stacks");
    start("polling destructor", "endings", "destructor_polls");
    start("idle", "system", "idle", {"GOMAXPROCS"});
    start("limit", "preemption", "thread_limit_exhausted");
    start("refusal", "preemption", "threads_refused_for_good");
    start("default", "system", "affinity_is_followed", {"GOMAXPROCS"});
    start("chosen", "system", "affinity_is_ignored");
    start("not updated", "system", "affinity_is_ignored", {"GOMAXPROCS", "GODEBUG=updatemaxprocs=0"});
  }

  static void TearDownTestSuite() { children.clear(); }

  static inline std::map<std::string, std::future<child_result>> children;
};

TEST_F(AfterSeconds, TheMemoryAndThreadsOfABurstAreGivenBack) {
  EXPECT_TRUE(children["burst"].get().succeeded());
  EXPECT_TRUE(children["burst with scarce guards"].get().succeeded());
}

TEST_F(AfterSeconds, AWaitingGoroutineGivesBackThePagesBelowItsStackPointer) {
  EXPECT_TRUE(children["shrink"].get().succeeded());
}

TEST_F(AfterSeconds, GoroutinesResumeForAStaticDestructorThatPolls) {
  EXPECT_TRUE(printed(children["polling destructor"].get(), "joined"));
}

TEST_F(AfterSeconds, NoThreadOfAnIdleProgramWakes) { EXPECT_TRUE(children["idle"].get().succeeded()); }

TEST_F(AfterSeconds, WorkThatCanGetNoThreadIsAFatalError) {
  EXPECT_TRUE(children["limit"].get().failed_with("program exceeds 3-thread limit\nfatal error: thread exhaustion\n"));
  EXPECT_TRUE(children["refusal"].get().failed_with("limit of threads or of memory\nfatal error: thread exhaustion"));
}

TEST_F(AfterSeconds, OnlyTheDefaultNumberOfPsFollowsTheAffinity) {
  EXPECT_TRUE(printed(children["default"].get(), "1"));
  EXPECT_TRUE(printed(children["chosen"].get(), "2"));
  EXPECT_TRUE(printed(children["not updated"].get(), run_scenario("system", "print_procs", 1, {"GOMAXPROCS"}).out));
}

}  // namespace
}  // namespace weft::test

#endif
