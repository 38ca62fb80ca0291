// The scheduler wakes no more thieves than there are cores. The runs on 64 Ps stand in for large machines, so they lift
// that limit. Those on 4 keep it.
#include "base/settings.hpp"
#include "sched/locked_scheduler.hpp"

namespace weft::test {
namespace {

[[maybe_unused]] const bool has_many_cores = [] {
  constexpr int many = 64;
  const bool asked = detail::parse_integer(detail::environment("GOMAXPROCS")) == many;
  if (asked) {
    detail::locked_scheduler::raise_cpu_count(many);
  }
  return asked;
}();

}  // namespace
}  // namespace weft::test
