#include "platform/memory.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "base/check.hpp"
#include "base/settings.hpp"
#include "platform/linux/system_call.hpp"

namespace weft::detail::platform {
namespace {

constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, from Linux 5.14.
constexpr int guard_install = 102;  // MADV_GUARD_INSTALL, from Linux 6.13.

/// The kernel rounds a length up, and so would reach into a neighbour. An emulator of larger pages does not.
void check_whole_pages(const std::byte* address, std::size_t size) noexcept {
  check(!checked_build || (reinterpret_cast<std::uintptr_t>(address) | size) % page_size() == 0);
}

/// True after `mlockall(MCL_FUTURE)`: the kernel then refuses to discard a new page.
bool are_new_mappings_locked() noexcept {
  std::byte* const page = map_memory(page_size());
  if (page == nullptr) {
    return true;  // At the limit of locked memory, or of address space.
  }
  const bool is_locked = system_call(SYS_madvise, page, page_size(), MADV_DONTNEED) == -EINVAL;
  static_cast<void>(unmap_memory(page, page_size()));
  return is_locked;
}

bool is_overcommit_disabled() noexcept {
  constexpr int never_overcommit = 2;
  std::array<char, 8> buffer{};
  return parse_integer(read_start_of("/proc/sys/vm/overcommit_memory", buffer)) == never_overcommit;
}

}  // namespace

std::size_t page_size() noexcept { return static_cast<std::size_t>(::getpagesize()); }

std::optional<std::size_t> get_private_resident_bytes() noexcept {
  std::array<char, 128> buffer{};
  const std::string_view text = read_start_of("/proc/self/statm", buffer);
  const char* const end = text.data() + text.size();
  const char* next = text.data();
  std::array<std::size_t, 3> page_counts{};  // Mapped, resident, and resident but shared.
  for (std::size_t& page_count : page_counts) {
    const auto parsed = std::from_chars(next, end, page_count);
    if (parsed.ec != std::errc() || parsed.ptr == end) {
      return std::nullopt;
    }
    next = parsed.ptr + 1;
  }
  return (page_counts[1] - page_counts[2]) * page_size();
}

std::byte* map_memory(std::size_t size) noexcept {
  const errno_guard saved_errno;
  void* const memory =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    return nullptr;
  }
  system_call(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(memory);
}

bool unmap_memory(std::byte* address, std::size_t size) noexcept {
  const errno_guard saved_errno;
  return ::munmap(address, size) == 0;
}

void commit_memory(std::byte* address, std::size_t size) noexcept {
  system_call(SYS_madvise, address, size, populate_write);
}

void discard_memory(std::byte* address, std::size_t size) noexcept {
  check_whole_pages(address, size);
  system_call(SYS_madvise, address, size, MADV_DONTNEED);
}

std::uint64_t get_reservation_limit() noexcept {
  if (is_overcommit_disabled() || are_new_mappings_locked()) {
    return 0;
  }
  rlimit address_space{};
  rlimit data{};  // Covers every private, writable mapping.
  ::getrlimit(RLIMIT_AS, &address_space);
  ::getrlimit(RLIMIT_DATA, &data);
  return std::min(address_space.rlim_cur, data.rlim_cur);
}

// These bytes are on the initial stack, which the kernel puts near the highest address.
std::size_t get_address_space_size() noexcept { return ::getauxval(AT_RANDOM); }

bool guard_regions_work() noexcept {
  std::byte* const page = map_memory(page_size());
  if (page == nullptr) {
    return false;
  }
  // Emulators accept advice that they ignore, so have the kernel read the page, as a file's name.
  const bool faults =
      install_guard_region(page, page_size()) && system_call(SYS_faccessat, AT_FDCWD, page, F_OK) == -EFAULT;
  static_cast<void>(unmap_memory(page, page_size()));
  return faults;
}

bool install_guard_region(std::byte* address, std::size_t size) noexcept {
  check_whole_pages(address, size);
  return system_call(SYS_madvise, address, size, guard_install) == 0;
}

bool forbid_access(std::byte* address, std::size_t size) noexcept {
  check_whole_pages(address, size);
  return system_call(SYS_mprotect, address, size, PROT_NONE) == 0;
}

bool allow_access(std::byte* address, std::size_t size) noexcept {
  check_whole_pages(address, size);
  return system_call(SYS_mprotect, address, size, PROT_READ | PROT_WRITE) == 0;
}

std::size_t mapping_limit() noexcept {
  constexpr int kernel_default = 65530;
  std::array<char, 32> buffer{};
  const auto limit = parse_integer(read_start_of("/proc/sys/vm/max_map_count", buffer));
  return static_cast<std::size_t>(limit.value_or(kernel_default));
}

}  // namespace weft::detail::platform
