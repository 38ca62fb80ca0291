#pragma once

#include <algorithm>
#include <memory>

#include "sched/stackless.hpp"

namespace weft::detail {

/// The wait of `sleep`, for goroutines, threads and tasks.
class sleep_operation : public timed_operation {
 public:
  using parked = waiter;

  explicit sleep_operation(time_point deadline) noexcept : deadline_(std::min(deadline, latest)) {}

  [[nodiscard]] parking start(wait_slot<parked>& slot) const noexcept {
    return {std::construct_at(&slot.parked), wait_reason::sleep, deadline_};
  }
  [[nodiscard]] static bool finish(parked& /*self*/) noexcept { return true; }

 private:
  time_point deadline_;
};

}  // namespace weft::detail
