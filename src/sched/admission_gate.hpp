// Keeps goroutines that compute without waiting from taking the last threads, when no more can be started.
//
// Such a goroutine keeps its thread, and that cannot be known before it runs. But goroutines with the same function
// are likely to behave alike. So while threads are scarce, sysmon lists the functions of the goroutines that have used
// up a slice, and other goroutines with those functions are *deferred*. All others run on the reserved threads.
//
// sysmon is the only writer. Readers are relaxed: a stale value admits or defers one goroutine too many, and sysmon
// requeues the deferred ones in every round in which the gate is open.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "weft/sched/detail/spawn.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

inline constexpr int max_reserved_thread_count = 4;

/// The threads that long computations may not take.
[[nodiscard]] constexpr int get_reserved_thread_count(int max_threads) noexcept {
  return std::clamp(max_threads / 4, 1, max_reserved_thread_count);
}

enum class gate_level : std::uint8_t { open, defers_new, defers_woken_too };

/// `available_count` threads are idle or can be started. The thresholds differ by direction, since the thread that
/// finds only deferred goroutines becomes available again.
[[nodiscard]] constexpr gate_level choose_gate_level(gate_level current, int available_count,
                                                     int reserved_count) noexcept {
  if (reserved_count > 1 && available_count < (current == gate_level::defers_woken_too ? 2 : 1)) {
    return gate_level::defers_woken_too;
  }
  const int min_available = current == gate_level::open ? reserved_count : reserved_count + 1;
  return available_count < min_available ? gate_level::defers_new : gate_level::open;
}

class admission_gate {
 public:
  using function_list = std::array<closure_runner, 8>;

  [[nodiscard]] gate_level get_level() const noexcept { return level_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_open() const noexcept { return get_level() == gate_level::open; }

  [[nodiscard]] bool defers(closure_runner function, bool has_started) const noexcept {
    return get_level() >= (has_started ? gate_level::defers_woken_too : gate_level::defers_new) && lists(function);
  }

  /// Unused elements of `functions` are null. True if a goroutine that was deferred may now be admitted.
  bool update(gate_level level, const function_list& functions) noexcept {
    bool has_relaxed = level < get_level();
    for (const std::atomic<closure_runner>& slot : functions_) {
      const closure_runner listed = slot.load(std::memory_order_relaxed);
      has_relaxed = has_relaxed || (listed != nullptr && !std::ranges::contains(functions, listed));
    }
    for (std::size_t index = 0; index < functions.size(); ++index) {
      functions_[index].store(functions[index], std::memory_order_relaxed);
    }
    level_.store(level, std::memory_order_relaxed);
    return has_relaxed;
  }

 private:
  [[nodiscard]] bool lists(closure_runner function) const noexcept {
    return std::ranges::any_of(functions_, [function](const std::atomic<closure_runner>& slot) {
      return slot.load(std::memory_order_relaxed) == function;
    });
  }

  std::atomic<gate_level> level_{gate_level::open};
  std::array<std::atomic<closure_runner>, std::tuple_size_v<function_list>> functions_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
