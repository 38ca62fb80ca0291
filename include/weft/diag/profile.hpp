#pragma once

#include <string_view>
#include <vector>

#include "weft/base/clock.hpp"
#include "weft/base/result.hpp"
#include "weft/context/context.hpp"
#include "weft/diag/recording.hpp"
#include "weft/io/writer.hpp"

#pragma GCC visibility push(default)

namespace weft::diag {

struct profile_info {
  std::string_view name;
  std::string_view description;
};

/// What `write_profile` knows, by name: block, goroutine, goroutineleak, mutex, threadcreate and, in a program that
/// links weft::malloc_profile or uses the managed heap, allocs and heap.
[[nodiscard]] std::vector<profile_info> profiles();

/// With `debug` at 0 it writes pprof's gzipped format, and above that text. At 2 the text of goroutine and
/// goroutineleak is a traceback. An unknown name is `std::errc::invalid_argument`.
result<void> write_profile(std::string_view name, const io::writer& out, int debug = 0);

/// Waits for `span`, and writes by how much the profile has changed meanwhile, in pprof's format.
result<void> write_profile_delta(const context& ctx, std::string_view name, const io::writer& out, interval span);

/// Brings up to date a profile that lags: for heap and allocs it runs a collection of the managed heap.
result<void> refresh_profile(std::string_view name);

/// The goroutines that have waited for longer than `threshold`, by where they wait and where they were created. The
/// profile called goroutineleak is this with one minute. Those that wait on a nil channel or in an empty `select` are
/// always included, with the label `leak=proven`.
result<void> write_leak_profile(const io::writer& out, interval threshold, int debug = 0);

/// Samples every thread `hertz` times for each second that it computes, from 1 to 1,000. The profile is written when it
/// is stopped. A second one meanwhile is `std::errc::device_or_resource_busy`.
result<recording> start_cpu_profile(io::writer out, int hertz = 100);

/// Waits on channels and locks that last as long as `rate` are all counted, and shorter ones by chance. Zero, the
/// default, turns the block profile off.
void set_block_profile_rate(interval rate);

/// One in `fraction` of the unlocks that end a wait is counted. Zero, the default, turns the mutex profile off, and a
/// negative number changes nothing. Returns the fraction as it was.
int set_mutex_profile_fraction(int fraction);

}  // namespace weft::diag

#pragma GCC visibility pop
