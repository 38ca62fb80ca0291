#pragma once

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/async/detail/foreign.hpp"
#include "weft/async/detail/frame.hpp"
#include "weft/base/panic.hpp"
#include "weft/platform/detail/cpu.hpp"
#include "weft/sched/detail/spawn.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class T>
class nested_task;

/// Where a task keeps what it returns.
template <class T>
class task_value {
 public:
  template <std::convertible_to<T> U = T>
  void return_value(U&& value) {
    value_.emplace(std::forward<U>(value));
  }

 protected:
  T take_value() { return static_cast<T&&>(*value_); }

 private:
  std::optional<std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>, T>>
      value_;
};

template <>
class task_value<void> {
 public:
  static void return_void() noexcept {}

 protected:
  static void take_value() noexcept {}
};

template <class T>
class task_promise final : public task_frame, public task_value<T> {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): a coroutine's frame is deleted with its size.
  [[nodiscard]] static void* operator new(std::size_t size) { return allocate_frame(size); }
  static void operator delete(void* frame, std::size_t size) noexcept { deallocate_frame(frame, size); }

  [[nodiscard]] task<T> get_return_object() noexcept {
    handle = std::coroutine_handle<task_promise>::from_promise(*this);
    return task<T>(*this);
  }

  [[nodiscard]] std::suspend_always initial_suspend() const noexcept { return {}; }
  [[nodiscard]] std::suspend_always final_suspend() const noexcept { return {}; }

  void unhandled_exception() {
    failure = std::current_exception();
    if (!failure) {
      throw;  // No C++ exception: the thread is being cancelled, or is exiting.
    }
  }

  template <class Awaitable>
    requires own_wait<Awaitable> || is_task<std::remove_reference_t<Awaitable>> || foreign_awaitable<Awaitable>
  [[nodiscard, gnu::always_inline]] auto await_transform(Awaitable&& awaitable) {
    place = this_instruction();  // Not in `await_suspend`, which Clang wraps in a function of its own.
    if constexpr (own_wait<Awaitable> || is_task<std::remove_reference_t<Awaitable>>) {
      return awaiter_of(awaitable);
    } else {
      return wait_awaiter<foreign_wait<Awaitable>>(std::forward<Awaitable>(awaitable));
    }
  }

  /// Once the coroutine has ended: what it returned or threw.
  T take_result() {
    if (failure) [[unlikely]] {
      std::rethrow_exception(failure);
    }
    return this->take_value();
  }
};

}  // namespace detail

/// A coroutine that gives a `T`. It does nothing until it is awaited, which can be done once: by `co_await`, by `get`,
/// or by any `go` whose function returns it. Dropping it before that destroys it unstarted.
template <class T>
class [[nodiscard]] task {
 public:
  using promise_type = detail::task_promise<T>;
  using value_type = T;

  task() noexcept = default;
  task(task&& other) noexcept : promise_(std::exchange(other.promise_, nullptr)) {}
  task& operator=(task other) noexcept {
    std::swap(promise_, other.promise_);
    return *this;
  }
  ~task() {
    if (promise_ != nullptr) {
      promise_->handle.destroy();
    }
  }

  /// False once it has been awaited or moved from.
  explicit operator bool() const noexcept { return promise_ != nullptr; }

  /// Runs it to its end as part of the calling goroutine or thread, whose stack it holds while it waits. Gives its
  /// result, or throws what it threw.
  T get() {
    const task running(release());
    detail::complete_task(*running.promise_);
    return running.promise_->take_result();
  }

  /// A task runs it as part of itself. Any other coroutine has it run by a new goroutine, and is resumed there.
  [[nodiscard]] auto operator co_await() { return awaiter(release()); }

  /// Makes a task a function that returns one, so that `go(serve(connection))` works.
  task operator()() noexcept { return std::move(*this); }

 private:
  friend promise_type;
  friend detail::nested_task<T>;
  template <class F>
  friend class detail::task_closure;

  class awaiter;

  explicit task(promise_type& adopted) noexcept : promise_(&adopted) {}

  [[nodiscard]] promise_type& release() {
    if (promise_ == nullptr) [[unlikely]] {
      detail::throw_panic("weft: task is empty: it was awaited before, or moved from");
    }
    return *std::exchange(promise_, nullptr);
  }

  promise_type* promise_ = nullptr;
};

template <class T>
class task<T>::awaiter {
 public:
  explicit awaiter(promise_type& adopted) noexcept : callee_(adopted) {}

  [[nodiscard]] bool await_ready() const noexcept { return false; }

  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    detail::suspend_for(coroutine, nullptr, callee_.promise_);
  }

  T await_resume() { return callee_.promise_->take_result(); }

 private:
  task callee_;
};

namespace async {
using weft::task;
}

namespace detail {

template <class F>
class task_closure : immovable {
 public:
  template <class Given>
    requires(!std::same_as<std::remove_cvref_t<Given>, task_closure>)
  explicit task_closure(Given&& function) : function_(std::forward<Given>(function)) {}

  static void run(closure_storage& storage) {
    auto& self = closure_in<task_closure>(storage);
    bool ended = true;
    const defer destroy{[&] {
      if (ended) {
        destroy_closure(self);
      }
    }};
    if (self.progress_.innermost == nullptr) {
      self.progress_.innermost = &std::invoke(self.function_).release();
    }
    ended = advance_task(self.progress_);
    if (ended) {
      self.conclude();
    }
  }

 private:
  using task_type = std::invoke_result_t<F&>;

  void conclude() {
    auto& promise = static_cast<typename task_type::promise_type&>(*progress_.innermost);
    const task_type owner(promise);
    if constexpr (requires { function_.take_outcome(promise.take_result()); }) {
      function_.take_outcome(promise.take_result());
    } else {
      static_cast<void>(promise.take_result());
    }
  }

  task_progress progress_;
  F function_;
};

}  // namespace detail
}  // namespace weft

#pragma GCC visibility pop
