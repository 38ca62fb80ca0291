#include <sstream>

#include "platform/memory.hpp"
#include "process/scenario.hpp"

namespace weft::test {
namespace {

const std::string scarce_guards = "GODEBUG=guardregions=0";

std::string overflow_of(int kib) {
  return "runtime: goroutine stack exceeds " + std::to_string(kib * 1024) +
         "-byte limit\nfatal error: stack overflow\n";
}

TEST(StackOverflow, IsANamedFatalErrorThatHarmsNoOtherStack) {
  for (const char* const scenario : {"overflow_by_recursion", "overflow_by_array"}) {
    for (const std::string& guards : {std::string("GODEBUG"), scarce_guards}) {
      const child_result child = run_scenario("stacks", scenario, 1, {guards});
      EXPECT_TRUE(child.failed_with(overflow_of(8192)));
      EXPECT_EQ(child.out, "neighbours intact");
    }
  }
}

TEST(StackOverflow, NamesTheGoroutineAndTheRemedy) {
  const child_result child = run_scenario("stacks", "overflow_named");
  EXPECT_TRUE(child.failed_with(overflow_of(1024)));
  EXPECT_TRUE(child.failed_with("goroutine 1 (parser) needs a larger stack: start it with weft::go({.stack_size"));
}

TEST(StackOverflow, IsCaughtOnASegment) {
  EXPECT_TRUE(run_scenario("stacks", "overflow_segment").failed_with(overflow_of(128)));
  EXPECT_TRUE(run_scenario("stacks", "overflow_segment_of_thread").failed_with(overflow_of(128)));
}

TEST(StackOverflow, IsCaughtOnTheThreadsOwnStack) {
  EXPECT_TRUE(run_scenario("stacks", "overflow_thread_stack").failed_with("fatal error: stack overflow"));
}

TEST(DefaultStackSize, FollowsTheSetting) {
  const auto run_with = [](const std::string& setting) {
    return run_scenario("stacks", "print_default_stack_size", 1, {setting});
  };
  EXPECT_TRUE(printed(run_with("WEFT_STACK_SIZE"), "8388608"));
  EXPECT_TRUE(printed(run_with("WEFT_STACK_SIZE= 12 mib "), "16777216"));
  for (const std::string value : {"0", "-1", "2GiB", "large"}) {
    EXPECT_TRUE(run_with("WEFT_STACK_SIZE=" + value).failed_with("malformed WEFT_STACK_SIZE \"" + value));
  }
}

// The sanitizers map memory of their own for each goroutine, and reserve more address space than any limit allows.
#if !WEFT_TEST_ASAN && !WEFT_TEST_TSAN

TEST(ScarceGuards, AreBackBeforeAParkedGoroutineRuns) {
  EXPECT_TRUE(run_scenario("stacks", "overflow_after_parking", 2, {scarce_guards}).failed_with(overflow_of(8192)));
  EXPECT_TRUE(
      run_scenario("stacks", "overflow_after_parking_on_segment", 2, {scarce_guards}).failed_with(overflow_of(8192)));
}

TEST(ScarceGuards, StayWithAGoroutineThatKeepsItsThread) {
  EXPECT_TRUE(run_scenario("stacks", "overflow_after_preemption", 1, {scarce_guards}).failed_with(overflow_of(8192)));
  EXPECT_TRUE(run_scenario("stacks", "overflow_after_blocking", 1, {scarce_guards}).failed_with(overflow_of(8192)));
}

TEST(ScarceGuards, AreNotUsedUpByGoroutinesParkedOnSegments) {
  EXPECT_TRUE(run_scenario("stacks", "park_on_segments", 4, {scarce_guards + ",membarrier=0"}).succeeded());
}

TEST(AddressSpace, RunningOutOfItForAStackIsAClearFatalError) {
  EXPECT_TRUE(
      run_scenario("stacks", "no_room_for_stacks").failed_with("out of memory: cannot allocate a goroutine stack"));
}

TEST(AddressSpace, ALimitAtStartSelectsSmallStacks) {
  const child_result child = run_scenario("stacks", "overflow_under_address_space_limit");
  EXPECT_TRUE(child.failed_with(overflow_of(256)));
  EXPECT_TRUE(child.failed_with("because the process's address space is limited"));
}

TEST(AddressSpace, RunningOutOfItInACallThrowsAndLosesNothing) {
  EXPECT_TRUE(run_scenario("stacks", "no_room_for_segment").succeeded());
  EXPECT_TRUE(run_scenario("stacks", "no_room_for_goroutines", 1).succeeded());
}

#endif

// These take seconds, so one build runs them.
#ifdef NDEBUG

void expect_cheap_to_park(long count, const std::string& guards, bool are_scarce) {
  const child_result child = run_scenario("stacks", "park_" + std::to_string(count), 2, {guards});
  ASSERT_TRUE(child.succeeded());
  std::size_t mappings = 0;
  long kib = 0;
  std::istringstream(child.out) >> mappings >> kib;
  const std::size_t for_guards = are_scarce ? detail::platform::mapping_limit() / 2 : 0;
  EXPECT_GT(mappings, 0U);
  EXPECT_LT(mappings, for_guards + 1000);
  EXPECT_LT(kib, count * 9 / 2);  // A page and a record each.
}

TEST(StackOverflow, NamesTheLimitOnLargeStacks) {
  const child_result child = run_scenario("stacks", "overflow_beyond_large_stack_limit");
  EXPECT_TRUE(child.failed_with(overflow_of(256)));
  EXPECT_TRUE(child.failed_with("large ones were in use"));
}

TEST(ParkedGoroutines, CostAPageEachAndFewMappings) {
  expect_cheap_to_park(200'000, "GODEBUG", !detail::platform::guard_regions_work());
}

TEST(ParkedGoroutines, LeaveHalfOfTheMappingsWhereGuardsAreScarce) {
  expect_cheap_to_park(200'000, scarce_guards, true);
}

#endif

}  // namespace
}  // namespace weft::test
