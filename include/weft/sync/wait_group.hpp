#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "weft/base/detail/race.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/bubble.hpp"
#include "weft/sched/detail/spawn.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// Go's `sync.WaitGroup`. Its destructor waits, so goroutines may refer to whatever was declared before it.
class wait_group final : detail::completion {
 public:
  constexpr wait_group() noexcept = default;
  ~wait_group();

  /// Panics, and changes nothing, if the counter would fall below zero or `delta` is beyond 2^48 either way.
  void add(std::int64_t delta = 1) {
    if (delta > largest_delta || delta < -largest_delta) [[unlikely]] {
      detail::throw_panic(delta < 0 ? "sync: negative WaitGroup counter" : "sync: WaitGroup counter overflows");
    }
    if (detail::bubbles_exist()) {
      begin_add_beside_bubbles(delta);
    }
    if (delta < 0) {
      detail::race_release(&waiters_);
    }
    const detail::race_disable_scope hidden;
    const std::int64_t after = state_.fetch_add(delta * one, std::memory_order_acq_rel) + delta * one;
    if (after < 0 || after == has_waiters || (delta > 0 && after == delta * one + has_waiters)) [[unlikely]] {
      settle(after, delta);
    }
  }

  void done() { add(-1); }

  /// Waits until the counter is zero.
  void wait();

  /// Starts `f` as a goroutine, and counts it until it has ended and its captures are destroyed. That count is not
  /// for `done` to take.
  template <detail::goroutine_body F>
  [[gnu::always_inline]] void go(F&& f) {
    start(detail::new_goroutine(nullptr, std::forward<F>(f)));
  }

  template <detail::goroutine_body F>
  [[gnu::always_inline]] void go(const go_options& options, F&& f) {
    start(detail::new_goroutine(&options, std::forward<F>(f)));
  }

 private:
  friend detail::task_access;
  class zero_wait;

  static constexpr std::int64_t has_waiters = 1;
  static constexpr std::int64_t one = 2;
  static constexpr std::int64_t largest_delta = std::int64_t{1} << 48U;

  [[gnu::always_inline]] void start(detail::new_goroutine&& made) noexcept {
    if (detail::bubbles_exist()) {
      begin_add_beside_bubbles(1);
    }
    state_.fetch_add(one, std::memory_order_release);
    made.start(this);
  }

  [[gnu::cold]] void begin_add_beside_bubbles(std::int64_t delta) noexcept;
  void goroutine_ended() noexcept override { goroutines_have_ended(1); }
  [[nodiscard]] bool only_counts() const noexcept override { return true; }
  void goroutines_have_ended(std::int64_t count) noexcept override;
  void settle(std::int64_t after, std::int64_t delta);
  /// Returns true with the guard held.
  [[nodiscard]] bool must_wait() noexcept;
  [[nodiscard]] bool poll_completion(detail::queue_room& room, detail::wait_stage stage);

  // Each `go` writes `state_`. A group usually lies beside the locals that its goroutines read on other cores, so the
  // padding keeps those off that cache line. Alignment would not hold in a coroutine's frame.
  [[maybe_unused]] std::array<std::byte, 56> leading_padding_{};
  std::atomic<std::int64_t> state_{0};
  detail::spin_lock guard_;
  std::atomic<std::uint32_t> inside_{0};  ///< Waiters that have yet to return. The destructor waits for them too.
  detail::wait_queue waiters_;
  std::atomic<detail::bubble_id> bubble_{0};  ///< Where the counter last rose from zero. That change publishes it.
  [[maybe_unused]] std::array<std::byte, 28> trailing_padding_{};
};

}  // namespace weft

#pragma GCC visibility pop
