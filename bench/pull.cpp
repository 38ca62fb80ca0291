// The twin of the workload in reference/sync.go.
#include <optional>

#include "bench.hpp"

namespace bench {
namespace {

void measure_pull() {
  const integer count = scaled(10'000'000);
  weft::pull<integer> numbers([count](auto yield) {
    for (integer number = 0; number < count && yield(number); ++number) {
    }
  });
  integer sum = 0;
  per_op("pull", count, [&] {
    while (const std::optional<integer> number = numbers.next()) sum += *number;
  });
  expect(sum, triangle(count));
}

const registration pull_workloads{{"pull", measure_pull}};

}  // namespace
}  // namespace bench
