#include "http/confined_path.hpp"

#include <array>
#include <climits>
#include <string>
#include <vector>

#include "http/text.hpp"

namespace weft::detail {

result<platform::owned_descriptor> open_beneath(int root, std::string_view path) {
  constexpr int max_link_count = 40;
  if (path.contains('\0') || path.size() >= PATH_MAX) {
    return std::errc::no_such_file_or_directory;
  }
  std::vector<platform::owned_descriptor> ancestors;
  std::string expanded_path;
  for (int link_count = 0;;) {
    const bool is_last = !path.contains('/');
    std::string name(take_until(path, '/'));
    if (name == "..") {
      if (ancestors.empty()) {
        return std::errc::cross_device_link;
      }
      ancestors.pop_back();
    }
    if (name.empty() || name == "." || name == "..") {
      if (!is_last) {
        continue;
      }
      name = ".";
    }
    const int parent = ancestors.empty() ? root : ancestors.back().get();
    const int flags = O_NOFOLLOW | (is_last ? served_file_flags : O_PATH | O_DIRECTORY | O_CLOEXEC);
    result<platform::owned_descriptor> opened =
        platform::posix_open([&] { return ::openat(parent, name.c_str(), flags); });
    if (opened && !is_last) {
      ancestors.push_back(std::move(*opened));
      continue;
    }
    if (opened.error() != std::errc::too_many_symbolic_link_levels && opened.error() != std::errc::not_a_directory) {
      return opened;
    }
    std::array<char, PATH_MAX> target;
    const ssize_t size = ::readlinkat(parent, name.c_str(), target.data(), target.size());
    if (size <= 0 || ++link_count > max_link_count) {
      return opened;
    }
    if (target.front() == '/') {
      return std::errc::cross_device_link;
    }
    expanded_path = std::string(target.data(), static_cast<std::size_t>(size)).append(is_last ? "" : "/").append(path);
    path = expanded_path;
  }
}

}  // namespace weft::detail
