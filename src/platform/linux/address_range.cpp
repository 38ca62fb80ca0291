#include "platform/address_range.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>

#include "platform/linux/system_call.hpp"
#include "platform/memory.hpp"

namespace weft::detail::platform {
namespace {

constexpr int private_memory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::byte* reserve_addresses(std::size_t size) noexcept {
  void* const memory = ::mmap(nullptr, size, PROT_NONE, private_memory, -1, 0);
  return memory != MAP_FAILED ? static_cast<std::byte*>(memory) : nullptr;
}

bool has_addresses_for(std::size_t size) noexcept {
  std::byte* const trial = reserve_addresses(size);
  return trial != nullptr && unmap_memory(trial, size);
}

}  // namespace

std::size_t total_memory() noexcept {
  struct sysinfo machine{};
  system_call(SYS_sysinfo, &machine);
  return (machine.totalram + machine.totalswap) * machine.mem_unit;
}

bool address_range::choose(std::size_t wanted) noexcept {
  const errno_guard saved_errno;
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_AS, &limit);
  size_ = std::min<std::size_t>(wanted, limit.rlim_cur) / alignment * alignment;
  if (limit.rlim_cur != RLIM_INFINITY) {
    // A reservation would count against the limit. The kernel hands out addresses downward from the stack, so a
    // process this small never gets to a quarter of that height.
    start_ = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(&limit) / 4 / alignment * alignment);
    return size_ != 0;
  }
  for (; size_ != 0; size_ = size_ / 2 / alignment * alignment) {
    if (std::byte* const memory = reserve_addresses(size_ + alignment)) {
      start_ = memory + (0 - reinterpret_cast<std::uintptr_t>(memory)) % alignment;
      reserved_ = true;
      system_call(SYS_madvise, memory, size_ + alignment, MADV_DONTDUMP);  // gdb's `gcore` would write all of it.
      return true;
    }
  }
  return false;
}

bool address_range::extend_to(std::size_t bytes) noexcept {
  const errno_guard saved_errno;
  if (bytes > size_) {
    return false;
  }
  std::byte* const end = start_ + usable_;
  const std::size_t added = bytes - usable_;
  if (reserved_) {
    if (!allow_access(end, added)) {
      return false;
    }
    system_call(SYS_madvise, end, added, MADV_DODUMP);
  } else {
    // A program that handles the failure still needs stacks, threads and malloc.
    if (!has_addresses_for(added + std::min(bytes, size_ / 16))) {
      return false;
    }
    void* const memory = ::mmap(end, added, PROT_READ | PROT_WRITE, private_memory, -1, 0);
    if (memory != end) {
      static_cast<void>(memory != MAP_FAILED && unmap_memory(static_cast<std::byte*>(memory), added));
      return false;
    }
  }
  usable_ = bytes;
  return true;
}

void address_range::prefer_huge_pages(std::size_t from, std::size_t to, bool preferred) const noexcept {
  if (from < to) {
    system_call(SYS_madvise, start_ + from, to - from, preferred ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  }
}

}  // namespace weft::detail::platform
