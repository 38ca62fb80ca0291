#pragma once

#include <atomic>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail {

/// A count with one writer at a time, which therefore needs no locked instruction.
class single_writer_counter {
 public:
  [[gnu::always_inline]] void increment() noexcept {
    value_.store(value_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
  [[nodiscard]] std::uint64_t read() const noexcept { return value_.load(std::memory_order_acquire); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace weft::detail

#pragma GCC visibility pop
