// What the workloads of weft-bench share. Each workload is the twin of one in reference/: it does the same work
// through the public API, checks its own result, and prints "FIGURE VALUE UNIT" lines. Lower is always better.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/weft.hpp>

namespace bench {

using namespace std::chrono_literals;

/// Go's `int`.
using integer = std::int64_t;

inline constexpr integer mebibyte = 1 << 20;

/// Something to run from the command line, in the main goroutine.
struct command {
  /// `weft-bench NAME [SCALE]`
  command(std::string_view workload_name, void (*workload)()) : name(workload_name), measure(workload) {}
  /// `weft-bench NAME ADDR`
  command(std::string_view server_name, void (*server)(std::string_view address)) : name(server_name), serve(server) {}

  std::string_view name;
  void (*measure)() = nullptr;
  void (*serve)(std::string_view address) = nullptr;
};

/// A file of workloads ends with one of these, at namespace scope.
struct registration {
  registration(std::initializer_list<command> added);
};

/// `n` times the SCALE on the command line, and at least 1.
integer scaled(integer n);

void report(std::string_view figure, double value, std::string_view unit);

/// Reports the quantile `q` of `samples`, in microseconds.
void report_quantile(std::string_view figure, std::vector<weft::duration> samples, double q);

/// A field of /proc/self/status, such as VmRSS, in bytes.
double status_bytes(std::string_view field);

/// Resident memory plus page tables, in bytes.
double footprint();

/// By how much each of `n` sleeps outlasted its duration.
std::vector<weft::duration> oversleep(integer n, weft::duration length);

[[noreturn]] void mismatch(integer got, integer want);

inline void expect(integer got, integer want) {
  if (got != want) mismatch(got, want);
}

/// Reports the wall time of `body` divided by `ops`.
template <class Body>
void per_op(std::string_view figure, integer ops, const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  report(figure, elapsed.count() / static_cast<double>(ops), "ns/op");
}

template <class Body>
void cpu_per_op(std::string_view figure, integer ops, const Body& body) {
  const std::clock_t start = std::clock();
  body();
  const double nanoseconds = static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC;
  report(std::string(figure) + ".cpu", nanoseconds / static_cast<double>(ops), "ns/op");
}

/// Reports both times, so that spinning cannot hide.
template <class Body>
void wall_and_cpu(std::string_view figure, integer ops, const Body& body) {
  cpu_per_op(figure, ops, [&] { per_op(figure, ops, body); });
}

/// Runs body(0) to body(n - 1) on `n` plain threads and waits for them.
void each_thread(integer n, const std::function<void(integer)>& body);

/// Set when a workload is run under the name `threads_NAME`.
inline bool on_threads = false;
inline constexpr std::string_view threads_prefix = "threads_";

/// Runs body(0) to body(n - 1) in `n` goroutines, or on threads, and waits for them. It may return a task.
template <class Body>
void each(integer n, const Body& body) {
  if constexpr (std::is_void_v<decltype(body(0))>) {
    if (on_threads) return each_thread(n, std::cref(body));
  }
  weft::wait_group group;
  for (integer i = 0; i < n; ++i) group.go([&body, i] { return body(i); });
  group.wait();
}

/// Makes the compiler assume that unseen code reads and writes what `memory` points to.
inline void escape(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

/// 0 + 1 + ... + (n - 1).
constexpr integer triangle(integer n) { return n * (n - 1) / 2; }

constexpr std::uint64_t xorshift(std::uint64_t x) {
  x ^= x << 13;
  x ^= x >> 7;
  return x ^ (x << 17);
}

inline std::uint64_t scramble(std::uint64_t x, int rounds) {
  for (int i = 0; i < rounds; ++i) x = xorshift(x);
  escape(&x);  // Callers only compare the result with zero, which the argument alone would settle.
  return x;
}

}  // namespace bench
