// The collector's singletons. None is ever destroyed, so pointers work in static destructors.
#pragma once

#include "gc/mark_work.hpp"
#include "gc/pacer.hpp"
#include "heap/span_heap.hpp"
#include "platform/thread.hpp"
#include "weft/base/detail/ref.hpp"

namespace weft::detail::managed {

extern constinit span_heap heap;
extern constinit mark_work work;
extern constinit pacer pace;

/// Constant once the collector has started.
struct debug_options {
  bool trace = false;
  bool audit = false;
};
extern constinit debug_options debug;

/// Adds the processor time that the calling thread uses in a scope to the pacer's total for `role`.
class cpu_timer : immovable {
 public:
  explicit cpu_timer(marker_role role) noexcept : role_(role) {}
  ~cpu_timer() { pace.add_cpu_time(role_, platform::get_own_cpu_time() - start_); }

 private:
  marker_role role_;
  duration start_ = platform::get_own_cpu_time();
};

/// How many threads can usefully compute at once.
[[nodiscard]] int parallelism() noexcept;
/// How many of those the scheduler is not using. It may be negative.
[[nodiscard]] int count_idle_processors() noexcept;

}  // namespace weft::detail::managed
