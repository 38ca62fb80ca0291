// How a higher layer, the managed heap above all, adds its own profiles, metrics and phases.
//
// A source is a static object that is registered once, at any time, static initialisation included. Its functions are
// called on any goroutine or thread, with no lock held.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "events/stack_table.hpp"
#include "weft/base/clock.hpp"
#include "weft/diag/metrics.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

struct value_type {
  std::string_view name;
  std::string_view unit;
};

struct profile_sample {
  std::vector<std::uintptr_t> stack;  ///< Return addresses, innermost first.
  std::vector<std::pair<std::string, std::string>> labels;
  std::array<std::int64_t, stack_table::value_count> values{};
  std::uint64_t kind = 0;  ///< Its entry's. Samples of different kinds are never added up.
};

/// Which of Go's text forms a profile has.
enum class profile_style : std::uint8_t { count, contention, heap };

struct profile_data {
  std::vector<value_type> types;
  std::string_view default_type{};
  value_type period_type;
  std::int64_t period = 1;
  profile_style style = profile_style::count;
  bool shows_internals = false;  ///< Otherwise weft's own frames are left out, as in a traceback.
  duration length{};             ///< Of the time that it covers, if it is no snapshot.
  std::vector<profile_sample> samples{};
};

/// The entries that are not all zero. An entry's label, if it has one, goes under `label_key`.
[[nodiscard]] std::vector<profile_sample> samples_of(const stack_table& table, std::string_view label_key = {});
/// The same for a table whose labels are the texts of `label_buffer`s.
[[nodiscard]] std::vector<profile_sample> get_labelled_samples(const stack_table& table);

/// The values of an entry in a table of sampled allocations, as they were counted, with no scaling.
enum heap_value : std::uint8_t { allocated_objects, allocated_bytes, freed_objects, freed_bytes };
enum class heap_view : std::uint8_t { in_use, allocated };

/// `GODEBUG=memprofilerate`: the mean number of bytes for each sample. One samples every allocation, and zero none.
[[nodiscard]] int get_heap_sampling_rate() noexcept;
/// The number of bytes to allocate before the next sample.
[[nodiscard]] std::size_t draw_sampling_distance() noexcept;

/// The profile called heap or allocs, from one sample for every `rate` bytes on average.
[[nodiscard]] profile_data heap_profile_of(const stack_table& table, std::int64_t rate, heap_view view,
                                           std::string_view label_key = {});

/// Sources with the same name make one profile, so they must have the same types and period.
struct profile_source {
  std::string_view name;
  std::string_view description;
  profile_data (*collect)();
  void (*refresh)() = nullptr;            ///< See `diag::refresh_profile`.
  std::string (*tracebacks)() = nullptr;  ///< The text for `debug` above 1.
  profile_source* next = nullptr;
};

struct metrics_source {
  void (*append)(std::vector<diag::metric>& all);  ///< Names and descriptions must be static.
  metrics_source* next = nullptr;
};

void register_source(profile_source& source) noexcept;
void register_source(metrics_source& source) noexcept;

/// The newest of each, from which `next` leads on.
[[nodiscard]] const profile_source* registered_profiles() noexcept;
[[nodiscard]] const metrics_source* registered_metrics() noexcept;

/// Shows a scope in the execution trace, on a track that is named after it. It may end on another thread. It calls no
/// `malloc`, and with no trace running it costs a load. `name` must be static.
class trace_phase : immovable {
 public:
  explicit trace_phase(std::string_view name) noexcept;
  ~trace_phase();

 private:
  std::string_view name_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
