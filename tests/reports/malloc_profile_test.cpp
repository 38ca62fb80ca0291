#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/build.hpp"
#include "support/child.hpp"
#include "support/text.hpp"

#if !WEFT_TEST_TSAN  // It keeps its own `operator new`.

namespace weft::test {
namespace {

/// The sum of one value over the samples whose innermost frame is `function`. `pattern` captures the value.
long sum_heap_values(const std::string& profile, const std::string& pattern, const std::string& function) {
  long sum = 0;
  for (const std::string& value : find_all(profile, pattern + ".* @.*\n# labels: .*\"new\"}\n#\t[^\t]*\t" + function)) {
    sum += std::stol(value);
  }
  return sum;
}

const std::string in_use_bytes = "^[0-9]+: ([0-9]+) ";
const std::string allocated_objects = "^.* \\[([0-9]+):";

child_result run_allocations(const std::string& scenario, int sampling_rate, const std::string& preload = "") {
  return run_program("allocations", {scenario},
                     {"GODEBUG=memprofilerate=" + std::to_string(sampling_rate), "GOTRACEBACK", "LD_PRELOAD=" + preload,
                      "ASAN_OPTIONS=detect_leaks=0"});
}

TEST(MallocProfile, CountsEveryOperatorOverEachAllocatorBesideTheManagedHeap) {
  std::vector<std::string> allocators{""};
  if (!sanitized && emulator_words().empty()) {
    allocators.insert(allocators.end(), {"libjemalloc.so.2", "libtcmalloc_minimal.so.4"});
  }
  for (const std::string& allocator : allocators) {
    const child_result child = run_allocations("every_operator", 1, allocator);
    ASSERT_TRUE(child.succeeded());
    EXPECT_EQ(sum_heap_values(child.out, allocated_objects, "app::use_every_operator"), 10) << allocator;
    EXPECT_EQ(sum_heap_values(child.out, in_use_bytes, "app::use_every_operator"), 2000) << allocator;
    EXPECT_TRUE(shows(child.out, "^1: [0-9]+ \\[1: .*\n#\t.*\tapp::make_managed_object"));
  }
}

TEST(MallocProfile, SamplesAtTheRateAndSeesReleasesOnOtherThreads) {
  const child_result child = run_allocations("sampled", 1000);
  ASSERT_TRUE(child.succeeded());
  // A block is sampled with a probability of 1 - exp(-100 / 1000). The tolerances are ten standard deviations.
  EXPECT_NEAR(static_cast<double>(sum_heap_values(child.out, allocated_objects, "app::allocate_blocks")), 9516, 930);
  EXPECT_NEAR(static_cast<double>(sum_heap_values(child.out, in_use_bytes, "app::allocate_blocks")), 475'800, 66'000);
  EXPECT_EQ(run_allocations("sampled", 0).out, "heap profile: 0: 0 [0: 0] @ heap/0\n");
}

#if !WEFT_TEST_ASAN  // Its `malloc` reports such a size.
TEST(MallocProfile, CallsTheNewHandlerAndThrows) { EXPECT_TRUE(run_allocations("out_of_memory", 1000).succeeded()); }
#endif

}  // namespace
}  // namespace weft::test

#endif
