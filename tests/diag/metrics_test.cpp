#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "diag/helpers.hpp"
#include "diag/registry.hpp"
#include "support/observe.hpp"

namespace app {
namespace {

TEST(Metrics, CountGoroutines) {
  weft::run([] {
    const auto count = metric_value<std::uint64_t>;
    const std::uint64_t created = count("/sched/goroutines-created:goroutines");
    const weft::chan<void> gate;
    weft::wait_group group;
    for (int i = 0; i < 50; ++i) group.go([&] { await_gate(gate); });
    dump_with("\\[chan receive", 50);
    EXPECT_EQ(count("/sched/goroutines-created:goroutines"), created + 50);
    EXPECT_EQ(count("/sched/goroutines:goroutines"), static_cast<std::uint64_t>(weft::num_goroutines()));
    EXPECT_GE(count("/sched/goroutines/waiting:goroutines"), 49U);
    EXPECT_EQ(count("/sched/gomaxprocs:threads"), static_cast<std::uint64_t>(weft::max_procs()));
    EXPECT_GE(count("/sched/threads/total:threads"), 3U);
    EXPECT_EQ(weft::blocking([&] { return count("/sched/goroutines/not-in-go:goroutines"); }), 1U);
    gate.close();
  });
  EXPECT_FALSE(weft::diag::read_metric("/no/such:thing"));
}

TEST(Metrics, SchedulingLatencyIsSampled) {
  const auto samples = [] {
    const auto latencies = metric_value<weft::diag::histogram>("/sched/latencies:seconds");
    EXPECT_EQ(latencies.buckets.size(), latencies.counts.size() + 1);
    EXPECT_TRUE(std::ranges::is_sorted(latencies.buckets));
    return std::reduce(latencies.counts.begin(), latencies.counts.end());
  };
  const std::uint64_t before = samples();
  for (int i = 0; i < 100'000 && samples() == before; ++i) weft::run([] {});
  EXPECT_GT(samples(), before);
}

TEST(Metrics, FollowTheResourcesOfTheProcess) {
  const auto read_count = metric_value<std::uint64_t>;
  const std::uint64_t descriptor_count = read_count("/process/open:fds");
  const int descriptor = ::dup(STDERR_FILENO);
  EXPECT_EQ(read_count("/process/open:fds"), descriptor_count + 1);
  EXPECT_GT(read_count("/process/max:fds"), descriptor_count);
  ::close(descriptor);

  const double cpu_seconds = metric_value<double>("/process/cpu:seconds");
  weft::test::compute_for(2ms);
  EXPECT_GE(metric_value<double>("/process/cpu:seconds") - cpu_seconds, 0.0019);

  constexpr std::size_t size = std::size_t{64} << 20U;
  void* const memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  const std::uint64_t resident_bytes = read_count("/process/resident-memory:bytes");
  EXPECT_GT(read_count("/process/virtual-memory:bytes"), resident_bytes);
  ::munmap(memory, size);
  EXPECT_LT(read_count("/process/resident-memory:bytes"), resident_bytes - size / 2);

  std::string text;
  weft::diag::write_prometheus(text).value();
  EXPECT_TRUE(shows(text, "^# TYPE process_cpu_seconds_total counter$"));
  EXPECT_TRUE(shows(text, "^process_open_fds [0-9]+$"));
}

TEST(Metrics, Quantiles) {
  const weft::diag::histogram spread{.counts = {0, 9, 0, 1}, .buckets = {0, 1, 2, 4, 8}};
  EXPECT_EQ(spread.quantile(0), 2);
  EXPECT_EQ(spread.quantile(0.9), 2);
  EXPECT_EQ(spread.quantile(0.91), 8);
  EXPECT_EQ(weft::diag::histogram().quantile(0.5), 0);
}

TEST(Metrics, PrometheusText) {
  static weft::detail::metrics_source source{[](std::vector<weft::diag::metric>& all) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    all.push_back({"/fruit/picked-up:bytes", "Two\nlines \\", true, std::uint64_t{7}});
    all.push_back({"/fruit/ripe:seconds", "Ages.", true, weft::diag::histogram{{1, 2}, {0, 0.5, infinity}, 9.25}});
  }};
  static const bool registered = (register_source(source), true);
  EXPECT_TRUE(registered);
  std::string text;
  weft::diag::write_prometheus(text).value();
  EXPECT_TRUE(text.starts_with(R"(# HELP go_fruit_picked_up_bytes_total Two\nlines \\
# TYPE go_fruit_picked_up_bytes_total counter
go_fruit_picked_up_bytes_total 7
# HELP go_fruit_ripe_seconds Ages.
# TYPE go_fruit_ripe_seconds histogram
go_fruit_ripe_seconds_bucket{le="0.5"} 1
go_fruit_ripe_seconds_bucket{le="+Inf"} 3
go_fruit_ripe_seconds_sum 9.25
go_fruit_ripe_seconds_count 3
)")) << text;
  EXPECT_TRUE(shows(text, "^# TYPE go_sched_goroutines_goroutines gauge\ngo_sched_goroutines_goroutines [0-9]+$"));
  EXPECT_EQ(weft::diag::write_prometheus(full_disk()).error(), std::errc::no_space_on_device);
}

}  // namespace
}  // namespace app
