#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/base/detail/callback.hpp"
#include "weft/base/detail/refuse.hpp"
#include "weft/sched/detail/spawn.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

inline constexpr std::size_t main_stack_size = std::size_t{8} << 20U;

void run_goroutine(const go_options& options, callback body);

template <class F>
using main_result = awaited_t<std::invoke_result_t<F>>;

template <class F>
concept main_body = std::invocable<F> && (std::is_void_v<main_result<F>> || std::convertible_to<main_result<F>, int>);

}  // namespace detail

/// Starts `f` as a goroutine, from any thread. An exception that leaves it ends the process with status 2. If `f`
/// returns a `task`, the goroutine awaits it, and keeps `f` alive meanwhile.
template <detail::goroutine_body F>
[[gnu::always_inline]] inline void go(F&& f) {
  detail::new_goroutine(nullptr, std::forward<F>(f)).start();
}

template <detail::goroutine_body F>
[[gnu::always_inline]] inline void go(const go_options& options, F&& f) {
  detail::new_goroutine(&options, std::forward<F>(f)).start();
}

template <class F, class... Arguments>
  requires(!std::convertible_to<F, go_options> && (sizeof...(Arguments) != 0 || !std::invocable<std::decay_t<F>&>))
void go(F&&, Arguments&&...) = WEFT_REFUSE("go takes a function with no parameters: capture them in a lambda");

/// Runs `f` as a goroutine, on a stack of at least 8 MiB unless the options say otherwise, and waits for it. Gives back
/// its `int`, or 0, and rethrows what it throws. Other goroutines go on afterwards.
template <detail::main_body F>
int run(const go_options& options, F&& f) {
  detail::refuse_nil_function(f);
  int status = 0;
  auto body = [&] {
    if constexpr (std::is_void_v<detail::main_result<F>>) {
      detail::invoke_and_await(std::forward<F>(f));
    } else {
      status = detail::invoke_and_await(std::forward<F>(f));  // NOLINT(bugprone-signed-char-misuse): as main would
    }
  };
  detail::run_goroutine(options, detail::callback(body));
  return status;
}

template <detail::main_body F>
int run(F&& f) {
  return weft::run({}, std::forward<F>(f));
}

/// Lets other goroutines run.
void yield() noexcept;

/// Ends the calling goroutine, or plain thread, after running its destructors. It unwinds as an exception does, so
/// no `noexcept` function may be in the way, and a `catch (...)` must rethrow.
[[noreturn]] void goexit();

/// Unique for the life of the process. The first goroutine has 1, and a plain thread has 0.
[[nodiscard]] std::uint64_t goroutine_id() noexcept;

/// The goroutines that have been started and have not ended; at least 1.
[[nodiscard]] int num_goroutines() noexcept;

/// Flushes the standard streams and ends the process, with no destructors and no `atexit` functions.
[[noreturn]] void exit(int status) noexcept;

}  // namespace weft

#pragma GCC visibility pop
