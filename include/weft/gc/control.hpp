// Running, tuning and watching the collector.
#pragma once

#include <cstdint>

#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft::gc {

/// Runs a whole new cycle, and waits for the destructors of what it found dead; but not for finalizers or cleanups.
/// Inside a destructor it does not wait for destructors.
void collect();

/// Collects, and then returns as much memory as possible to the system.
void free_os_memory();

/// Sets what `GOGC` sets: by how many percent the heap may outgrow its live part. Negative is off. Returns the old
/// setting.
int set_percent(int percent);

/// Sets what `GOMEMLIMIT` sets: a soft limit, in bytes, on the process's private resident memory. Returns the old
/// limit, at first the largest number. Negative only reads.
std::int64_t set_memory_limit(std::int64_t bytes);

struct statistics {
  std::uint64_t cycles = 0;         ///< Completed.
  std::uint64_t forced_cycles = 0;  ///< Of those, how many the program asked for.
  std::uint64_t minor_cycles = 0;   ///< Of those, how many collected only young objects.
  std::uint64_t heap_bytes = 0;     ///< In objects that have not been found dead.
  std::uint64_t live_bytes = 0;     ///< In old objects: those that cycles have reached, from the last major one on.
  std::uint64_t goal_bytes = 0;     ///< What `heap_bytes` should be when the next cycle ends.
  std::uint64_t dying_bytes = 0;    ///< In dead objects whose destructors have yet to run.
  std::uint64_t total_bytes = 0;    ///< Ever allocated, as are the next.
  std::uint64_t total_objects = 0;
  std::uint64_t root_bytes = 0;      ///< Memory outside the heap that holds pointers, in whole pages.
  std::uint64_t resident_bytes = 0;  ///< The heap's pages, in use or free, that the system has not got back.
  std::uint64_t released_bytes = 0;  ///< Those that it has.
  duration background_time{};        ///< Processor time spent collecting by the collector's threads,
  duration assist_time{};            ///< and by the program's.
};

/// What other threads have allocated in the last few kilobytes is counted late.
[[nodiscard]] statistics stats();

}  // namespace weft::gc

#pragma GCC visibility pop
