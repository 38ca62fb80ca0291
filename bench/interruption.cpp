// Twins of the workloads in reference/sched.go in which a goroutine is preempted, blocks or panics.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "bench.hpp"

namespace bench {
namespace {

// Runs `body` while loops with no calls occupy every processor.
void run_beside_loops(integer loop_count, const std::function<void()>& body) {
  std::atomic<bool> stop = false;
  weft::wait_group loops;
  for (integer index = 0; index < loop_count; ++index) {
    loops.go([&] {
      while (!stop.load()) {
      }
    });
  }
  body();
  stop.store(true);
}

// Measures how late a 1 ms sleep returns beside them.
void preempt() {
  std::vector<weft::duration> late;
  run_beside_loops(integer{2} * weft::max_procs(), [&] { late = oversleep(scaled(200), 1ms); });
  report_quantile("preempt.p50", late, 0.5);
  report_quantile("preempt.p99", late, 0.99);
}

// The same at high priority, which Go lacks, beside 200 of them.
void high_priority() {
  std::vector<weft::duration> late;
  run_beside_loops(scaled(200),
                   [&] { weft::run({.priority = weft::priority::high}, [&] { late = oversleep(scaled(7), 1ms); }); });
  report_quantile("high_priority.p50", late, 0.5);
}

// Each of 300 goroutines spins until all have started.
void spin_barrier() {
  const integer goroutine_count = scaled(300);
  std::atomic<integer> started_count = 0;
  cpu_per_op("spin_barrier", goroutine_count, [&] {
    each(goroutine_count, [&](integer) {
      for (++started_count; started_count.load() != goroutine_count;) {
      }
    });
  });
}

// Blocks 200 goroutines in the kernel, 1 ms at a time, without telling the runtime.
void blocking_calls() {
  constexpr integer goroutines = 200;
  const integer rounds = scaled(200);
  per_op("blocking_calls", goroutines * rounds, [&] {
    each(goroutines, [&](integer) {
      for (integer i = 0; i < rounds; ++i) {
        timespec pause{.tv_sec = 0, .tv_nsec = 1'000'000};
        while (::nanosleep(&pause, &pause) != 0 && errno == EINTR) {
        }
      }
    });
  });
}

// Makes a call that returns at once through the path meant for blocking calls.
void short_syscall() {
  const integer n = scaled(5'000'000);
  per_op("short_syscall", n, [&] {
    for (integer i = 0; i < n; ++i) weft::blocking([] { return ::syscall(SYS_getppid); });
  });
}

void panic_recover() {
  const integer n = scaled(500'000);
  integer recovered = 0;
  per_op("panic_recover", n, [&] {
    for (integer i = 0; i < n; ++i) {
      if (weft::recover([] { weft::panic("boom"); })) ++recovered;
    }
  });
  expect(recovered, n);
}

const registration interruption_workloads{
    {"preempt", preempt},
    {"high_priority", high_priority},
    {"spin_barrier", spin_barrier},
    {"blocking_calls", blocking_calls},
    {"short_syscall", short_syscall},
    {"panic_recover", panic_recover},
};

}  // namespace
}  // namespace bench
