// weft-bench runs one workload on weft, with the command line and the output of the Go program in reference/.
//
//   weft-bench list             names of all workloads
//   weft-bench NAME [SCALE]     run one; SCALE (default 1) multiplies its size
//   weft-bench serve-NAME ADDR  run a server for an outside load generator
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iostream>
#include <map>

#include "bench.hpp"

namespace bench {
namespace {

double scale = 1;

/// These also run as `threads_NAME`, at a tenth of the size, on a plain thread, and with one for each of their
/// main goroutines.
constexpr auto also_on_threads = std::to_array<std::string_view>(
    {"alloc_small",    "bounded_queue",  "chan_mpmc",       "chan_spsc",         "context_timeout",
     "fan_out",        "file_read",      "gc_sessions",     "goroutine_profile", "http_hello",
     "https_hello",    "map_int",        "mutex_contended", "requests",          "rwmutex_read_mostly",
     "select_timeout", "sleep_lateness", "tcp_churn",       "timer_reset",       "timers_firing"});

bool runs_on_threads(std::string_view name) { return std::ranges::count(also_on_threads, name) != 0; }

std::map<std::string_view, command>& commands() {
  static std::map<std::string_view, command> by_name;
  return by_name;
}

bool parse_scale(std::string_view text) {
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, scale);
  return error == std::errc{} && end == last && std::isfinite(scale) && scale >= 0;
}

int list() {
  for (const auto& [name, entry] : commands()) {
    if (entry.measure) std::cout << name << '\n';
    if (runs_on_threads(name)) std::cout << threads_prefix << name << '\n';
  }
  return 0;
}

int usage() {
  std::cerr << "usage: weft-bench list | NAME [SCALE]";
  for (const auto& [name, entry] : commands()) {
    if (entry.serve) std::cerr << " | " << name << " ADDR";
  }
  std::cerr << '\n';
  return 2;
}

int dispatch(const std::vector<std::string_view>& args) {
  if (args.empty() || args.size() > 2) return usage();
  if (args.size() == 1 && args[0] == "list") return list();

  on_threads = args[0].starts_with(threads_prefix) && runs_on_threads(args[0].substr(threads_prefix.size()));
  const auto found = commands().find(args[0].substr(on_threads ? threads_prefix.size() : 0));
  if (found == commands().end()) return usage();
  const command& chosen = found->second;
  if (chosen.serve) return args.size() == 2 ? weft::run([&] { chosen.serve(args[1]); }) : usage();
  if (args.size() == 2 && !parse_scale(args[1])) return usage();
  if (!on_threads) return weft::run([&] { chosen.measure(); });
  scale /= 10;
  return weft::run([&] { each_thread(1, [&](integer) { chosen.measure(); }); });
}

}  // namespace

registration::registration(std::initializer_list<command> added) {
  for (const command& entry : added) commands().emplace(entry.name, entry);
}

integer scaled(integer n) { return std::max<integer>(1, static_cast<integer>(static_cast<double>(n) * scale)); }

}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << "weft-bench: " << failure.what() << '\n';
    return 2;
  }
}
