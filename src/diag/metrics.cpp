#include "weft/diag/metrics.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "base/sanitizer.hpp"
#include "diag/process_metrics.hpp"
#include "diag/registry.hpp"
#include "platform/process.hpp"
#include "sched/scheduler.hpp"
#include "sched/spawn.hpp"
#include "sync/contention.hpp"
#include "traceback/inspect.hpp"
#include "weft/sched/procs.hpp"

namespace weft::detail {
namespace {

double in_seconds(duration length) noexcept { return std::chrono::duration<double>(length).count(); }

struct state_counts {
  std::uint64_t running = 0;
  std::uint64_t runnable = 0;
  std::uint64_t blocked = 0;
};

/// From the queues and the threads, so that the cost does not grow with the goroutines.
state_counts count_states() noexcept {
  const race_blind blind;
  state_counts counts{.runnable = sched.get_global_count()};
  for (const processor* const p : sched.get_processors()) {
    counts.runnable += p->get_stealable_count() + p->yielded.size() + (p->run_next.load() != nullptr ? 1 : 0);
  }
  for (const machine* m = sched.get_first_machine(); m != nullptr; m = m->next_machine) {
    const machine_state state = peek(m->state);
    if (peek(m->current) == nullptr || m->unwind_context.reason.load() == suspend_reason::wait) {
      continue;
    }
    if (state == machine_state::returning || state == machine_state::preempted) {
      ++counts.runnable;
    } else if (m->in_blocking_call.load() || m->ownership.is_empty()) {
      ++counts.blocked;
    } else {
      ++counts.running;
    }
  }
  return counts;
}

diag::histogram scheduling_latencies() {
  diag::histogram all{.counts = std::vector<std::uint64_t>(latency_counts::buckets), .buckets = {0}};
  for (std::size_t bucket = 0; bucket < latency_counts::buckets; ++bucket) {
    all.buckets.push_back(in_seconds(latency_counts::limit_of(bucket)));
  }
  all.buckets.back() = std::numeric_limits<double>::infinity();
  for (const processor* const p : sched.get_processors()) {
    for (std::size_t bucket = 0; bucket < latency_counts::buckets; ++bucket) {
      all.counts[bucket] += p->latencies.count(bucket);
    }
    all.sum += in_seconds(p->latencies.sum());
  }
  return all;
}

std::vector<diag::metric> scheduler_metrics() {
  const auto procs = static_cast<std::uint64_t>(max_procs());
  const std::uint64_t live = live_goroutines();
  const auto [running, runnable, blocked] = count_states();
  std::vector<diag::metric> all;
  const auto add = [&all](std::string_view name, std::string_view description, bool cumulative, auto value) {
    diag::metric& added = all.emplace_back();
    added.name = name;
    added.description = description;
    added.cumulative = cumulative;
    added.value = std::move(value);
  };
  add("/sched/gomaxprocs:threads", "The number of goroutines that may run at once.", false, procs);
  add("/sched/goroutines:goroutines", "Goroutines that have been started and have not ended.", false, live);
  add("/sched/goroutines-created:goroutines", "Goroutines that have been started.", true, goroutines_started());
  add("/sched/goroutines/not-in-go:goroutines", "Goroutines in a call that blocks their thread.", false, blocked);
  add("/sched/goroutines/runnable:goroutines", "Goroutines that could run, and wait for a P.", false, runnable);
  add("/sched/goroutines/running:goroutines", "Goroutines that have a P.", false, running);
  add("/sched/goroutines/waiting:goroutines", "Goroutines that wait for a channel, a lock, a timer or I/O.", false,
      live - std::min(live, running + runnable + blocked));
  add("/sched/latencies:seconds", "How long a sample of goroutines were runnable before they ran.", true,
      scheduling_latencies());
  add("/sched/threads/total:threads", "The threads in the process.", false,
      static_cast<std::uint64_t>(platform::count_threads().value_or(0)));
  add("/sync/mutex/wait/total:seconds", "The time that goroutines have spent parked on mutexes.", true,
      in_seconds(total_lock_wait()));
  return all;
}

std::vector<diag::metric> collect_runtime_metrics() {
  std::vector<diag::metric> all = scheduler_metrics();
  for (const metrics_source* source = registered_metrics(); source != nullptr; source = source->next) {
    source->append(all);
  }
  return all;
}

}  // namespace
}  // namespace weft::detail

namespace weft::diag {

double histogram::quantile(double q) const noexcept {
  const double rank = std::min(q, 1.0) * static_cast<double>(std::reduce(counts.begin(), counts.end()));
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < counts.size() && i + 1 < buckets.size(); ++i) {
    seen += counts[i];
    if (seen != 0 && static_cast<double>(seen) >= rank) {
      return buckets[i + 1];
    }
  }
  return 0;
}

std::vector<metric> metrics() {
  std::vector<metric> all = detail::collect_runtime_metrics();
  detail::append_process_metrics(all);
  // By pointer, since GCC takes a variant that is being sorted for uninitialised.
  auto order = all | std::views::transform([](metric& unsorted) { return &unsorted; }) | std::ranges::to<std::vector>();
  std::ranges::sort(order, {}, &metric::name);
  return order | std::views::transform([](metric* next) { return std::move(*next); }) | std::ranges::to<std::vector>();
}

std::optional<metric> read_metric(std::string_view name) {
  std::vector<metric> all;
  if (name.starts_with(detail::process_metric_prefix)) {
    detail::append_process_metrics(all);
  } else {
    all = detail::collect_runtime_metrics();
  }
  const auto found = std::ranges::find(all, name, &metric::name);
  return found != all.end() ? std::optional(std::move(*found)) : std::nullopt;
}

}  // namespace weft::diag
