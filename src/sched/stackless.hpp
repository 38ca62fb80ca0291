// Waits that serve goroutines and tasks alike.
//
// A task gives up its stack when it parks, so it cannot park in the middle of a function. A wait that tasks may use is
// therefore an *operation*: an object whose code is cut where it parks. `complete` runs one on the
// caller's stack, and `poll_wait` runs the same one in a coroutine's frame.
#pragma once

#include <concepts>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "sched/observe.hpp"
#include "sched/waiter.hpp"
#include "weft/sched/detail/stackless.hpp"

namespace weft::detail {

/// How an operation must park. With no waiter it need not.
struct parking {
  waiter* self = nullptr;
  wait_reason reason = wait_reason::none;
  time_point deadline = never;
};

/// Storage for what wakers see of one wait: the waiter, and its nodes. It is made only if the wait comes about, and
/// never destroyed. It lies apart from the operation, which the compiler can therefore keep in registers.
template <class Parked>
union wait_slot {
  wait_slot() noexcept {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  ~wait_slot() {}          // NOLINT(modernize-use-equals-default)

  Parked parked;
};

/// `start` completes the operation, or makes the slot's contents afresh and queues them. After the wake `finish` says
/// whether it is complete; otherwise it is started again. Both may throw, with nothing left queued.
template <class Operation>
concept wait_operation = std::is_trivially_destructible_v<Operation> &&
                         requires(Operation& operation, wait_slot<typename Operation::parked>& slot) {
                           { operation.start(slot) } -> std::same_as<parking>;
                           { operation.finish(slot.parked) } -> std::same_as<bool>;
                         };

/// The base of an operation that may give a deadline.
struct timed_operation {};

template <wait_operation Operation>
[[gnu::always_inline]] inline void complete(Operation operation) {
  wait_slot<typename Operation::parked> slot;
  do {
    const parking next = operation.start(slot);
    if (next.self == nullptr) {
      return;
    }
    if constexpr (std::derived_from<Operation, timed_operation>) {
      next.self->park_until(next.reason, next.deadline);
    } else {
      next.self->park(next.reason);
    }
  } while (!operation.finish(slot.parked));
}

/// Takes an operation as far as it goes, for a goroutine that may release its stack. It is made from `arguments` at the
/// first stage. False if the goroutine must now do so, and call this again when it is woken.
template <wait_operation Operation, std::size_t Words, class... Arguments>
[[nodiscard, gnu::always_inline]] inline bool poll_wait(wait_room<Words>& room, wait_stage stage,
                                                        Arguments&&... arguments) {
  constexpr bool timed = std::derived_from<Operation, timed_operation>;
  struct state {
    explicit state(Arguments&&... given) : operation(std::forward<Arguments>(given)...) {}

    Operation operation;
    wait_slot<typename Operation::parked> slot;
    [[no_unique_address]] std::conditional_t<timed, std::optional<timeout>, std::false_type> timer;
  };
  static_assert(sizeof(state) <= sizeof(room) && alignof(state) <= alignof(wait_room<Words>), "enlarge the room");

  void* const memory = room.bytes;
  state& own = stage == wait_stage::begin ? *::new (memory) state(std::forward<Arguments>(arguments)...)
                                          : *std::launder(static_cast<state*>(memory));
  if (stage == wait_stage::woken) {
    if constexpr (timed) {
      own.timer.reset();
    }
    if (own.operation.finish(own.slot.parked)) {
      return true;
    }
  }
  const parking next = own.operation.start(own.slot);
  if (next.self == nullptr) {
    return true;
  }
  if constexpr (timed) {
    if (next.deadline != never) {
      own.timer.emplace(*next.self, next.deadline);
    }
  }
  this_machine()->current->reason = next.reason;
  return false;
}

/// A waiter and its node in one queue.
template <std::derived_from<waiter> Waiter = waiter>
struct queued {
  explicit queued(void* payload) noexcept : node{{}, &self, payload} {}

  Waiter self;
  wait_node node;
};

/// The end of a `start` that waits in one queue, whose lock the caller holds and this releases.
[[nodiscard]] inline parking park_in_queue(wait_slot<queued<>>& slot, wait_queue& queue, spin_lock& lock,
                                           wait_reason reason, void* payload = nullptr) noexcept {
  queued<>& own = *std::construct_at(&slot.parked, payload);
  queue.push_back(own.node);
  lock.unlock();
  return {&own.self, reason};
}

/// For a goroutine. Under a `thread_lock` its thread waits too, so there is nothing to give up.
[[nodiscard]] inline bool can_release_stack() noexcept { return this_machine()->thread_lock_count == 0; }

/// Has the running goroutine park, with no stack, when its closure's runner returns. The runner is called again once
/// the goroutine is readied, which may have happened already. `innermost` is for tracebacks.
inline void release_stack(const await_link& innermost) noexcept {
  if (is_observed()) {
    time_task_wait(innermost);
  }
  this_machine()->releases_stack_at = &innermost;
}

}  // namespace weft::detail
