// What the scheduler and the things that wait know of tasks, which are goroutines that park with no stack.
// See src/sched/stackless.hpp, and <weft/async.hpp> for the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#pragma GCC visibility push(default)

namespace weft {

template <class T = void>
class task;

namespace detail {

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<task<T>> = true;

template <class T>
struct awaited {
  using type = T;
};
template <class T>
struct awaited<task<T>> {
  using type = T;
};

/// What a function gives in the end, if the task that it may return is awaited.
template <class T>
using awaited_t = typename awaited<T>::type;

/// The closure of a goroutine whose function returns a task.
template <class F>
class task_closure;

/// One coroutine of a task, for tracebacks.
struct await_link {
  await_link* caller = nullptr;
  const void* place = nullptr;  ///< A return address in its latest `co_await`.
};

/// The awaitables, to which a lock or a group opens its `poll_wait` functions. Each takes a wait as far as it goes, and
/// returns false if the task must park and call it again.
struct task_access;

enum class wait_stage : std::uint8_t { begin, woken };

/// Where a task keeps a wait in progress, as a goroutine would on its stack. Each use checks the size at compile time.
template <std::size_t Words>
struct wait_room {
  wait_room() noexcept {}  // NOLINT(modernize-use-equals-default): that would have `{}` clear the bytes.

  alignas(void*) std::byte bytes[Words * sizeof(void*)];  // NOLINT(modernize-avoid-c-arrays)
};

/// For a wait in one queue, with no deadline.
using queue_room = wait_room<12>;

}  // namespace detail
}  // namespace weft

#pragma GCC visibility pop
