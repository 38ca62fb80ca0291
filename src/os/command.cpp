#include "os/command.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <string_view>
#include <unordered_set>

#include "base/settings.hpp"
#include "platform/child.hpp"

namespace weft::detail {
namespace {

std::vector<std::string> remove_duplicate_names(const std::vector<std::string>& entries) {
  std::unordered_set<std::string_view> names;
  std::vector<std::string> unique_entries;
  for (const std::string& entry : entries | std::views::reverse) {
    const std::size_t separator = entry.find('=', 1);
    if (separator == std::string::npos ? !entry.empty() : names.emplace(entry.data(), separator).second) {
      unique_entries.push_back(entry);
    }
  }
  std::ranges::reverse(unique_entries);
  return unique_entries;
}

}  // namespace

result<std::string> find_program(const std::string& name) {
  if (name.contains('/')) {
    return name;
  }
  for (const auto entry : environment("PATH") | std::views::split(':')) {
    std::string path = (entry.empty() ? "." : std::string(entry.begin(), entry.end())) + '/' + name;
    if (!platform::is_executable_file(path)) {
      continue;
    }
    if (!path.starts_with('/')) {
      return error(std::errc::permission_denied, "refusing to run " + path + ", found through a relative PATH entry");
    }
    return path;
  }
  return std::errc::no_such_file_or_directory;
}

result<std::vector<std::string>> build_environment(const os::command& command) {
  if (!command.env.empty()) {
    return remove_duplicate_names(command.env);
  }
  std::vector<std::string> entries = platform::read_environment();
  if (!command.dir.empty()) {
    std::error_code code;
    std::string directory = std::filesystem::absolute(command.dir, code).lexically_normal().native();
    if (code) {
      return code;
    }
    if (directory.size() > 1 && directory.ends_with('/')) {
      directory.pop_back();
    }
    entries.push_back("PWD=" + directory);
  }
  return remove_duplicate_names(entries);
}

}  // namespace weft::detail
