#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/base/detail/callback.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

void call_on_segment(std::size_t bytes, callback body);
void call_on_thread_stack(callback body);

}  // namespace detail

/// Runs `f` on a fresh, guarded stack of at least `bytes`, up to 1 GiB, and returns its result. `f` may wait and
/// throw. Throws `std::bad_alloc` if there is no such stack to be had.
template <std::invocable F>
std::invoke_result_t<F> with_stack(std::size_t bytes, F&& f) {
  return detail::call_through([bytes](detail::callback body) { detail::call_on_segment(bytes, body); },
                              std::forward<F>(f));
}

/// Runs `f` on the thread's own stack, under a `thread_lock`, and returns its result. For libraries that inspect
/// the stack that they run on, such as a JVM or a conservative collector.
template <std::invocable F>
std::invoke_result_t<F> on_thread_stack(F&& f) {
  return detail::call_through(detail::call_on_thread_stack, std::forward<F>(f));
}

/// The stack size of goroutines that are started with no `stack_size`: initially `WEFT_STACK_SIZE`, or else 8 MiB, or
/// 256 KiB under a limit on address space. Only 65,536 goroutines at a time get the 8 MiB, and further ones 256 KiB.
[[nodiscard]] std::size_t default_stack_size() noexcept;

/// Gives at least `bytes` to every goroutine that is started afterwards with no `stack_size`, however many there are.
/// Zero restores the initial default. Panics above 1 GiB.
void set_default_stack_size(std::size_t bytes);

/// The bytes between the caller and the end of the stack that it runs on.
[[nodiscard]] std::size_t stack_remaining() noexcept;

}  // namespace weft

#pragma GCC visibility pop
