#include "platform/resource_usage.hpp"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <memory>

#include "platform/linux/system_call.hpp"

namespace weft::detail::platform {
namespace {

std::optional<std::uint64_t> count_descriptors() noexcept {
  // From Linux 6.2 the size is the count, which takes no descriptor and no time for each.
  if (struct stat status = {}; ::stat("/proc/self/fd", &status) == 0 && status.st_size > 0) {
    return static_cast<std::uint64_t>(status.st_size);
  }
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir("/proc/self/fd"), ::closedir);
  if (!directory) {
    return std::nullopt;
  }
  std::uint64_t entry_count = 0;
  while (::readdir(directory.get()) != nullptr) {
    ++entry_count;
  }
  return entry_count - 3;  // ".", ".." and the directory's own descriptor.
}

}  // namespace

resource_usage read_resource_usage() noexcept {
  const errno_guard saved_errno;
  resource_usage usage;
  timespec cpu_time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu_time);
  usage.cpu_time = std::chrono::seconds(cpu_time.tv_sec) + duration(cpu_time.tv_nsec);

  std::array<char, 64> buffer{};
  std::string_view page_counts = read_start_of("/proc/self/statm", buffer);  // "<virtual> <resident> ..."
  for (std::optional<std::uint64_t>* const bytes : {&usage.virtual_bytes, &usage.resident_bytes}) {
    std::uint64_t page_count = 0;
    if (std::from_chars(page_counts.data(), page_counts.data() + page_counts.size(), page_count).ec == std::errc()) {
      *bytes = page_count * static_cast<std::uint64_t>(::getpagesize());
    }
    page_counts.remove_prefix(page_counts.find(' ') + 1);
  }

  usage.descriptor_count = count_descriptors();
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    usage.descriptor_limit = limit.rlim_cur;
  }
  return usage;
}

}  // namespace weft::detail::platform
