// Twins of reference/sched.go.
#include <algorithm>
#include <array>

#include "bench.hpp"

namespace bench {
namespace {

void spawn() {
  const integer n = scaled(2'000'000);
  std::vector<std::uint8_t> seen(static_cast<std::size_t>(n));
  per_op("spawn", n, [&] { each(n, [&](integer i) { ++seen[static_cast<std::size_t>(i)]; }); });
  for (const std::uint8_t count : seen) expect(count, 1);
}

void skynet_node(const weft::chan<integer>& out, integer first, integer size) {
  if (size == 1) {
    out.send(first);
    return;
  }
  const integer fan = std::min<integer>(size, 10);
  const weft::chan<integer> results(static_cast<std::size_t>(fan));
  for (integer i = 0; i < fan; ++i) {
    const integer from = i * size / fan;
    const integer to = (i + 1) * size / fan;
    weft::go([up = results, start = first + from, count = to - from] { skynet_node(up, start, count); });
  }
  integer sum = 0;
  for (integer i = 0; i < fan; ++i) sum += results.recv().value();
  out.send(sum);
}

// Sums 0 to n - 1 over a ten-way tree of goroutines.
void skynet() {
  const integer n = scaled(1'000'000);
  per_op("skynet", n, [&] {
    const weft::chan<integer> out(1);
    weft::go([out, n] { skynet_node(out, 0, n); });
    expect(out.recv().value(), triangle(n));
  });
}

void yield() {
  constexpr integer goroutines = 100;
  const integer rounds = scaled(50'000);
  per_op("yield", goroutines * rounds, [&] {
    each(goroutines, [&](integer) {
      for (integer i = 0; i < rounds; ++i) weft::yield();
    });
  });
}

[[gnu::noinline]] integer descend(std::size_t depth) {
  std::array<std::uint8_t, 128> frame{};
  frame[depth % frame.size()] = 1;
  escape(frame.data());
  if (depth == 0) return 0;
  const integer below = descend(depth - 1);
  return below + frame[depth % frame.size()];
}

// Runs short goroutines that each need about 64 KiB of stack.
void deep_stack() {
  const integer n = scaled(50'000);
  per_op("deep_stack", n, [&] { each(n, [](integer) { expect(descend(400), 400); }); });
}

// Holds n goroutines blocked on one channel, each after a call of `prepare`, then wakes them all.
template <class Prepare>
void measure_parked(const std::string& name, integer n, weft::duration idle_time, const Prepare& prepare) {
  const weft::chan<void> gate;
  weft::wait_group started;
  weft::wait_group finished;
  const double before = footprint();
  per_op(name + ".create", n, [&] {
    started.add(static_cast<int>(n));
    for (integer i = 0; i < n; ++i) {
      finished.go([&] {
        prepare();
        started.done();
        gate.recv();
      });
    }
    started.wait();
  });
  weft::sleep(idle_time);
  report(name + ".memory", (footprint() - before) / static_cast<double>(n), "B/goroutine");
  per_op(name + ".wake", n, [&] {
    gate.close();
    finished.wait();
  });
}

void parked() {
  measure_parked("parked", scaled(1'000'000), 3s, [] {});
}

void parked_few() {
  measure_parked("parked_few", scaled(10'000), 100ms, [] {});
}

// Each goroutine has used about 1 MiB of stack before it parks.
void parked_deep() {
  const std::chrono::milliseconds idle_time(std::min<integer>(scaled(5000), 5000));
  measure_parked("parked_deep", scaled(1000), idle_time, [] { expect(descend(6500), 6500); });
}

const registration sched_workloads{
    {"spawn", spawn},           {"skynet", skynet},           {"yield", yield},           {"parked", parked},
    {"parked_few", parked_few}, {"parked_deep", parked_deep}, {"deep_stack", deep_stack},
};

}  // namespace
}  // namespace bench
