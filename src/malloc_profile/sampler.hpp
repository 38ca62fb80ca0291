// Samples the allocations of `operator new`, and counts the release of those that were sampled.
//
// Blocks have no header, so `malloc` may be any allocator. An allocation costs a subtraction in thread-local storage,
// and a release one load from a counting filter. Nothing here takes a lock or calls `operator new`.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace weft::detail::allocation_sampler {

/// Zero on a new thread, which therefore starts on the slow path.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::size_t bytes_until_sample = 0;

/// The live samples by the hash of their address. Relaxed: whatever passes a block to the thread that releases it
/// also orders the increment.
inline constinit std::array<std::atomic<std::uint8_t>, std::size_t{1} << 18U> sample_counts{};

/// Adjacent blocks share a cache line of the filter, and blocks with a large alignment do not share a counter.
[[nodiscard]] inline std::atomic<std::uint8_t>& get_sample_count(const void* block) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  return sample_counts[(address >> 4U ^ address >> 22U) % sample_counts.size()];
}

/// True if an allocation of `size` bytes is not sampled. Otherwise the caller must call `count_allocation`.
[[nodiscard]] inline bool try_skip_allocation(std::size_t size) noexcept {
  if (size >= bytes_until_sample) [[unlikely]] {
    return false;
  }
  bytes_until_sample -= size;
  return true;
}

void count_allocation(const void* block, std::size_t size) noexcept;

[[nodiscard]] inline bool may_be_sampled(const void* block) noexcept {
  return get_sample_count(block).load(std::memory_order_relaxed) != 0;
}

/// Before `block` is freed, if it `may_be_sampled`.
void count_release(const void* block) noexcept;

}  // namespace weft::detail::allocation_sampler
