// How a task runs.
//
// No coroutine resumes another, and none is resumed by a waker. Each `co_await` notes in its frame what it waits for
// and returns to a loop, which resumes whichever coroutine is next. So a chain of awaits takes no stack at any level of
// optimisation, and a wait begins only once its coroutine is wholly suspended.
#pragma once

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

#include "weft/base/detail/ref.hpp"
#include "weft/sched/detail/stackless.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// A wait that a task can await. Each kind may hide `ready` and `result`.
class suspension : immovable {
 public:
  /// Completes the wait if that is quick.
  [[nodiscard]] static bool ready() noexcept { return false; }
  static void result() noexcept {}

  /// Takes the wait as far as it goes. False if the task must shed its stack, and call this again when it is woken.
  [[nodiscard]] virtual bool poll_wait(wait_stage stage) = 0;
  /// The ordinary wait, for a caller that must keep its stack.
  virtual void complete() = 0;

  std::exception_ptr failure;  ///< What either of them threw.

 protected:
  suspension() noexcept = default;
  virtual ~suspension() = default;
};

[[nodiscard]] void* allocate_frame(std::size_t size);
void deallocate_frame(void* frame, std::size_t size) noexcept;

/// The part of a task's promise that does not depend on its result.
struct task_frame : await_link {
  std::coroutine_handle<> handle;
  // When the coroutine suspends it sets one of these, unless it has ended.
  suspension* wait = nullptr;
  task_frame* callee = nullptr;
  std::exception_ptr failure;
};

/// What a task keeps while it has no stack.
struct task_progress {
  task_frame* innermost = nullptr;  ///< The outermost again once the task has ended.
  wait_stage stage = wait_stage::begin;
};

/// For the runner of a goroutine's closure: runs the task until it has ended. False if the runner must return instead,
/// so that the goroutine parks with no stack.
[[nodiscard]] bool advance_task(task_progress& progress);

/// For a suspension that is implemented by a task: runs that as far as it goes, with the protocol of `poll_wait`.
[[nodiscard]] bool poll_nested_task(task_frame*& innermost, wait_stage stage);

/// Runs a task to its end on the caller's stack.
void complete_task(task_frame& outermost);

/// For a coroutine that is not a task: resumes it, on a new goroutine, after a wait or else after a task. It does so
/// only once the caller has returned from the coroutine's ramp function, which in GCC still writes to the frame.
void resume_after(std::coroutine_handle<> foreign, suspension* wait, task_frame* callee);

/// The `await_suspend` of everything that weft lets a coroutine await.
template <class Promise>
void suspend_for(std::coroutine_handle<Promise> coroutine, suspension* wait, task_frame* callee) {
  if constexpr (std::derived_from<Promise, task_frame>) {
    task_frame& frame = coroutine.promise();
    frame.wait = wait;
    frame.callee = callee;
  } else {
    resume_after(coroutine, wait, callee);
  }
}

/// `Wait` is a suspension or a reference to one. An awaiter is always made afresh, since GCC copies one that it is
/// given by reference.
template <class Wait>
struct wait_awaiter {
  template <class Source>
    requires(!std::same_as<std::remove_cvref_t<Source>, wait_awaiter>)
  explicit wait_awaiter(Source&& source) : wait(std::forward<Source>(source)) {}

  [[nodiscard]] bool await_ready() { return wait.ready(); }

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    suspend_for(coroutine, &wait, nullptr);
  }

  decltype(auto) await_resume() {
    if (wait.failure) [[unlikely]] {
      std::rethrow_exception(std::exchange(wait.failure, nullptr));
    }
    return wait.result();
  }

  Wait wait;
};

template <class Wait>
concept own_wait = std::derived_from<std::remove_reference_t<Wait>, suspension>;

template <own_wait Wait>
[[nodiscard]] wait_awaiter<Wait&> operator co_await(Wait&& wait) noexcept {
  return wait_awaiter<Wait&>(wait);
}

}  // namespace weft::detail

#pragma GCC visibility pop
