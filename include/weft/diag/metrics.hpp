#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/io/writer.hpp"

#pragma GCC visibility push(default)

namespace weft::diag {

struct histogram {
  /// The upper bound of the bucket that holds the quantile `q`, from 0 to 1. Zero if nothing has been counted.
  [[nodiscard]] double quantile(double q) const noexcept;

  std::vector<std::uint64_t> counts;
  std::vector<double> buckets;  ///< The bounds: `counts[i]` lies between `buckets[i]` and `buckets[i + 1]`.
  double sum = 0;
};

struct metric {
  std::string_view name;  ///< As in Go's runtime/metrics: a path, a colon and the unit.
  std::string_view description;
  bool cumulative = false;  ///< It only ever rises.
  std::variant<std::uint64_t, double, histogram> value;
};

/// All of them, by name. The program runs on meanwhile, so they may not add up exactly.
[[nodiscard]] std::vector<metric> metrics();

[[nodiscard]] std::optional<metric> read_metric(std::string_view name);

/// All of them in Prometheus's text format, under the names that its Go client gives them.
result<void> write_prometheus(const io::writer& out);

}  // namespace weft::diag

#pragma GCC visibility pop
