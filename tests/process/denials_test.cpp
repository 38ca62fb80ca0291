// `./dev matrix denials` runs every test in these ways. This is the quick slice.
#include <csignal>
#include <future>
#include <sstream>

#include "process/scenario.hpp"

namespace weft::test {
namespace {

const std::string tour = WEFT_TEST_PROGRAMS "/tour";

TEST(Tour, Passes) { EXPECT_TRUE(run_scenario("tour", "").succeeded()); }

// qemu-user implements neither seccomp nor the limit on address space.
#ifndef WEFT_TEST_EMULATOR

std::vector<std::string> deniable_features() {
  std::vector<std::string> features;
  std::istringstream listed(run_program("deny", {"--list"}).out);
  for (std::string feature; listed >> feature;) {
    features.push_back(feature);
  }
  return features;
}

TEST(Denial, OfEachFeatureInTurnChangesNothing) {
  const std::vector<std::string> features = deniable_features();
  ASSERT_EQ(features.size(), 3U);
  for (const std::string& feature : features) {
    EXPECT_TRUE(run_program("deny", {feature, tour}, {"GOMAXPROCS=2"}).succeeded());
  }
}

TEST(Denial, OfAllAtOnceChangesNothing) {
  std::vector<std::string> nested;
  for (const std::string& feature : deniable_features()) {
    nested.insert(nested.end(), {feature, WEFT_TEST_PROGRAMS "/deny"});
  }
  ASSERT_FALSE(nested.empty());
  nested.back() = tour;
  EXPECT_TRUE(run_program("deny", nested, {"GOMAXPROCS=2"}).succeeded());
}

TEST(Denial, OfGuardRegionsStillLeavesEachStackAGuard) {
  const child_result child =
      run_program("deny", {"guard-regions", WEFT_TEST_PROGRAMS "/stacks", "overflow_by_recursion"});
  EXPECT_TRUE(child.failed_with("fatal error: stack overflow"));
}

#if !WEFT_TEST_ASAN && !WEFT_TEST_TSAN  // They reserve more than any limit allows.

// glibc's malloc would take 64 MiB of addresses for each thread, whenever that much is free.
child_result tour_within(int mib) {
  const std::string limits = "ulimit -s 8192 && ulimit -v " + std::to_string(mib * 1024);
  return run_program("/bin/sh", {"-c", limits + " && exec \"$0\"", tour}, {"GOMAXPROCS=2", "MALLOC_ARENA_MAX=1"});
}

TEST(SmallAddressSpace, IsEnoughForASmallProgram) { EXPECT_TRUE(tour_within(384).succeeded()); }

TEST(SmallAddressSpace, ThatIsTooSmallIsNamedAsTheCause) {
  std::vector<std::future<child_result>> children;  // One that can get no thread waits for ten seconds.
  for (int mib = 16; mib < 96; mib += 4) {
    children.push_back(std::async(std::launch::async, tour_within, mib));
  }
  for (std::future<child_result>& ending : children) {
    const child_result child = ending.get();
    EXPECT_TRUE(child.failed_with("of memory") || child.failed_with("bad_alloc") ||
                child.failed_with("bad_alloc", 128 + SIGABRT))
        << child;
  }
}

#endif
#endif

}  // namespace
}  // namespace weft::test
