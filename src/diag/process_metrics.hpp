#pragma once

#include <string_view>
#include <vector>

#include "weft/diag/metrics.hpp"

namespace weft::detail {

inline constexpr std::string_view process_metric_prefix = "/process/";

/// Appends those that the system reports.
void append_process_metrics(std::vector<diag::metric>& all);

}  // namespace weft::detail
