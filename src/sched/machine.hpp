// Go's M, and its ownership of a P.
//
// Go preempts by switching stacks inside a signal handler. In C++ that is unsound: the goroutine may hold a lock in
// `malloc`, or the address of a `thread_local`. So weft leaves the goroutine on its thread, and takes the P away.
//
// A thread uses its P only inside a *non-preemptible section*: it raises `depth_`, then reads `owned_processor_`.
// sysmon marks `owned_processor_`, then reads `depth_`. An asymmetric fence stands between the two steps on each side,
// so the thread pays only plain stores, and at least one side sees the other:
//   - If sysmon sees the section, it withdraws its mark.
//   - If the thread sees the mark, both race to replace it with a compare-and-swap: the thread to keep the P, sysmon
//     to take it.
// So a P never leaves in the middle of one. The release of `depth_` pairs with sysmon's acquire, and hands over what
// the thread did to the P. Every other change of ownership happens under the scheduler's lock.
//
// A non-preemptible section belongs to the thread, so it spans a switch: one goroutine enters it and the next one
// leaves. Code inside cannot be preempted or stopped, and must not wait for anything that a stopped thread may hold. It
// is hidden from ThreadSanitizer, for which each goroutine enters and leaves its own.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "platform/barrier.hpp"
#include "platform/frame.hpp"
#include "platform/futex.hpp"
#include "platform/signals.hpp"
#include "platform/thread.hpp"
#include "sched/processor.hpp"
#include "weft/base/detail/race.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

class processor_ownership {
 public:
  /// Opens a non-preemptible section. Null if the thread has no P.
  [[nodiscard, gnu::always_inline]] processor* enter() noexcept {
    race_disable();
    depth_.store(depth_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    platform::light_fence();
    race_point();
    return held();
  }

  [[gnu::always_inline]] void leave() noexcept {
    depth_.store(depth_.load(std::memory_order_relaxed) - 1, std::memory_order_release);
    race_enable();
  }

  /// For the thread, inside a non-preemptible section. The acquire pairs with `grant`.
  [[nodiscard, gnu::always_inline]] processor* held() noexcept {
    std::uintptr_t word = owned_processor_.load(std::memory_order_acquire);
    while ((word & marked) != 0) [[unlikely]] {
      race_point();
      if (owned_processor_.compare_exchange_weak(word, word & ~marked, std::memory_order_acquire)) {
        word &= ~marked;
      }
    }
    return reinterpret_cast<processor*>(word);
  }

  [[nodiscard]] bool is_empty() const noexcept { return owned_processor_.load(std::memory_order_relaxed) == 0; }
  [[nodiscard]] bool is_nonpreemptible() const noexcept { return depth_.load(std::memory_order_acquire) != 0; }

  /// Under the scheduler's lock.
  void grant(processor& p) noexcept { owned_processor_.store(word_of(p), std::memory_order_release); }
  /// Under the scheduler's lock, by the thread itself.
  void clear() noexcept { owned_processor_.store(0, std::memory_order_relaxed); }

  /// For sysmon alone. After true, it must call `complete_revocation` or `withdraw`.
  [[nodiscard]] bool begin_revocation(processor& p) noexcept {
    std::uintptr_t expected = word_of(p);
    if (is_nonpreemptible() || !owned_processor_.compare_exchange_strong(expected, expected | marked)) {
      return false;
    }
    race_point();
    platform::heavy_fence();
    race_point();
    if (is_nonpreemptible()) {
      withdraw(p);
      return false;
    }
    return true;
  }

  /// Under the scheduler's lock. False if the thread has kept the P.
  [[nodiscard]] bool complete_revocation(processor& p) noexcept { return replace_mark(p, 0); }
  void withdraw(processor& p) noexcept { replace_mark(p, word_of(p)); }

 private:
  static constexpr std::uintptr_t marked = 1;

  static std::uintptr_t word_of(processor& p) noexcept { return reinterpret_cast<std::uintptr_t>(&p); }

  bool replace_mark(processor& p, std::uintptr_t word) noexcept {
    race_point();
    std::uintptr_t expected = word_of(p) | marked;
    return owned_processor_.compare_exchange_strong(expected, word);
  }

  std::atomic<std::uintptr_t> owned_processor_{0};
  std::atomic<std::uint32_t> depth_{0};  ///< Written only by the thread and its signal handler.
};

enum class machine_state : std::uint8_t {
  unused,     ///< No thread has this machine.
  running,    ///< In no list. It may have a P, or be blocked or running without one.
  returning,  ///< Asleep until it gets a P, with a goroutine that was blocked.
  preempted,  ///< Queued for a P, with a goroutine that was computing. It runs on until the stop signal reaches it.
  idle,       ///< Asleep, with no goroutine.
  netpoll_thread,  ///< Idle too, but it wakes for timers and I/O.
};

/// The C++ runtime's per-thread state of the exceptions in flight, as the Itanium ABI lays it out.
struct exception_state {
  void* caught = nullptr;
  unsigned int uncaught = 0;
};

/// sysmon's notes on the goroutine that a machine has been running without a wait.
struct run_notes : computation {
  machine* owner = nullptr;
  std::uint64_t run = 0;                  ///< The machine's `runs` that the rest is about.
  std::optional<duration> slice_start{};  ///< The thread's CPU time, once it has been read.
  time_point resumed_at = never;          ///< When it was first seen with a P since it last lost one.
};

/// Why the stack of a goroutine that has a thread stays still.
enum class suspend_reason : std::uint8_t { none, updating, blocking_call, wait, no_processor, inspected, halted };

/// See observe.hpp.
struct saved_unwind_context {
  std::atomic<suspend_reason> reason{suspend_reason::none};  ///< Its release publishes `registers`.
  std::atomic<bool> is_requested{false};                     ///< An inspector asks the thread to publish its registers.
  std::atomic<bool> was_blocked{false};                      ///< When a crash halted it.
  platform::frame_registers registers;
};

/// A thread that runs goroutines. Machines are reused and never freed, so a stale pointer to one is safe.
struct alignas(cache_line) machine : list_link<machine> {
  void note_busy(time_point time) noexcept {
    busy_since = time;
    runs_before = runs.read();
  }

  // For the thread.
  processor_ownership ownership;
  goroutine* current = nullptr;
  const await_link* releases_stack_at = nullptr;  ///< The goroutine leaves its stack to park, not to end.
  single_writer_counter runs;  ///< Counts the times that it took up a goroutine. sysmon reads it at any time.
  exception_state* exceptions = nullptr;
  int* error_number = nullptr;
  std::uint64_t float_mode = 0;  ///< What a new goroutine starts with.
  int thread_lock_count = 0;     ///< While above zero, the goroutine waits by blocking this thread.
  std::atomic<bool> in_blocking_call{false};
  bool on_own_stack = false;  ///< Inside `on_thread_stack`.
  bool spinning = false;      ///< Counted in the scheduler's `spinning`. Also set by whoever hands it a P.
  bool work_comes_soon = true;
  std::uint8_t blocking_calls = 0;
  std::uint32_t offers_seen = 0;
  time_point busy_since;          ///< When it last ceased to spin or to sleep,
  std::uint64_t runs_before = 0;  ///< and `runs` at that time.
  platform::context_slot scheduler_context{nullptr};
  platform::context_slot last_context{nullptr};  ///< Of a goroutine that has ended.
  goroutine* unready = nullptr;                  ///< Left for the scheduler: picked, but still on another thread.
  goroutine* ended = nullptr;                    ///< Left for the scheduler to free, with its stack.
  std::span<std::byte> own_stack;
  saved_unwind_context unwind_context;

  // Under the scheduler's lock.
  alignas(cache_line) machine_state state = machine_state::unused;
  std::atomic<bool> stopped{false};  ///< Asleep in wait for a P. Cleared by sysmon to let it run on without one.
  platform::stop_timer stop_timer;
  machine* next_machine = nullptr;
  std::atomic<platform::thread_id> thread{};

  platform::wake_event wakeup;
  run_notes notes;  ///< For sysmon.

  // ThreadSanitizer's, for the thread.
  void* own_fiber = nullptr;
  void* creator_fiber = nullptr;  ///< Makes the goroutines' fibers.
};

/// Null on a plain thread.
[[nodiscard]] inline machine* this_machine() noexcept { return this_thread_state().worker; }

/// A non-preemptible section for code that may run on any thread and does not switch.
class nonpreemptible_section : immovable {
 public:
  [[gnu::always_inline]] nonpreemptible_section() noexcept
      : m(this_machine()), p(m != nullptr ? m->ownership.enter() : (race_disable(), nullptr)) {}
  [[gnu::always_inline]] ~nonpreemptible_section() {
    if (m != nullptr) {
      m->ownership.leave();
    } else {
      race_enable();
    }
  }

  machine* const m;    ///< Null on a plain thread.
  processor* const p;  ///< Null if the thread has none.
};

}  // namespace weft::detail

#pragma GCC visibility pop
