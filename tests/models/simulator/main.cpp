// simulator TRANSFER_NS CORE_COUNT...: prints each workload's simulated throughput and its hottest cache lines.
// With 0 for TRANSFER_NS, it measures the transfer of a cache line between two cores of this machine.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <print>
#include <thread>

#include "base/settings.hpp"
#include "models/explorer/sites.hpp"
#include "models/simulator/cores.hpp"
#include "models/simulator/workloads.hpp"

namespace weft::test::model {
namespace {

using namespace std::chrono_literals;

/// Two threads pass a counter. Each pass is a read and then a write, and so two transfers.
double measure_transfer_time() {
  constexpr int pass_count = 200'000;
  alignas(128) std::atomic<int> counter{0};
  const auto pass_counter = [&](int first) {
    for (int expected = first; expected < pass_count; expected += 2) {
      while (counter.load() != expected) {
      }
      counter.store(expected + 1);
    }
  };
  const time_point start = now();
  const std::jthread partner(pass_counter, 1);
  pass_counter(0);
  return static_cast<double>((now() - start).count()) / pass_count / 2;
}

const workload* chosen_workload = nullptr;
int chosen_core_count = 0;

/// The runtime starts only once in a process, so this forks. False if the child failed or did no operation.
bool report_simulation(const cost_model& costs, const workload& chosen, int core_count) {
  static constexpr time_point work_start{20ms};  // By then each thread has woken the next.
  constexpr duration warm_up = 700us;
  constexpr duration window = 300us;
  std::fflush(stdout);
  if (::fork() == 0) {
    chosen_workload = &chosen;
    chosen_core_count = core_count;
    const simulation_result result = simulate(
        costs, [] { chosen_workload->launch(chosen_core_count, work_start); }, work_start + warm_up,
        work_start + warm_up + window);
    const auto window_length = static_cast<double>(window.count());
    const double rate = static_cast<double>(result.operation_count) / window_length * 1000;
    std::println("{:12}{:4} cores {:9.1f} operations/us {:7.2f} for each core", chosen.name, core_count, rate,
                 rate / core_count);
    for (const auto& [writer, stall_time] : result.hot_lines) {
      if (const double share = stall_time / window_length / core_count; share >= 0.005) {
        std::println("  {:4.1f}% of the time: {}", 100 * share, writer);
      }
    }
    std::fflush(stdout);
    ::_exit(result.operation_count != 0 ? 0 : 1);
  }
  int status = 0;
  ::wait(&status);
  return status == 0;
}

}  // namespace
}  // namespace weft::test::model

int main(int argc, char** argv) {
  using namespace weft::test::model;
  std::vector<int> numbers;
  for (const char* const argument : std::span(argv + 1, argv + argc)) {
    numbers.push_back(weft::detail::parse_integer(argument).value_or(-1));
  }
  const auto is_core_count = [](int number) { return number >= 1 && number <= 256; };
  if (numbers.size() < 2 || numbers.front() < 0 || !std::all_of(numbers.begin() + 1, numbers.end(), is_core_count)) {
    std::println(stderr, "usage: simulator TRANSFER_NS CORE_COUNT..., with 1 to 256 cores");
    return 64;
  }
  const cost_model costs{.transfer = numbers.front() != 0 ? numbers.front() : measure_transfer_time()};
  std::println("Simulated, with {:.0f} ns for each transfer of a cache line", costs.transfer);
  prepare_sites();
  bool has_passed = true;
  for (const workload& chosen : get_workloads()) {
    for (const int core_count : std::span(numbers).subspan(1)) {
      has_passed = report_simulation(costs, chosen, core_count) && has_passed;
    }
  }
  return has_passed ? 0 : 1;
}
