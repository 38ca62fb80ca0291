#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "events/label_set.hpp"
#include "events/stack_table.hpp"
#include "platform/context.hpp"
#include "sched/state_stamp.hpp"
#include "stack/stack.hpp"
#include "weft/platform/detail/cpu.hpp"
#include "weft/sched/detail/bubble.hpp"
#include "weft/sched/detail/spawn.hpp"
#include "weft/sched/local.hpp"
#include "weft/sched/priority.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Why a goroutine is parked.
enum class wait_reason : std::uint8_t {
  none,
  chan_send,
  chan_receive,
  chan_send_nil,
  chan_receive_nil,
  select,
  select_no_cases,
  sleep,
  io_wait,
  semaphore,
  mutex_lock,
  shared_mutex_lock,
  shared_mutex_lock_shared,
  wait_group,
  condition_variable,
  run,
  main_thread,
  coroutine,  ///< A task awaits something that is not weft's.
  synctest_run,
  synctest_wait,
  synctest_turn,  ///< It could run, but a seeded bubble has chosen another.
  garbage_collection,
  pull,  ///< The other side of a `pull` runs.
};

/// The values of one goroutine's `local`s.
class local_table {
 public:
  local_table() = default;
  local_table(const local_table&) = delete;
  local_table& operator=(const local_table&) = delete;
  ~local_table() { clear(); }

  [[nodiscard]] void* find(std::size_t index, std::uint64_t serial) const noexcept {
    return index < slots_.size() && slots_[index].serial == serial ? slots_[index].value.get() : nullptr;
  }
  void store(std::size_t index, std::uint64_t serial, local_value value);
  /// Destroys the values, newest first. Their destructors may use `local`s.
  void clear() noexcept;

 private:
  struct slot {
    std::uint64_t serial = 0;
    local_value value{nullptr, nullptr};
  };

  std::vector<slot> slots_;
  std::vector<std::size_t> order_;
};

class bubble_member;

/// What few goroutines have.
struct goroutine_extras : immovable {
  ~goroutine_extras() { labels.exchange({}); }

  std::string name;
  const char* name_for_debuggers = "";
  local_table locals;
  label_slot labels;
  bubble_member* member = nullptr;
  // For tracebacks.
  bubble_id bubble = 0;
  std::atomic<bool> waits_durably{false};
  stack_table::entry* blocked_at = nullptr;  ///< Where a task waits, while the block profile is on.
  time_point blocked_since;
};

/// What stands for the context of a task that has no stack: its innermost coroutine, marked in the lowest bit.
[[nodiscard]] inline void* stackless_context(const await_link& innermost) noexcept {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(&innermost) + 1);
}

[[nodiscard]] inline bool is_stackless(const void* context) noexcept {
  return (reinterpret_cast<std::uintptr_t>(context) & 1U) != 0;
}

[[nodiscard]] inline const await_link& innermost_coroutine(const void* stackless) noexcept {
  return *reinterpret_cast<const await_link*>(reinterpret_cast<std::uintptr_t>(stackless) - 1);
}

/// The listener of a service goroutine, since `goroutine` has no space for a flag.
class service_listener final : public completion {
  void goroutine_ended() noexcept override {}
};
inline constinit service_listener service_mark;

/// Go's G. Whoever holds it in a queue, or runs it, owns it. Descriptors are never unmapped, so sysmon may read the
/// atomic fields of one that it does not own.
struct alignas(cache_line) goroutine : closure_storage {
  goroutine* next = nullptr;  ///< In its lane of a `goroutine_list`.
  /// Null until it first parks, and while it runs. It can be in a run queue before this is set, since a waker does
  /// not wait for it to leave its stack; whoever wants to resume it must. A task that has parked with no stack leaves a
  /// `stackless_context` here, and its `running_on` is then stale.
  platform::context_slot context{nullptr};
  stack* running_on = nullptr;  ///< Null until it first runs. The innermost segment under `with_stack`.
  closure_runner run = nullptr;
  completion* listener = nullptr;  ///< Set atomically, since a P that has peeked at a stale pointer may read it.
  goroutine_extras* extras = nullptr;
  std::uint64_t id = 0;                              ///< Zero while the descriptor is free.
  std::atomic<std::uint16_t> index_and_priority{0};  ///< Written before it is launched, and read by sysmon too.
  stack_class stack_kind{};  ///< As requested. For `adaptive_stack_class`, `running_on` may be a dense stack.
  wait_reason reason = wait_reason::none;
  shared_stamp stamp;

  /// It works for the runtime, and is not counted among the program's.
  [[nodiscard]] bool is_service() const noexcept { return listener == &service_mark; }
  [[nodiscard]] bool has_started() const noexcept { return running_on != nullptr; }

  static constexpr unsigned index_bits = 14;

  /// Its index in the pool's arena.
  [[nodiscard]] std::size_t get_arena_index() const noexcept {
    return index_and_priority.load(std::memory_order_relaxed) % (1U << index_bits);
  }
  [[nodiscard]] priority get_priority() const noexcept {
    return static_cast<priority>(index_and_priority.load(std::memory_order_relaxed) >> index_bits);
  }
  void set_priority(priority level) noexcept {
    index_and_priority.store(
        static_cast<std::uint16_t>(get_arena_index() | std::size_t{std::to_underlying(level)} << index_bits),
        std::memory_order_relaxed);
  }
};
static_assert(sizeof(goroutine) == cache_line);

/// A FIFO of goroutines. Anyone may read the size, as a hint; all else is for the list's owner.
///
/// Walking one chain would wait for each descriptor to come from memory, often under the scheduler's lock. So members
/// are dealt in turn to several chains, the *lanes*, and a descriptor is fetched while the other lanes have their turn.
class goroutine_list {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  void push_back(goroutine& g) noexcept {
    link(size(), {&g, &g});
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  void take_all_from(goroutine_list& other) noexcept {
    const std::size_t count = other.size();
    if (count == 0) {
      return;
    }
    for (std::size_t i = 0; i < count && i < lane_count; ++i) {
      link(size() + i, other.lane_of(i));
    }
    size_.store(size() + count, std::memory_order_relaxed);
    other.size_.store(0, std::memory_order_relaxed);
  }

  /// Null if the list is empty.
  goroutine* pop_front() noexcept {
    const std::size_t count = size();
    if (count == 0) {
      return nullptr;
    }
    lane& front = lane_of(0);
    goroutine* const g = front.first;
    if (count > lane_count) {
      front.first = g->next;
      __builtin_prefetch(front.first, 1);
      __builtin_prefetch(&front.first->next, 1);
    }
    front_ = count == 1 ? 0 : front_ + 1;  // A list that stays short keeps to one cache line.
    size_.store(count - 1, std::memory_order_relaxed);
    return g;
  }

 private:
  static constexpr std::size_t lane_count = 8;

  /// Stale unless the list has a member in it.
  struct lane {
    goroutine* first = nullptr;
    goroutine* last = nullptr;
  };

  [[nodiscard]] lane& lane_of(std::size_t position) noexcept { return lanes_[(front_ + position) % lane_count]; }

  /// Appends a chain whose first member will have that position.
  void link(std::size_t position, lane added) noexcept {
    lane& own = lane_of(position);
    (position < lane_count ? own.first : own.last->next) = added.first;
    own.last = added.last;
  }

  std::atomic<std::size_t> size_{0};
  std::size_t front_ = 0;
  std::array<lane, lane_count> lanes_{};
};

}  // namespace weft::detail

#pragma GCC visibility pop
