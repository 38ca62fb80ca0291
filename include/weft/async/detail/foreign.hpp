// Awaiting what is not weft's. The awaiter is never given the task's own handle, since it would resume that on a thread
// of its choice. It gets a small relay coroutine, which wakes the task when it is resumed or destroyed.
#pragma once

#include <coroutine>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/async/detail/frame.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

class foreign_suspension : public suspension {
 public:
  [[nodiscard]] bool poll_wait(wait_stage stage) final;
  void complete() final;

 protected:
  foreign_suspension() noexcept = default;
  ~foreign_suspension() override = default;

 private:
  struct relay;
  class relay_wait;
  enum class fate : std::uint8_t { pending, resumed, destroyed };

  /// Calls the awaiter's `await_suspend`, and returns the coroutine that this asks to have resumed.
  [[nodiscard]] virtual std::coroutine_handle<> hand_over(std::coroutine_handle<> stand_in) = 0;

  /// Hands a relay over. True, with the lock held, unless it has been heard from already.
  [[nodiscard]] bool must_wait();
  void settle(fate outcome) noexcept;

  spin_lock lock_;  ///< Guards the next two.
  fate fate_ = fate::pending;
  wait_queue waiters_;
  queue_room room_;
};

/// What `co_await` would use: the result of an `operator co_await`, or a reference to the awaitable itself.
template <class Awaitable>
decltype(auto) awaiter_of(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return std::forward<Awaitable>(awaitable);
  }
}

template <class Awaitable>
using awaiter_type = decltype(awaiter_of(std::declval<Awaitable>()));

template <class Awaitable>
concept foreign_awaitable = requires(awaiter_type<Awaitable>& awaiter, std::coroutine_handle<> coroutine) {
  awaiter.await_ready();
  awaiter.await_suspend(coroutine);
  awaiter.await_resume();
};

template <foreign_awaitable Awaitable>
class foreign_wait final : public foreign_suspension {
 public:
  explicit foreign_wait(Awaitable&& awaitable) : awaiter_(awaiter_of(std::forward<Awaitable>(awaitable))) {}

  [[nodiscard]] bool ready() { return static_cast<bool>(awaiter_.await_ready()); }
  decltype(auto) result() { return awaiter_.await_resume(); }

 private:
  std::coroutine_handle<> hand_over(std::coroutine_handle<> stand_in) override {
    using answer = decltype(awaiter_.await_suspend(stand_in));
    if constexpr (std::is_void_v<answer>) {
      awaiter_.await_suspend(stand_in);
      return std::noop_coroutine();
    } else if constexpr (std::is_same_v<answer, bool>) {
      return awaiter_.await_suspend(stand_in) ? std::noop_coroutine() : stand_in;
    } else {
      return awaiter_.await_suspend(stand_in);
    }
  }

  awaiter_type<Awaitable> awaiter_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
