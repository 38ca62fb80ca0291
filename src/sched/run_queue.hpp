// A P's local run queue of runnable goroutines: one producer, the owner, and any number of consumers.
//
// The owner alone writes slots and `tail_`. A consumer copies slots first and then claims them by moving `head_` with
// a compare-and-swap; if that fails, the owner may have reused the slots meanwhile, and the copy is thrown away.
//   - The release of `tail_` pairs with the acquire of a thread that steals, and publishes the slots and the goroutines
//     in them.
//   - The release of `head_` pairs with the owner's acquire in `push`, so a slot is read before it is written again.
// The counters wrap. A consumer would have to stall for 2^32 pops to be fooled by that.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "weft/base/detail/race_point.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

template <class T, std::uint32_t Capacity>
  requires(std::has_single_bit(Capacity) && Capacity >= 2)
class run_queue {
 public:
  static constexpr std::uint32_t half = Capacity / 2;

  /// For anyone, as a hint.
  [[nodiscard]] std::uint32_t size() const noexcept {
    const std::uint32_t head = popped();
    return pushed() - head;
  }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  /// How many items have ever entered and left. An observer can tell from them that an item is still waiting.
  [[nodiscard]] std::uint32_t pushed() const noexcept { return tail_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint32_t popped() const noexcept { return head_.load(std::memory_order_acquire); }

  /// For the owner. False if the queue is full.
  [[nodiscard]] bool push(T& item) noexcept {
    const std::uint32_t tail = pushed();
    if (tail - popped() == Capacity) [[unlikely]] {
      return false;
    }
    slot(tail).store(&item, std::memory_order_relaxed);
    race_point();
    tail_.store(tail + 1, std::memory_order_release);
    return true;
  }

  /// For the owner. Null if the queue is empty.
  [[nodiscard]] T* pop() noexcept {
    for (std::uint32_t head = popped(); head != pushed();) {
      T* const item = slot(head).load(std::memory_order_relaxed);
      race_point();
      if (head_.compare_exchange_weak(head, head + 1, std::memory_order_release, std::memory_order_relaxed)) {
        return item;
      }
    }
    return nullptr;
  }

  /// For the owner: what may be popped after `skipped` others. It may be null or long gone, so use it only as a hint.
  [[nodiscard]] T* peek(std::uint32_t skipped) noexcept {
    return slot(head_.load(std::memory_order_relaxed) + skipped).load(std::memory_order_relaxed);
  }

  /// For anyone. Moves the older half, rounded up, to `taken` and returns how many that is.
  [[nodiscard]] std::uint32_t take_half(std::array<T*, half>& taken) noexcept {
    for (;;) {
      std::uint32_t head = popped();
      race_point();
      const std::uint32_t length = tail_.load(std::memory_order_acquire) - head;
      if (length == 0) {
        return 0;
      }
      if (length > Capacity) {
        continue;  // The two readings were too far apart.
      }
      const std::uint32_t count = length - length / 2;
      for (std::uint32_t i = 0; i < count; ++i) {
        taken[i] = slot(head + i).load(std::memory_order_relaxed);
      }
      race_point();
      if (head_.compare_exchange_strong(head, head + count, std::memory_order_release, std::memory_order_relaxed)) {
        return count;
      }
    }
  }

 private:
  std::atomic<T*>& slot(std::uint32_t position) noexcept { return slots_[position % Capacity]; }

  std::atomic<std::uint32_t> head_{0};
  std::atomic<std::uint32_t> tail_{0};
  std::array<std::atomic<T*>, Capacity> slots_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
