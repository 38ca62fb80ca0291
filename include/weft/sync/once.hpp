#pragma once

#include <atomic>
#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/base/panic.hpp"
#include "weft/sync/mutex.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// Go's `sync.Once`. Unlike with `std::call_once`, the function may wait, and a call that panics counts as done.
class once {
 public:
  /// Runs `f` if this is the first call. No call returns before that one has ended.
  template <std::invocable F>
  void call(F&& f) {
    if (done_.load(std::memory_order_acquire)) [[likely]] {
      return;
    }
    const std::scoped_lock hold(running_);
    if (!done_.load(std::memory_order_relaxed)) {
      const defer finish{[this] { done_.store(true, std::memory_order_release); }};
      static_cast<void>(std::invoke(std::forward<F>(f)));
    }
  }

  template <std::invocable F>
  void operator()(F&& f) {
    call(std::forward<F>(f));
  }

 private:
  std::atomic<bool> done_{false};
  mutex running_;
};

/// Go's `OnceValue` and `OnceFunc`: a copyable function that runs `f` at the first call. Every call returns a
/// reference to that result, or throws what `f` threw. `f` is destroyed when that call ends.
template <std::invocable F>
[[nodiscard]] auto once_value(F f) {
  using value = std::decay_t<std::invoke_result_t<F&>>;
  constexpr bool is_void = std::is_void_v<value>;
  struct state {
    explicit state(F&& given) : function(std::in_place, std::move(given)) {}

    std::optional<F> function;
    once first;
    std::optional<std::conditional_t<is_void, bool, value>> result;
    std::exception_ptr failure;
  };
  return [shared = std::make_shared<state>(std::move(f))]() -> decltype(auto) {
    shared->first.call([&] {
      const defer release_function{[&] { shared->function.reset(); }};
      const auto panicked = recover([&] {
        if constexpr (is_void) {
          std::invoke(*shared->function);
          shared->result = true;
        } else {
          shared->result.emplace(std::invoke(*shared->function));
        }
      });
      shared->failure = panicked ? panicked->exception() : nullptr;
    });
    if (!shared->result) {
      panic(shared->failure);
    }
    if constexpr (!is_void) {
      return std::as_const(*shared->result);
    }
  };
}

}  // namespace weft

#pragma GCC visibility pop
