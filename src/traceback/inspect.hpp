// Looks at goroutines while the program runs, or as it crashes. observe.hpp has the protocol.
//
// Nothing here calls `malloc` or takes the scheduler's locks.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/sanitizer.hpp"
#include "events/label_set.hpp"
#include "platform/scratch_memory.hpp"
#include "sched/machine.hpp"
#include "unwind/call_stack.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

enum class goroutine_state : std::uint8_t { runnable, running, system_call, waiting, preempted };

/// A copy, which stays as it is.
struct goroutine_view {
  /// Longer names are cut.
  static constexpr std::size_t longest_name = 256;

  [[nodiscard]] std::string_view name() const noexcept { return {name_bytes.data(), name_length}; }
  /// As Go writes it.
  [[nodiscard]] std::string_view state_name() const noexcept;

  std::uint64_t id = 0;  ///< Zero for a plain thread.
  goroutine_origin origin;
  goroutine_state state = goroutine_state::running;
  wait_reason reason = wait_reason::none;
  duration waited{};
  bool locked_to_thread = false;
  bool is_service = false;
  priority level = priority::normal;
  bubble_id bubble = 0;
  bool waits_durably = false;
  const goroutine* record = nullptr;
  const machine* thread = nullptr;
  std::size_t name_length = 0;
  std::array<char, longest_name> name_bytes;
  label_buffer labels;
  call_stack stack;  ///< Empty if it is unavailable.
};

[[nodiscard]] std::string_view name_of(wait_reason reason) noexcept;

/// What a report appends to a goroutine's state or name. Empty for normal priority.
[[nodiscard]] constexpr std::string_view get_priority_suffix(priority level) noexcept {
  return level == priority::high ? ", high priority" : level == priority::low ? ", low priority" : "";
}

/// The calling goroutine or thread, all but its stack.
void view_caller(goroutine_view& view) noexcept;

enum class inspection : std::uint8_t {
  states,     ///< No stacks.
  profile,    ///< The innermost frames.
  traceback,  ///< Both ends of each stack.
  crash,      ///< Likewise, once the other threads have been halted.
};

class inspector : immovable {
 public:
  explicit inspector(inspection purpose) noexcept;
  ~inspector();

  /// False if the record is free. A goroutine that computes on another thread is held still by a timer, and that
  /// takes a few milliseconds.
  [[nodiscard]] bool look_at(const goroutine& g, goroutine_view& view) noexcept;

 private:
  struct known_stack;
  struct known_thread;

  enum class finding : std::uint8_t { gone, complete, moving };

  [[nodiscard]] finding look_once(const goroutine& g, goroutine_view& view) noexcept;
  /// False if the goroutine does not rest on that thread.
  [[nodiscard]] bool look_at_thread(const goroutine& g, const machine& m, goroutine_view& view) noexcept;
  void unwind_parked(const void* context, const stack& segment, call_stack& frames) noexcept;
  [[nodiscard]] machine* thread_of(const goroutine& g) const noexcept;
  [[nodiscard]] stack_extent extent() const noexcept;

  inspection purpose_;
  time_point time_;
  duration patience_ = std::chrono::seconds(2);  ///< What is left, for all the threads that are asked.
  scratch_memory memory_;
  std::span<known_stack> known_stacks_;
  std::size_t stacks_learnt_ = 0;
  std::span<known_thread> threads_;  ///< By the goroutine that each had at the start.
};

/// A hint that is cheaper than a look.
[[nodiscard]] bool is_in_use(const goroutine& g) noexcept;

/// A list of the goroutines that exist, by id. Empty if there is no memory.
[[nodiscard]] std::span<const goroutine*> list_goroutines(scratch_memory& memory) noexcept;

}  // namespace weft::detail

#pragma GCC visibility pop
