#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>

namespace weft::test {

/// Leaves out a few files of /proc and /sys, which the runtime's threads open for a moment, at any time.
[[nodiscard]] inline int count_descriptors() {
  constexpr int few = 4;
  int count = 0;
  int momentary = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_since;
    const std::string target = std::filesystem::read_symlink(entry, closed_since);
    ++(closed_since || target.starts_with("/proc/") || target.starts_with("/sys/") ? momentary : count);
  }
  return count + std::max(0, momentary - few);
}

}  // namespace weft::test
