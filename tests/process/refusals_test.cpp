#include "process/scenario.hpp"

#ifdef WEFT_TEST_REFUSALS

namespace weft::test {
namespace {

// Many of these end in a fatal error, whose traceback would take longer than the tour.
TEST(EachRefused, MappingIsSurvivedOrNamed) {
  EXPECT_TRUE(run_scenario("refusals", "mappings", 2, {"GOTRACEBACK=none"}).succeeded());
  EXPECT_TRUE(run_scenario("refusals", "mappings", 1, {"GOTRACEBACK=none", "GODEBUG=guardregions=0"}).succeeded());
}

TEST(EachRefused, ThreadIsSurvivedOrNamed) { EXPECT_TRUE(run_scenario("refusals", "threads").succeeded()); }

TEST(EachRefused, DescriptorIsSurvivedOrNamed) { EXPECT_TRUE(run_scenario("refusals", "descriptors").succeeded()); }

}  // namespace
}  // namespace weft::test

#endif
