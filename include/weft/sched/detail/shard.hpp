// For objects that many cores use at once, and that therefore keep a part for each.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "weft/platform/detail/cpu.hpp"
#include "weft/sched/procs.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// A power of two, and the same for the life of the process.
[[nodiscard]] inline std::size_t shard_count() noexcept {
  constexpr int most = 64;
  return std::bit_ceil(static_cast<std::size_t>(std::min(num_cpus(), most)));
}

/// A number that is likely to differ between threads that run at once, in its low bits. It is only a hint.
[[nodiscard]] inline std::size_t shard_hint() noexcept {
  const thread_state& thread = this_thread_state();
  if (thread.worker != nullptr) [[likely]] {
    return thread.processor;
  }
  return reinterpret_cast<std::uintptr_t>(&thread) * 0x9e3779b97f4a7c15U >> 56U;
}

}  // namespace weft::detail

#pragma GCC visibility pop
