#include "weft/diag/profile.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "base/settings.hpp"
#include "diag/output.hpp"
#include "diag/profile_format.hpp"
#include "diag/scheduler_profiles.hpp"
#include "sched/observe.hpp"
#include "traceback/traceback.hpp"

namespace weft::detail {
namespace {

std::vector<profile_source> all_profiles() {
  std::vector<profile_source> all(scheduler_profiles().begin(), scheduler_profiles().end());
  for (const profile_source* source = registered_profiles(); source != nullptr; source = source->next) {
    all.push_back(*source);
  }
  std::ranges::stable_sort(all, {}, &profile_source::name);
  return all;
}

/// The sources of one profile. There is at least one.
using source_list = std::vector<profile_source>;

result<source_list> find_profile(std::string_view name) {
  const auto has_name = [name](std::string_view other) { return same_but_for_case(trim(name), other); };
  source_list sources = all_profiles();
  std::erase_if(sources, [&](const profile_source& source) { return !has_name(source.name); });
  if (!sources.empty()) {
    return sources;
  }
  std::string message = "unknown profile \"" + std::string(name) + '"';
  if (has_name("heap") || has_name("allocs")) {
    message += "; link weft::malloc_profile to profile operator new";
  } else {
    std::string_view separator = "; there are: ";
    for (const diag::profile_info& profile : diag::profiles()) {
      message.append(std::exchange(separator, ", ")).append(profile.name);
    }
  }
  return error(std::errc::invalid_argument, message);
}

profile_data collect_profile(const source_list& sources) {
  profile_data profile = sources.front().collect();
  for (const profile_source& source : std::span(sources).subspan(1)) {
    std::ranges::move(source.collect().samples, std::back_inserter(profile.samples));
  }
  return profile;
}

/// One sample for each stack and set of labels that has changed.
std::vector<profile_sample> difference(std::vector<profile_sample> after, std::vector<profile_sample> before) {
  std::map<std::tuple<decltype(profile_sample::stack), decltype(profile_sample::labels), std::uint64_t>,
           decltype(profile_sample::values)>
      changes;
  const auto fold = [&](std::vector<profile_sample>& samples, auto operation) {
    for (profile_sample& sample : samples) {
      auto& sum = changes[{std::move(sample.stack), std::move(sample.labels), sample.kind}];
      std::ranges::transform(sum, sample.values, sum.begin(), operation);
    }
  };
  fold(after, std::plus());
  fold(before, std::minus());
  std::vector<profile_sample> changed;
  for (const auto& [key, values] : changes) {
    if (values != decltype(values){}) {
      const auto& [stack, labels, kind] = key;
      changed.push_back({stack, labels, values, kind});
    }
  }
  return changed;
}

/// Samples that differ only in frames which are hidden become one.
void hide_internals(std::vector<profile_sample>& samples) {
  auto hide = [&] {
    symbolizer symbols;
    for (profile_sample& sample : samples) {
      if (symbols.has_users_frame(sample.stack)) {
        std::erase_if(sample.stack, [&](std::uintptr_t pc) { return !symbols.has_users_frame({&pc, 1}); });
      }
    }
  };
  with_room_for_symbols(callback(hide));
  samples = difference(std::move(samples), {});
}

result<void> write_as_asked(std::string_view name, profile_data profile, const io::writer& out, int debug) {
  profile.shows_internals = profile.shows_internals || current_traceback_level() >= traceback_level::system;
  if (!profile.shows_internals) {
    hide_internals(profile.samples);
  }
  return write_out(out, debug > 0 ? profile_text(name, std::move(profile)) : encode_pprof(profile));
}

}  // namespace
}  // namespace weft::detail

namespace weft::diag {

std::vector<profile_info> profiles() {
  std::vector<profile_info> all;
  for (const detail::profile_source& source : detail::all_profiles()) {
    if (all.empty() || all.back().name != source.name) {
      all.push_back({source.name, source.description});
    }
  }
  return all;
}

result<void> write_profile(std::string_view name, const io::writer& out, int debug) {
  const result<detail::source_list> sources = detail::find_profile(name);
  if (!sources) {
    return sources.error();
  }
  if (debug > 1 && sources->front().tracebacks != nullptr) {
    return detail::write_out(out, sources->front().tracebacks());
  }
  return detail::write_as_asked(sources->front().name, detail::collect_profile(*sources), out, debug);
}

result<void> write_profile_delta(const context& ctx, std::string_view name, const io::writer& out, interval span) {
  const result<detail::source_list> sources = detail::find_profile(name);
  if (!sources) {
    return sources.error();
  }
  const time_point start = detail::real_now();
  detail::profile_data before = detail::collect_profile(*sources);
  if (const result<void> slept = sleep(ctx, span); !slept) {
    return slept.error();
  }
  detail::profile_data change = detail::collect_profile(*sources);
  change.samples = detail::difference(std::move(change.samples), std::move(before.samples));
  change.length = detail::real_now() - start;
  return detail::write_as_asked(sources->front().name, std::move(change), out, 0);
}

result<void> refresh_profile(std::string_view name) {
  const result<detail::source_list> sources = detail::find_profile(name);
  if (!sources) {
    return sources.error();
  }
  for (const detail::profile_source& source : *sources) {
    if (source.refresh != nullptr) {
      source.refresh();
    }
  }
  return {};
}

result<void> write_leak_profile(const io::writer& out, interval threshold, int debug) {
  if (debug > 1) {
    return detail::write_out(out, detail::tracebacks_of_leaks(threshold.length()));
  }
  return detail::write_as_asked("goroutineleak", detail::collect_leaks(threshold.length()), out, debug);
}

}  // namespace weft::diag
