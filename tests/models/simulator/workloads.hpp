#pragma once

#include <span>
#include <string_view>

#include "weft/base/clock.hpp"

namespace weft::test::model {

struct workload {
  std::string_view name;
  /// For the first thread. Every core's work begins at `start`, and never ends.
  void (*launch)(int core_count, time_point start);
};

[[nodiscard]] std::span<const workload> get_workloads();

}  // namespace weft::test::model
