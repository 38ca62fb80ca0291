// For code that cares which thread it is on, or that blocks its thread.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/base/detail/callback.hpp"
#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

struct machine;

/// What has been learnt of the calls made from one call site. Only a hint, so races on it are harmless.
struct blocking_site {
  std::atomic<std::uint8_t> slowness{1};  ///< Above zero, a call gives up its P before it begins.
};

class blocking_call : immovable {
 public:
  explicit blocking_call(blocking_site& site) noexcept;
  ~blocking_call();

 private:
  machine* thread_;  ///< Null on a plain thread, and inside another blocking call.
  blocking_site& site_;
  time_point start_ = never;  ///< `never` unless this call is being timed.
};

void call_on_main_thread(callback body);

}  // namespace detail

/// Keeps the goroutine on its thread, and other goroutines off it, for a scope: Go's `LockOSThread`. It nests. A
/// goroutine that ends under a lock that it leaked takes the thread with it.
class [[nodiscard]] thread_lock : detail::immovable {
 public:
  thread_lock() noexcept;
  ~thread_lock();

 private:
  detail::machine* thread_;
};

/// Runs `f`, which may block its thread, on that same thread, and returns its result. Where calls from this call site
/// have proved slow, other goroutines get the P at once rather than when sysmon notices.
template <std::invocable F>
std::invoke_result_t<F> blocking(F&& f) {
  constinit static detail::blocking_site site;
  const detail::blocking_call call(site);
  return std::invoke(std::forward<F>(f));
}

/// Runs `f` on the process's main thread, as GUI toolkits require, and returns its result or rethrows. Calls take
/// turns, and are served while the main thread is waiting in `run`.
template <std::invocable F>
std::invoke_result_t<F> on_main_thread(F&& f) {
  return detail::call_through(detail::call_on_main_thread, std::forward<F>(f));
}

}  // namespace weft

#pragma GCC visibility pop
