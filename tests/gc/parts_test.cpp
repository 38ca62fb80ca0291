// The parts that need no running collector.
#include <gtest/gtest.h>

#include <cstring>

#include "gc/external_pacer.hpp"
#include "gc/pacer.hpp"
#include "gc/tuning.hpp"
#include "heap/page_heap.hpp"
#include "heap/span.hpp"
#include "heap/span_heap.hpp"

namespace weft::detail::managed {
namespace {

constexpr std::int64_t mib = 1 << 20;

TEST(SizeClass, WastesAtMostAnEighthAndEveryAddressFindsItsSlot) {
  for (std::size_t size = 2; size <= max_small_size; ++size) {
    const std::size_t slot = slot_size_for(size);
    ASSERT_GE(slot, size);
    ASSERT_LE(slot, size + std::max<std::size_t>(7, size / 8));
    ASSERT_EQ(get_size_class(size), get_size_class(size - 1) + (slot_size_for(size - 1) == slot ? 0 : 1));
  }
  page_heap pages;
  ASSERT_TRUE(pages.start(64 * mib));
  std::byte* const memory = pages.take(64).start;
  for (std::size_t size = 1; size <= max_small_size; size = slot_size_for(size + 1)) {
    span formatted;
    formatted.format(memory, {.size = size});
    ASSERT_LE(static_cast<void*>(formatted.slot(formatted.count)), static_cast<void*>(formatted.states));
    for (std::size_t index = 0; index < formatted.count; ++index) {
      ASSERT_EQ(formatted.get_index(reinterpret_cast<std::uintptr_t>(formatted.slot(index))), index);
      ASSERT_EQ(formatted.get_index(reinterpret_cast<std::uintptr_t>(formatted.slot(index + 1)) - 1), index);
    }
  }
}

TEST(PageHeap, TakesTheLowestRunThatFitsAndKnowsWhatIsZero) {
  page_heap pages;
  ASSERT_TRUE(pages.start(32 * mib));
  std::byte* const first = pages.take(4).start;
  std::byte* const second = pages.take(200).start;
  EXPECT_EQ(second, first + 4 * page_bytes);
  std::memset(first, 1, 4 * page_bytes);
  pages.give(first, 4);
  EXPECT_EQ(pages.take(5).start, second + 200 * page_bytes);
  const page_run again = pages.take(3);
  EXPECT_EQ(again.start, first);
  EXPECT_EQ(again.dirty_bytes, 3 * page_bytes);
  EXPECT_EQ(pages.take(32 * mib / page_bytes).start, nullptr);
  pages.give(second, 200);
  pages.release(0);
  EXPECT_LT(pages.resident_bytes(), 209 * page_bytes);
}

void finish_cycle(pacer& plan, cycle_number cycle, std::int64_t live, memory_snapshot snapshot = {}) {
  plan.begin_cycle(cycle_kind::major);
  plan.add_marked(live, 0);
  plan.end_cycle(cycle, snapshot);
}

TEST(Pacer, TheGoalFollowsGosRules) {
  pacer plan;
  plan.set_percent(100);
  EXPECT_EQ(plan.goal(), 4 * mib);
  finish_cycle(plan, 1, 100 * mib, {.root_bytes = 10 * mib, .overhead_bytes = 0});
  EXPECT_EQ(plan.goal(), 210 * mib);
  EXPECT_EQ(plan.set_percent(50), 100);
  EXPECT_EQ(plan.goal(), 155 * mib);
  plan.add_allocated(1, 38 * mib);
  EXPECT_FALSE(plan.is_cycle_due());
  plan.add_allocated(1, 15 * mib);
  EXPECT_TRUE(plan.is_cycle_due());

  plan.set_percent(-1);
  EXPECT_FALSE(plan.is_cycle_due());
  plan.set_limit(200 * mib);
  EXPECT_EQ(plan.goal(), 184 * mib);
  plan.set_limit(mib);
  EXPECT_GT(plan.goal(), 100 * mib);
}

TEST(Pacer, TheLimitCoversExternalMemoryAndLeavesAMinimumHeadroom) {
  pacer plan;
  finish_cycle(plan, 1, 64 * mib);
  plan.set_default_limit(200 * mib);
  EXPECT_EQ(plan.limit(), no_limit);
  EXPECT_EQ(plan.goal(), 128 * mib);
  plan.set_external_bytes(100 * mib);
  EXPECT_EQ(plan.goal(), 94 * mib);
  EXPECT_EQ(plan.get_external_headroom(96 * mib), 20 * mib);
  plan.set_external_bytes(300 * mib);
  EXPECT_EQ(plan.goal(), 68 * mib);
  plan.set_limit(1000 * mib);
  EXPECT_EQ(plan.goal(), 128 * mib);
}

/// Runs the planned cycle after 32 MiB of allocation, of which `promoted` survives, beside 64 MiB of old objects.
cycle_kind run_planned_cycle(pacer& plan, cycle_number cycle, std::int64_t promoted) {
  const cycle_kind kind = plan.get_planned_kind();
  const std::int64_t marked = kind == cycle_kind::major ? 64 * mib : promoted;
  plan.add_allocated(cycle - 1, 32 * mib);
  plan.begin_cycle(kind);
  plan.add_marked(marked, promoted);
  plan.add_scanned(marker_role::assist, marked);
  plan.end_cycle(cycle, {});
  EXPECT_LE(plan.goal(), 128 * mib);
  return kind;
}

TEST(Pacer, PlansMinorCyclesOnlyWhileFewYoungObjectsSurvive) {
  for (const auto& [promoted, expected_majors] : {std::pair{0 * mib, 2}, {6 * mib, 15}, {16 * mib, 60}}) {
    pacer plan;
    int major_count = 0;
    for (cycle_number cycle = 1; cycle <= 60; ++cycle) {
      major_count += run_planned_cycle(plan, cycle, promoted) == cycle_kind::major ? 1 : 0;
    }
    EXPECT_EQ(major_count, expected_majors) << promoted;
  }
}

/// A process whose `malloc` never returns memory, and whose owners are all garbage.
struct simulated_process {
  void allocate(std::int64_t owner_count, std::int64_t bytes_per_owner, std::int64_t unrelated_bytes = 0) {
    sample.created_owners += owner_count;
    garbage_bytes += owner_count * bytes_per_owner;
    live_bytes += unrelated_bytes;
    sample.resident_bytes = std::max(sample.resident_bytes, live_bytes + garbage_bytes);
    if (add_sample() != external_pressure::low) {
      pacer.begin_cycle();
      sample.destroyed_owners = sample.created_owners;
      garbage_bytes = 0;
      static_cast<void>(add_sample());
      pacer.end_cycle();
      ++cycle_count;
    }
  }
  external_pressure add_sample() { return pacer.add_sample(sample, std::max(pacer.get_live_bytes(), 4 * mib)); }

  external_pacer pacer;
  external_sample sample;
  std::int64_t live_bytes = 8 * mib;
  std::int64_t garbage_bytes = 0;
  int cycle_count = 0;
};

TEST(ExternalPacer, BoundsGarbageWhenMallocKeepsFreedMemory) {
  simulated_process process;
  for (int i = 0; i < 200'000; ++i) {
    process.allocate(1, mib);
  }
  EXPECT_LT(process.sample.resident_bytes, 48 * mib);

  // The estimate of 1 MiB for each owner must not outlast the workload.
  process.cycle_count = 0;
  for (int i = 0; i < 1000; ++i) {
    process.allocate(1000, 0);
  }
  EXPECT_LT(process.cycle_count, 30);
}

TEST(ExternalPacer, UnrelatedGrowthCausesFewCycles) {
  simulated_process process;
  for (int i = 0; i < 4096; ++i) {
    process.allocate(10, 0, mib);
  }
  EXPECT_LT(process.cycle_count, 60);
  process.cycle_count = 0;
  for (int i = 0; i < 100'000; ++i) {
    process.allocate(10, 0);
  }
  EXPECT_LT(process.cycle_count, 20);
}

TEST(SpanHeap, HasKindsForOver65000TypesAndThenRefuses) {
  span_heap spans;
  ASSERT_TRUE(spans.start(16 * mib, nullptr));
  int kind_count = 0;
  while (spans.new_kind() != no_kind) {
    ++kind_count;
  }
  EXPECT_GT(kind_count, 65'000);
}

TEST(CpuLimiter, StopsAssistsOnlyAfterASecondOfExcess) {
  using namespace std::chrono_literals;
  cpu_limiter bucket;
  bucket.update(10s, 20s, 1);
  EXPECT_FALSE(bucket.is_limiting());
  bucket.update(12s, 22s, 1);
  EXPECT_TRUE(bucket.is_limiting());
  bucket.update(12s, 22s + 10ms, 1);
  EXPECT_FALSE(bucket.is_limiting());
}

TEST(Tuning, ReadsSettingsAsPeopleTypeThem) {
  EXPECT_EQ(parse_percent(" 250\n"), 250);
  EXPECT_EQ(parse_percent("OFF"), -1);
  EXPECT_EQ(parse_percent("-7"), -1);
  EXPECT_EQ(parse_percent("much"), 100);
  EXPECT_EQ(parse_memory_limit("123"), 123);
  EXPECT_EQ(parse_memory_limit(" 512 mib\r\n"), 512 * mib);
  EXPECT_EQ(parse_memory_limit("2TiB"), 2 * mib * mib);
  EXPECT_EQ(parse_memory_limit("Off"), no_limit);
  for (const char* bad : {"1GB", "1.5GiB", "-1", "MiB", "9000000TiB", "1 2"}) {
    EXPECT_EQ(parse_memory_limit(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace weft::detail::managed
