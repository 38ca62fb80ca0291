#include "sched/scheduler.hpp"

#include <algorithm>

#include "platform/random.hpp"

namespace weft::detail {

constinit scheduler scheduler::instance_;

processor& scheduler::get_random_processor() const noexcept {
  // The acquire pairs with the store of a new count, which follows the Ps into the table.
  return *table_[random_below(static_cast<std::uint32_t>(processor_count_.load(std::memory_order_acquire)))];
}

bool scheduler::has_stealable_work() const noexcept {
  return find_held_processor([](const processor& p) { return p.has_stealable_work(); }) != nullptr;
}

time_point scheduler::get_earliest_timer() const noexcept {
  time_point earliest = never;
  for_each_processor_with_timers([&](const processor& p) { earliest = std::min(earliest, p.timers.earliest()); });
  return earliest;
}

}  // namespace weft::detail
