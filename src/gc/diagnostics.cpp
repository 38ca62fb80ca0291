#include "gc/diagnostics.hpp"

#include <algorithm>
#include <chrono>

#include "gc/profile.hpp"
#include "gc/state.hpp"
#include "weft/gc/control.hpp"

namespace weft::detail::managed {
namespace {

void append_metrics(std::vector<diag::metric>& all) {
  const gc::statistics heap_now = gc::stats();
  const auto seconds = [](duration length) { return std::chrono::duration<double>(length).count(); };
  const auto setting = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  all.insert(
      all.end(),
      {{"/cpu/classes/gc/mark/assist:cpu-seconds", "The time that allocating threads have spent marking.", true,
        seconds(heap_now.assist_time)},
       {"/cpu/classes/gc/mark/dedicated:cpu-seconds", "The time that the collector's own threads have worked.", true,
        seconds(heap_now.background_time)},
       {"/gc/cycles/automatic:gc-cycles", "Cycles that the collector began by itself.", true,
        heap_now.cycles - std::min(heap_now.cycles, heap_now.forced_cycles)},
       {"/gc/cycles/forced:gc-cycles", "Cycles that the program asked for.", true, heap_now.forced_cycles},
       {"/gc/cycles/minor:gc-cycles", "Cycles that collected only young objects.", true, heap_now.minor_cycles},
       {"/gc/cycles/total:gc-cycles", "Completed cycles.", true, heap_now.cycles},
       {"/gc/gogc:percent", "GOGC; the largest number if it is off.", false, setting(pace.percent())},
       {"/gc/gomemlimit:bytes", "GOMEMLIMIT.", false, setting(pace.limit())},
       {"/gc/heap/allocs:bytes", "All that has been allocated in the managed heap.", true, heap_now.total_bytes},
       {"/gc/heap/allocs:objects", "Managed objects that have been made.", true, heap_now.total_objects},
       {"/gc/heap/dying:bytes", "Dead objects that wait for their destructors.", false, heap_now.dying_bytes},
       {"/gc/heap/goal:bytes", "The size at which the next cycle should end.", false, heap_now.goal_bytes},
       {"/gc/heap/live:bytes", "The objects that the last cycle reached.", false, heap_now.live_bytes},
       {"/gc/scan/roots:bytes", "The pages outside the heap that hold pointers into it.", false, heap_now.root_bytes},
       {"/memory/classes/heap/objects:bytes", "Objects that have not been found dead.", false, heap_now.heap_bytes},
       {"/memory/classes/heap/released:bytes", "Pages that have been given back.", false, heap_now.released_bytes}});
}

constinit metrics_source heap_metrics{append_metrics};
constinit profile_source in_use_profile{"heap", "Where the live managed objects were made.",
                                        [] { return heap_profile(heap_view::in_use); }, gc::collect};
constinit profile_source allocated_profile{"allocs", "Where all managed objects were made, live or dead.",
                                           [] { return heap_profile(heap_view::allocated); }, gc::collect};

}  // namespace

void register_diagnostics() noexcept {
  register_source(heap_metrics);
  register_source(in_use_profile);
  register_source(allocated_profile);
}

}  // namespace weft::detail::managed
