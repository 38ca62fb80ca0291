// Reads the limits of the process's control group. /proc/self/cgroup names the group, and /proc/self/mountinfo
// says where its hierarchy is mounted, and from which group down.
#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <sstream>
#include <string_view>

#include "platform/linux/system_call.hpp"
#include "platform/process.hpp"

namespace weft::detail::platform {
namespace {

using std::filesystem::path;

enum class version : std::uint8_t { one, two };

struct group {
  version hierarchy;
  path name;
};

/// Empty if it cannot be read. An `ifstream` would leak into programs that other threads start, and would read numbers
/// in the program's locale.
std::istringstream contents_of(const path& name) {
  std::string text;
  if (const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(name.c_str(), "re"), std::fclose}) {
    std::array<char, 1024> block{};
    while (std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
      text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    }
  }
  std::istringstream stream(std::move(text));
  stream.imbue(std::locale::classic());
  return stream;
}

bool lists_controller(const std::string& names, const std::string& controller) {
  return ("," + names + ",").contains("," + controller + ",");
}

/// Lines read "<id>:<controllers>:<path>". A version 1 hierarchy that has `controller` takes it from version 2.
std::optional<group> find_group(const std::string& root, const std::string& controller) {
  std::optional<group> unified;
  std::istringstream lines = contents_of(root + "/proc/self/cgroup");
  for (std::string id, controllers, name;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, name);) {
    if (lists_controller(controllers, controller)) {
      return group{version::one, name};
    }
    if (id == "0") {
      unified = group{version::two, name};
    }
  }
  return unified;
}

/// mountinfo writes white space and backslashes as three octal digits after a backslash.
path unescape(std::string_view field) {
  std::string plain;
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      plain += static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 + (field[i + 3] - '0'));
      i += 3;
    } else {
      plain += field[i];
    }
  }
  return plain;
}

/// "max" in version 2 and -1 in version 1 mean that there is no limit.
std::optional<double> read_cpu_limit(const path& directory, version hierarchy) {
  double quota = 0;
  double period = 0;
  if (hierarchy == version::two) {
    contents_of(directory / "cpu.max") >> quota >> period;
  } else {
    contents_of(directory / "cpu.cfs_quota_us") >> quota;
    contents_of(directory / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

/// Version 1 reports no limit as a value near 2^63.
std::optional<double> read_memory_limit(const path& directory, version hierarchy) {
  double bytes = 0;
  contents_of(directory / (hierarchy == version::two ? "memory.max" : "memory.limit_in_bytes")) >> bytes;
  return bytes > 0 && bytes < 0x1p62 ? std::optional(bytes) : std::nullopt;
}

using limit_reader = std::optional<double> (*)(const path& directory, version hierarchy);

/// A group is bound by the limits of its ancestors too.
std::optional<double> tightest_limit(path directory, const path& descent, version hierarchy, limit_reader read_limit) {
  std::optional<double> tightest = read_limit(directory, hierarchy);
  for (const path& step : descent) {
    directory /= step;
    if (const auto limit = read_limit(directory, hierarchy)) {
      tightest = std::min(*limit, tightest.value_or(*limit));
    }
  }
  return tightest;
}

std::optional<double> find_limit(const std::string& root, const std::string& controller, limit_reader read_limit) {
  const errno_guard saved_errno;
  const std::optional<group> own = find_group(root, controller);
  if (!own) {
    return std::nullopt;
  }
  // "<id> <parent> <device> <top> <mount point> <options> [<tag>...] - <type> <source> <options>"
  std::istringstream mounts = contents_of(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string top;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> top >> mount_point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (own->hierarchy == version::two ? type == "cgroup2"
                                       : type == "cgroup" && lists_controller(options, controller)) {
      const path descent = own->name.lexically_relative(unescape(top));
      if (!descent.empty() && *descent.begin() != "..") {
        return tightest_limit(root + unescape(mount_point).string(), descent, own->hierarchy, read_limit);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) { return find_limit(root, "cpu", read_cpu_limit); }

std::optional<std::int64_t> get_container_memory_limit(const std::string& root) {
  return find_limit(root, "memory", read_memory_limit).transform([](double bytes) {
    return static_cast<std::int64_t>(bytes);
  });
}

}  // namespace weft::detail::platform
