#pragma once

#include "base/race.hpp"
#include "sched/processor.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Starts `run` with a closure that is just `pointer`, without calling `malloc`, as a timer callback must. Running out
/// of memory is fatal.
void start_goroutine(void (*run)(closure_storage&), void* pointer) noexcept;

/// Starts a goroutine that `num_goroutines` leaves out, ahead of the program's queued ones. False if memory has run
/// out.
[[nodiscard]] bool start_service_goroutine(closure_runner run) noexcept;

/// The same for a descriptor from `reserve_goroutine`, which holds the closure of `run`.
void launch_service_goroutine(closure_storage& reserved, closure_runner run) noexcept;

/// As `go`, for a goroutine that `num_goroutines` and dumps leave out. One that a bubble starts is an ordinary member.
template <goroutine_body F>
void start_service_closure(const go_options& options, F body) {
  closure_storage& reserved = reserve_goroutine(&options);
  make_closure<F>(reserved, std::move(body));
  if (own_bubble() != 0) {
    launch_goroutine(reserved, &run_closure<F>, nullptr, nullptr);
  } else {
    race_release_if_seen(&reserved);
    launch_service_goroutine(reserved, &run_closure<F>);
  }
}

/// The pointer that was given to `start_goroutine`.
template <class T>
[[nodiscard]] T* started_with(closure_storage& storage) noexcept {
  return static_cast<T*>(*std::launder(reinterpret_cast<void**>(storage.bytes)));
}

[[nodiscard]] std::uint64_t goroutines_started() noexcept;
/// Started and not ended.
[[nodiscard]] std::uint64_t live_goroutines() noexcept;

/// The class of stack for a request by the program. Panics if it is too large.
[[nodiscard]] stack_class stack_class_for_request(std::size_t bytes);

/// Inside a non-preemptible section: frees the stack of a goroutine that has ended or released it, and the descriptor
/// of one that has ended. With a P, the caller may still be on that stack.
void free_goroutine(machine& m, processor* p, goroutine& ended) noexcept;

}  // namespace weft::detail

#pragma GCC visibility pop
