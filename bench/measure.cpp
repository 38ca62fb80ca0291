// The helpers of bench.hpp.
#include <algorithm>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include "bench.hpp"

namespace bench {

void report(std::string_view figure, double value, std::string_view unit) {
  std::cout << (on_threads ? threads_prefix : "") << figure << ' ' << std::fixed << std::setprecision(2) << value << ' '
            << unit << '\n'
            << std::flush;
}

void report_quantile(std::string_view figure, std::vector<weft::duration> samples, double q) {
  std::sort(samples.begin(), samples.end());
  const auto rank = static_cast<std::size_t>(q * static_cast<double>(samples.size() - 1));
  report(figure, std::chrono::duration<double, std::micro>(samples[rank]).count(), "us");
}

double status_bytes(std::string_view field) {
  const std::string label = std::string(field) + ':';
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) return std::stod(line.substr(label.size())) * 1024;
  }
  throw std::runtime_error("/proc/self/status has no " + std::string(field));
}

double footprint() { return status_bytes("VmRSS") + status_bytes("VmPTE"); }

std::vector<weft::duration> oversleep(integer n, weft::duration length) {
  std::vector<weft::duration> late(static_cast<std::size_t>(n));
  for (weft::duration& sample : late) {
    const auto start = std::chrono::steady_clock::now();
    weft::sleep(length);
    sample = std::chrono::steady_clock::now() - start - length;
  }
  return late;
}

void each_thread(integer n, const std::function<void(integer)>& body) {
  weft::wait_group group;
  std::vector<std::jthread> threads;
  group.add(n);
  for (integer i = 0; i < n; ++i) {
    threads.emplace_back([&, i] {
      body(i);
      group.done();
    });
  }
  group.wait();
}

void mismatch(integer got, integer want) {
  throw std::logic_error("got " + std::to_string(got) + ", want " + std::to_string(want));
}

}  // namespace bench
