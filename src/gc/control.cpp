#include "weft/gc/control.hpp"

#include <algorithm>

#include "gc/cycle.hpp"
#include "gc/destructors.hpp"
#include "gc/roots.hpp"
#include "gc/startup.hpp"
#include "gc/state.hpp"
#include "gc/wakeup.hpp"

namespace weft::gc {

using namespace detail::managed;

void collect() {
  const detail::race_disable_scope hidden;
  ensure_collector();
  const cycle_number cycle = await_cycle(request_cycle(cause::program));
  get_destructor_pool().wait_for_cycle(cycle, wait_mode::until_done);
  acquire_dead_objects();
}

void free_os_memory() {
  const detail::race_disable_scope hidden;
  collect();
  heap.pages().release(0);
  trim_roots();
}

int set_percent(int percent) {
  const detail::race_disable_scope hidden;
  ensure_collector();
  const int before = pace.set_percent(percent);
  wake_leader();
  return before;
}

std::int64_t set_memory_limit(std::int64_t bytes) {
  const detail::race_disable_scope hidden;
  ensure_collector();
  if (bytes < 0) {
    return pace.limit();
  }
  const std::int64_t before = pace.set_limit(bytes);
  wake_leader();
  return before;
}

statistics stats() {
  const detail::race_disable_scope hidden;
  ensure_collector();
  section(purpose::collect).self.flush();
  const auto amount = [](std::int64_t value) { return static_cast<std::uint64_t>(std::max<std::int64_t>(value, 0)); };
  const cycle_counts counts = count_cycles();
  const std::size_t resident = heap.pages().resident_bytes();
  statistics result{.cycles = counts.completed,
                    .forced_cycles = counts.forced,
                    .minor_cycles = counts.minor,
                    .heap_bytes = amount(pace.heap_bytes()),
                    .live_bytes = amount(pace.live_bytes()),
                    .goal_bytes = amount(pace.goal()),
                    .dying_bytes = amount(dying_bytes()),
                    .root_bytes = root_bytes(),
                    .resident_bytes = resident,
                    .released_bytes = heap.pages().mapped_bytes() - resident,
                    .background_time = pace.get_cpu_time(marker_role::background),
                    .assist_time = pace.get_cpu_time(marker_role::assist)};
  for (const mutator* each = first_mutator(); each != nullptr; each = each->next) {
    result.total_bytes += amount(each->total_bytes.load());
    result.total_objects += amount(each->total_objects.load());
  }
  return result;
}

}  // namespace weft::gc
