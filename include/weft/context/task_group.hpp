#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/base/result.hpp"
#include "weft/context/context.hpp"
#include "weft/context/semaphore.hpp"
#include "weft/sched/detail/spawn.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class Outcome>
concept task_outcome = std::is_void_v<awaited_t<Outcome>> || std::convertible_to<awaited_t<Outcome>, result<void>>;

/// It takes nothing or the group's context, and returns nothing, a `result<void>`, or a `task` of either.
template <class F>
concept task_body =
    std::constructible_from<std::decay_t<F>, F> &&
    (requires(std::decay_t<F>& f) { { std::invoke(f) } -> task_outcome; } ||
     requires(std::decay_t<F>& f, const context& ctx) { { std::invoke(f, ctx) } -> task_outcome; });

}  // namespace detail

/// Go's errgroup, with a scope. The first exception or failed result cancels the group's context, and `wait` throws
/// it: an exception as itself, a result as a `failure`.
///
/// The destructor joins. During unwinding it cancels first, and the exception in flight takes the place of the
/// group's. Otherwise it throws an error that no `wait` has thrown.
class task_group final : detail::completion {
 public:
  explicit task_group(const weft::context& parent = {}) : context_(parent.with_cancel()) {}
  ~task_group() noexcept(false);

  /// Starts `f` as a goroutine, first waiting for room if there is a limit.
  template <detail::task_body F>
  [[gnu::always_inline]] void go(F&& f) {
    go({}, std::forward<F>(f));
  }

  template <detail::task_body F>
  [[gnu::always_inline]] void go(const go_options& options, F&& f) {
    if (room_) {
      room_->acquire();
    }
    start(options, std::forward<F>(f), detail::this_instruction());
  }

  /// Starts `f` only if there is room. Otherwise returns false and leaves `f` alone.
  template <detail::task_body F>
  [[nodiscard, gnu::always_inline]] bool try_go(F&& f) {
    return try_go({}, std::forward<F>(f));
  }

  template <detail::task_body F>
  [[nodiscard, gnu::always_inline]] bool try_go(const go_options& options, F&& f) {
    const bool has_room = !room_ || room_->try_acquire();
    if (has_room) {
      start(options, std::forward<F>(f), detail::this_instruction());
    }
    return has_room;
  }

  /// Waits for every goroutine, cancels the context, and throws the first error.
  void wait();

  /// Allows this many goroutines at once; any number if it is negative. Panics if some are running.
  void set_limit(std::ptrdiff_t limit);

  [[nodiscard]] const weft::context& context() const noexcept { return context_; }

  /// Cancels the context, which is not an error of the group's.
  void cancel() const noexcept { context_.cancel(); }

 private:
  friend detail::task_access;
  class join_wait;

  /// The closure of one goroutine.
  template <class F>
  struct member {
    auto operator()() {
      if constexpr (std::is_void_v<decltype(call())> || detail::is_task<decltype(call())>) {
        return call();
      } else {
        take_outcome(call());
      }
    }

    auto call() {
      if constexpr (std::invocable<F&>) {
        return std::invoke(body);
      } else {
        return std::invoke(body, group->context());
      }
    }

    /// A `task_closure` calls this with the result of its task.
    void take_outcome(const result<void>& outcome) const noexcept {
      if (!outcome) {
        group->fail(outcome.error());
      }
    }

    task_group* group;
    F body;
  };

  template <class F>
  void start(const go_options& options, F&& f, const void* site) {
    detail::refuse_nil_function(f);
    try {
      detail::new_goroutine made(&options, member<std::decay_t<F>>{this, std::forward<F>(f)});
      count_start();
      made.start(this, site);
    } catch (...) {
      make_room();
      throw;
    }
  }

  void count_start() noexcept;
  void make_room() noexcept;
  void join() noexcept;
  [[nodiscard]] bool poll_completion(detail::queue_room& room, detail::wait_stage stage);
  void fail(const error& cause) noexcept;
  void throw_first_error();
  void goroutine_failed(const std::exception_ptr& exception) noexcept override;
  void goroutine_ended() noexcept override;

  cancel_context context_;
  std::optional<semaphore> room_;
  const int exceptions_at_start_ = std::uncaught_exceptions();
  detail::spin_lock guard_;  ///< Guards all that follows.
  std::size_t running_ = 0;
  detail::wait_queue waiters_;
  error first_error_;
  bool error_was_seen_ = false;
};

}  // namespace weft

#pragma GCC visibility pop
