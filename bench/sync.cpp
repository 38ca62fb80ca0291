// Twins of reference/sync.go.
#include <mutex>

#include "bench.hpp"

namespace bench {
namespace {

void count_under_mutex(std::string_view figure, integer goroutines) {
  const integer rounds = scaled(20'000'000) / goroutines;
  weft::mutex mutex;
  integer count = 0;
  per_op(figure, goroutines * rounds, [&] {
    each(goroutines, [&](integer) {
      for (integer i = 0; i < rounds; ++i) {
        const std::scoped_lock lock(mutex);
        ++count;
      }
    });
  });
  expect(count, goroutines * rounds);
}

const registration sync_workloads{
    {"mutex_alone", [] { count_under_mutex("mutex_alone", 1); }},
    {"mutex_contended", [] { count_under_mutex("mutex_contended", 64); }},
};

}  // namespace
}  // namespace bench
