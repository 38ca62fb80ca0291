#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <new>
#include <utility>

#include "platform/memory.hpp"
#include "weft/base/detail/fatal.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::managed {

[[noreturn]] inline void fail_metadata_allocation() noexcept {
  fatal("out of memory: cannot map the collector's records; the process is at its limit of memory or address space");
}

/// Records that are never unmapped, and come from the kernel: a stopped thread may hold the lock of `malloc`.
template <class T>
  requires requires(T record) { record.next = &record; }
class record_pool {
 public:
  /// A new record, or one as it was given back. Null if the system has no memory.
  [[nodiscard]] T* take() noexcept {
    const std::scoped_lock lock_guard(lock_);
    if (free_ != nullptr) {
      return std::exchange(free_, free_->next);
    }
    if (unused_ == 0) {
      chunk_ = platform::map_memory(per_chunk * sizeof(T));
      if (chunk_ == nullptr) {
        return nullptr;
      }
      unused_ = per_chunk;
    }
    return ::new (chunk_ + --unused_ * sizeof(T)) T;
  }

  void give(T& record) noexcept {
    const std::scoped_lock lock_guard(lock_);
    record.next = std::exchange(free_, &record);
  }

 private:
  static constexpr std::size_t per_chunk = std::max<std::size_t>((std::size_t{256} << 10U) / sizeof(T), 1);

  spin_lock lock_;
  T* free_ = nullptr;
  std::byte* chunk_ = nullptr;
  std::size_t unused_ = 0;
};

}  // namespace weft::detail::managed
