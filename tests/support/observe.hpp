// Looks at the process from the kernel's side, without weft's help. Test programs can use it too.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

#include "support/wait_until.hpp"

namespace weft::test {

/// All of a file; empty if it cannot be read.
[[nodiscard]] inline std::string read_file(const std::string& path) {
  std::string text;
  if (std::FILE* const file = std::fopen(path.c_str(), "re")) {
    for (char block[1024]; const std::size_t length = std::fread(block, 1, sizeof block, file);) {
      text.append(block, length);
    }
    std::fclose(file);
  }
  return text;
}

/// A number in a status file of /proc, such as "Threads", or "VmRSS" in KiB. -1 if there is none.
[[nodiscard]] inline long status_field(const std::string& name, const std::string& path = "/proc/self/status") {
  const std::string text = read_file(path);
  const std::size_t at = text.find("\n" + name + ":");
  return at == std::string::npos ? -1 : std::atol(&text[at + name.size() + 2]);
}

[[nodiscard]] inline long count_mappings() {
  long lines = 0;
  for (const char each : read_file("/proc/self/maps")) {
    lines += each == '\n' ? 1 : 0;
  }
  return lines;
}

/// Has the kernel read the byte, as the start of a file's name, so a guard gives an error instead of a signal.
[[nodiscard]] inline bool is_readable(const void* address) {
  return ::syscall(SYS_faccessat, AT_FDCWD, address, F_OK) == 0 || errno != EFAULT;
}

[[nodiscard]] inline bool is_resident(const void* address) {
  const auto page_size = static_cast<std::uintptr_t>(::getpagesize());
  const auto page = reinterpret_cast<std::uintptr_t>(address) / page_size * page_size;
  std::array<unsigned char, 16> states{};  // An emulator of large pages answers for each of the host's.
  return ::mincore(reinterpret_cast<void*>(page), page_size, states.data()) == 0 &&
         std::ranges::any_of(states, [](unsigned char state) { return (state & 1U) != 0; });
}

/// Of all threads together.
[[nodiscard]] inline long context_switches() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

[[nodiscard]] inline bool thread_exists(pid_t thread) { return ::syscall(SYS_tgkill, ::getpid(), thread, 0) == 0; }

[[nodiscard]] inline std::chrono::nanoseconds thread_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

/// Repeats `step`, which stays on its thread, for that much processor time, however loaded the machine is.
template <std::invocable Step>
void repeat_for(std::chrono::nanoseconds cpu_time, Step step) {
  for (const auto end = thread_cpu_time() + cpu_time; thread_cpu_time() < end;) {
    for (int i = 0; i < 16; ++i) {
      step();
    }
  }
}

inline void compute_for(std::chrono::nanoseconds cpu_time) {
  repeat_for(cpu_time, [] {
    for (int i = 0; i < 1000; ++i) {
      asm volatile("");
    }
  });
}

}  // namespace weft::test
