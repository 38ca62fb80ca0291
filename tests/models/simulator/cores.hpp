// Runs the shipped scheduler on virtual cores, each with its own clock, to estimate how it scales.
//
// As in the explorer, the code is compiled with -fsanitize=thread and linked with hooks that see each memory access.
// Each thread has a core to itself, and the one whose clock is furthest behind runs. A cache line is either shared or
// has one owner. An access that needs it from another core costs one transfer, and the writers of a line take turns.
//
// Not modelled: the capacity of caches, prefetching and store buffers, topology, and contention inside the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "weft/base/clock.hpp"

namespace weft::test::model {

inline constexpr std::size_t max_core_count = 384;

/// In nanoseconds.
struct cost_model {
  double access = 0.35;
  double locked_instruction = 3;
  double clock_read = 25;
  double transfer = 100;
  double system_call = 1500;
  double wake_latency = 10'000;
};

struct hot_line {
  std::string writer;  ///< The code that last wrote to it.
  double stall_time;   ///< In nanoseconds, summed over the cores.
};

struct simulation_result {
  std::uint64_t operation_count = 0;
  std::vector<hot_line> hot_lines;
};

/// Runs `first_thread`, and the threads that it starts, until `end`. It counts from `start`. Once for each process.
[[nodiscard]] simulation_result simulate(const cost_model& costs, void (*first_thread)(), time_point start,
                                         time_point end);

// For the simulated threads.

/// Computes, with no memory access, until `time`.
void compute_until(time_point time);
void count_operation();

// For the hooks.

enum class access_kind : std::uint8_t { read, write, atomic_read, atomic_write, locked_write };

/// Charges the running core for an access. Before an atomic one, a core that is further behind may run.
void charge_access(const volatile void* address, access_kind kind, const void* pc);

/// The running core's id and clock, if a simulated thread is calling.
[[nodiscard]] bool is_simulating();
[[nodiscard]] time_point read_core_clock();

}  // namespace weft::test::model
