#include "diag/registry.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/settings.hpp"
#include "events/label_set.hpp"
#include "platform/random.hpp"
#include "sched/observe.hpp"

namespace weft::detail {
namespace {

/// The release of a head publishes its source.
template <class Source>
constinit std::atomic<Source*> newest_source{nullptr};

template <class Source>
void push_source(Source& source) noexcept {
  source.next = newest_source<Source>.load();
  while (!newest_source<Source>.compare_exchange_weak(source.next, &source)) {
  }
}

}  // namespace

void register_source(profile_source& source) noexcept { push_source(source); }
void register_source(metrics_source& source) noexcept { push_source(source); }

const profile_source* registered_profiles() noexcept { return newest_source<profile_source>.load(); }
const metrics_source* registered_metrics() noexcept { return newest_source<metrics_source>.load(); }

std::vector<profile_sample> samples_of(const stack_table& table, std::string_view label_key) {
  std::vector<profile_sample> samples;
  table.for_each([&](const stack_table::entry& entry) {
    profile_sample sample{.stack = {entry.stack.begin(), entry.stack.end()}, .labels = {}, .kind = entry.kind};
    for (std::size_t i = 0; i < sample.values.size(); ++i) {
      sample.values[i] = entry.read(i);
    }
    if (!entry.label.empty()) {
      sample.labels.emplace_back(label_key, entry.label);
    }
    if (sample.values != decltype(sample.values){}) {
      samples.push_back(std::move(sample));
    }
  });
  return samples;
}

std::vector<profile_sample> get_labelled_samples(const stack_table& table) {
  std::vector<profile_sample> samples = samples_of(table);
  for (profile_sample& sample : samples) {
    for (const auto& [unused_key, encoded] : std::exchange(sample.labels, {})) {
      for_each_label(encoded,
                     [&](std::string_view key, std::string_view value) { sample.labels.emplace_back(key, value); });
    }
  }
  return samples;
}

int get_heap_sampling_rate() noexcept {
  static const int rate = std::max(debug_setting("memprofilerate", 512 << 10), 0);
  return rate;
}

std::size_t draw_sampling_distance() noexcept {
  constexpr std::uint32_t steps = 1U << 26U;
  const int rate = get_heap_sampling_rate();
  if (rate <= 1) {
    return rate == 1 ? 0 : SIZE_MAX;
  }
  return static_cast<std::size_t>(-std::log((random_below(steps) + 1.0) / steps) * rate);
}

profile_data heap_profile_of(const stack_table& table, std::int64_t rate, heap_view view, std::string_view label_key) {
  profile_data profile{.types = {{"alloc_objects", "count"},
                                 {"alloc_space", "bytes"},
                                 {"inuse_objects", "count"},
                                 {"inuse_space", "bytes"}},
                       .default_type = view == heap_view::allocated ? "alloc_space" : "inuse_space",
                       .period_type = {"space", "bytes"},
                       .period = rate,
                       .style = profile_style::heap,
                       .samples = samples_of(table, label_key)};
  for (profile_sample& sample : profile.samples) {
    auto& values = sample.values;
    values[freed_objects] = std::max<std::int64_t>(values[allocated_objects] - values[freed_objects], 0);
    values[freed_bytes] = std::max<std::int64_t>(values[allocated_bytes] - values[freed_bytes], 0);
  }
  return profile;
}

trace_phase::trace_phase(std::string_view name) noexcept : name_(name) {
  trace({.kind = trace_kind::phase_begin}, name_);
}

trace_phase::~trace_phase() { trace({.kind = trace_kind::phase_end}, name_); }

}  // namespace weft::detail
