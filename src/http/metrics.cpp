#include "http/metrics.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "diag/registry.hpp"
#include "weft/sched/detail/shard.hpp"

namespace weft::detail {
namespace {

struct counter_description {
  std::string_view name;
  std::string_view text;
  bool is_cumulative = true;
};

/// In the order of `http_counter`.
constexpr auto counter_descriptions = std::to_array<counter_description>({
    {"/http/server/open:connections", "Open server connections.", false},
    {"/http/server/accepted:connections", "Accepted server connections."},
    {"/http/server/active:requests", "Handlers that are running.", false},
    {"/http/server/status/1xx:responses", "Hijacked connections."},
    {"/http/server/status/2xx:responses", "Responses with a status from 200 to 299."},
    {"/http/server/status/3xx:responses", "Responses with a status from 300 to 399."},
    {"/http/server/status/4xx:responses", "Responses with a status from 400 to 499."},
    {"/http/server/status/5xx:responses", "Responses with a status of 500 or more."},
    {"/http/server/incomplete:responses", "Responses that were aborted or could not be sent."},
    {"/http/server/response-body:bytes", "The total size of response bodies."},
    {"/http/client/sent:requests", "Client requests, including each redirect."},
    {"/http/client/failed:requests", "Client requests that got no response."},
    {"/http/client/dialed:connections", "Connections that clients have established."},
});
static_assert(counter_descriptions.size() == std::to_underlying(http_counter::client_dials) + 1);

/// Bucket `i` ends at `first_latency_bound << i`. The last has no end.
constexpr duration first_latency_bound = std::chrono::microseconds(25);
constexpr std::size_t latency_bucket_count = 23;

/// All accesses are relaxed: the values publish nothing, and a reader accepts a stale sum.
struct alignas(cache_line) counter_shard {
  std::array<std::atomic<std::int64_t>, counter_descriptions.size()> counters{};
  std::array<std::atomic<std::uint64_t>, latency_bucket_count> latency_counts{};
  std::atomic<std::int64_t> latency_sum{0};
};

void append_http_metrics(std::vector<diag::metric>& metrics);

std::vector<counter_shard>& get_counter_shards() {
  static auto& shards = *[] {  // Never destroyed: goroutines may outlive static objects.
    auto* const created = new std::vector<counter_shard>(shard_count());
    constinit static metrics_source source{append_http_metrics};
    register_source(source);
    return created;
  }();
  return shards;
}

counter_shard& get_local_counters() {
  std::vector<counter_shard>& shards = get_counter_shards();
  return shards[shard_hint() & (shards.size() - 1)];
}

void append_http_metrics(std::vector<diag::metric>& metrics) {
  using seconds = std::chrono::duration<double>;
  for (std::size_t index = 0; index < counter_descriptions.size(); ++index) {
    std::int64_t total = 0;
    for (const counter_shard& shard : get_counter_shards()) {
      total += shard.counters[index].load(std::memory_order_relaxed);
    }
    const auto& [name, text, is_cumulative] = counter_descriptions[index];
    metrics.push_back({name, text, is_cumulative, static_cast<std::uint64_t>(std::max<std::int64_t>(total, 0))});
  }
  diag::histogram latencies{.counts = std::vector<std::uint64_t>(latency_bucket_count), .buckets = {0}};
  for (std::size_t index = 0; index + 1 < latency_bucket_count; ++index) {
    latencies.buckets.push_back(seconds(first_latency_bound * (1 << index)).count());
  }
  latencies.buckets.push_back(std::numeric_limits<double>::infinity());
  for (const counter_shard& shard : get_counter_shards()) {
    for (std::size_t index = 0; index < latency_bucket_count; ++index) {
      latencies.counts[index] += shard.latency_counts[index].load(std::memory_order_relaxed);
    }
    latencies.sum += seconds(duration(shard.latency_sum.load(std::memory_order_relaxed))).count();
  }
  metrics.push_back({"/http/server/latencies:seconds", "The time from a request's header to the end of its response.",
                     true, std::move(latencies)});
}

}  // namespace

void add_to_counter(http_counter counter, std::int64_t delta) {
  get_local_counters().counters[std::to_underlying(counter)].fetch_add(delta, std::memory_order_relaxed);
}

void record_response(const http::response_summary& summary) {
  if (summary.status != 0) {
    const int status_class = std::min(summary.status / 100, 5);
    add_to_counter(static_cast<http_counter>(std::to_underlying(http_counter::responses_1xx) + status_class - 1));
  }
  if (summary.failure) {
    add_to_counter(http_counter::incomplete_responses);
  }
  add_to_counter(http_counter::response_bytes, static_cast<std::int64_t>(summary.byte_count));
  const auto bucket =
      static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(summary.duration / first_latency_bound)));
  counter_shard& shard = get_local_counters();
  shard.latency_counts[std::min(bucket, latency_bucket_count - 1)].fetch_add(1, std::memory_order_relaxed);
  shard.latency_sum.fetch_add(summary.duration.count(), std::memory_order_relaxed);
}

}  // namespace weft::detail
