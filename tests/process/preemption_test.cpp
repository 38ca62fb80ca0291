#include "process/scenario.hpp"

namespace weft::test {
namespace {

TEST(Preemption, ALoopAPairAndASleeperShareOneP) {
  EXPECT_TRUE(run_scenario("preemption", "starvation", 1).succeeded());
  EXPECT_TRUE(run_scenario("preemption", "starvation", 1, {"GODEBUG=membarrier=0"}).succeeded());
}

TEST(Preemption, ReallyStopsTheThread) {
  EXPECT_TRUE(run_scenario("preemption", "two_loops_on_one_p_take_turns", 1).succeeded());
}

TEST(Preemption, WithoutTheSignalNobodyStarvesEither) {
  EXPECT_TRUE(run_scenario("preemption", "no_stop_signal", 1, {"GODEBUG=asyncpreemptoff=1"}).succeeded());
}

TEST(Preemption, AGoroutineThatMasksTheSignalHoldsUpNeitherOthersNorExit) {
  EXPECT_TRUE(run_scenario("preemption", "masked_stop_signal", 1).succeeded());
}

TEST(Preemption, ACrowdOfEndlessLoopsAllMakeProgress) {
  EXPECT_TRUE(run_scenario("preemption", "many_endless_loops").succeeded());
}

TEST(Preemption, NeverMakesACallFailWithEintr) {
  EXPECT_TRUE(run_scenario("preemption", "no_interrupted_call").succeeded());
}

TEST(Preemption, IsSafeInsideTheCLibrarysLocks) {
  for (const char* const scenario : {"inside_malloc", "inside_stdio", "inside_unwinder", "inside_loader"}) {
    for (const int procs : {1, 2}) {
      EXPECT_TRUE(run_scenario("preemption", scenario, procs, {"MALLOC_ARENA_MAX=1"}).succeeded());
    }
  }
}

#ifdef NDEBUG  // It takes seconds, so one build runs it.
TEST(Preemption, AThousandBusyGoroutinesFinishOnFewThreads) {
  const child_result child = run_scenario("preemption", "thousand_busy");
  ASSERT_TRUE(child.succeeded());
  EXPECT_LT(std::stoi(child.out), 50);  // A hundred of them outlast a slice.
}
#endif

TEST(Threads, SparesAreReused) { EXPECT_TRUE(run_scenario("preemption", "spare_threads_are_reused", 1).succeeded()); }

TEST(Threads, AtTheLimitWorkQueues) {
  for (const int procs : {1, 8}) {
    EXPECT_TRUE(run_scenario("preemption", "work_queues_at_the_thread_limit", procs).succeeded());
    EXPECT_TRUE(run_scenario("preemption", "one_thread_is_enough", procs).succeeded());
  }
}

TEST(Threads, EndlessLoopsDoNotTakeTheLastOnes) {
  for (const int procs : {1, 2, 16}) {
    EXPECT_TRUE(run_scenario("preemption", "endless_loops_at_the_thread_limit", procs).succeeded()) << procs;
  }
  EXPECT_TRUE(run_scenario("preemption", "endless_loops_when_threads_are_refused").succeeded());
}

TEST(Threads, WhileTheSystemRefusesThemWorkQueues) {
  EXPECT_TRUE(run_scenario("preemption", "threads_refused_for_a_while").succeeded());
}

TEST(Threads, ARefusalAtTheStartIsAClearFatalError) {
  EXPECT_TRUE(run_scenario("preemption", "threads_refused_from_the_start").failed_with("cannot start weft's threads"));
}

}  // namespace
}  // namespace weft::test
