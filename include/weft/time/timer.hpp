#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/chan/chan.hpp"
#include "weft/sched/detail/spawn.hpp"

#pragma GCC visibility push(default)

namespace weft {

class timer;

namespace detail {

/// What the handles of one timer share.
class timer_control : public counted {
 public:
  /// Both return whether there was a firing to come, or a value that had not been received.
  virtual bool stop() noexcept = 0;
  virtual bool reset(time_point when, duration period) noexcept = 0;

  /// Nil for `after_func`.
  [[nodiscard]] virtual const receiver<time_point>& ticks() const noexcept;

  const bubble_id bubble = own_bubble();  ///< Where it was made.

 protected:
  std::uint32_t function_offset_ = 0;  ///< For `after_func`. Here it takes no room.
};

/// A move-only function that may be called many times.
class repeatable {
 public:
  repeatable() = default;
  repeatable(const repeatable&) = delete;
  repeatable& operator=(const repeatable&) = delete;
  virtual ~repeatable() = default;

  virtual void call() = 0;

  template <goroutine_body F>
  [[nodiscard]] static std::unique_ptr<repeatable> of(F&& f);
};

template <class Function>
class repeatable_holder final : public repeatable {
 public:
  template <goroutine_body F>
  repeatable_holder(std::in_place_t /*tag*/, F&& given) : function_(std::forward<F>(given)) {
    refuse_nil_function(function_);
  }

  void call() override { static_cast<void>(invoke_and_await(function_)); }

 private:
  Function function_;
};

template <goroutine_body F>
std::unique_ptr<repeatable> repeatable::of(F&& f) {
  return std::make_unique<repeatable_holder<std::decay_t<F>>>(std::in_place, std::forward<F>(f));
}

/// How to make a timer's function inside the timer's own allocation. Programs keep timers by the hundred thousand, and
/// resetting one costs mostly the misses of the cache.
struct function_recipe {
  std::size_t size;
  std::size_t alignment;
  void (*make)(void* place, const void* source);
};

[[nodiscard]] timer start_function_timer(interval delay, const function_recipe& recipe, const void* source);

class timer_handle {
 public:
  /// Gives the time at which the timer was due. It is never closed, and reports no length and no capacity.
  [[nodiscard]] const receiver<time_point>& channel() const& noexcept;
  [[nodiscard]] receiver<time_point> channel() const&& noexcept { return channel(); }

  /// False for a handle that was made with no arguments, or moved from.
  explicit operator bool() const noexcept { return static_cast<bool>(control_); }
  [[nodiscard]] std::size_t hash() const noexcept { return control_.hash(); }
  friend auto operator<=>(const timer_handle&, const timer_handle&) noexcept = default;

 protected:
  timer_handle() noexcept = default;
  explicit timer_handle(timer_control* adopted) noexcept : control_(adopted) {}

  ref<timer_control> control_;
};

}  // namespace detail

/// Go's `time.Timer`, as a handle. Dropping the last handle stops it, unless it came from `after_func`.
///
/// After `stop` or `reset` no earlier value can be received, so there is never a need to drain the channel.
class timer : public detail::timer_handle {
 public:
  timer() noexcept = default;
  explicit timer(interval delay);

  /// Both return true if the value had not been received, or the function had not been started.
  bool stop() const;
  bool reset(interval delay) const;

 private:
  friend timer detail::start_function_timer(interval delay, const detail::function_recipe& recipe, const void* source);

  explicit timer(detail::timer_control* adopted) noexcept : timer_handle(adopted) {}
};

/// Go's `time.Ticker`, as a handle. It keeps its phase, and drops ticks for a slow receiver. Dropping the last handle
/// stops it. A period must be positive.
class ticker : public detail::timer_handle {
 public:
  ticker() noexcept = default;
  explicit ticker(interval period);

  void stop() const noexcept;
  void reset(interval period) const;
};

/// A channel that gives one value, after `delay`.
[[nodiscard]] receiver<time_point> after(interval delay);

/// The channel of a ticker that nobody will stop; nil unless `period` is positive.
[[nodiscard]] receiver<time_point> tick(interval period);

/// Runs `f` as a goroutine after `delay`, and again after each `reset`. It fires even if the result is discarded.
template <detail::goroutine_body F>
timer after_func(interval delay, F&& f) {
  using holder = detail::repeatable_holder<std::decay_t<F>>;
  const auto make = [&f](void* place) { ::new (place) holder(std::in_place, std::forward<F>(f)); };
  constexpr detail::function_recipe recipe{sizeof(holder), alignof(holder), [](void* place, const void* source) {
                                             (*static_cast<decltype(&make)>(source))(place);
                                           }};
  return detail::start_function_timer(delay, recipe, &make);
}

}  // namespace weft

template <>
struct std::hash<weft::timer> : weft::detail::handle_hash {};
template <>
struct std::hash<weft::ticker> : weft::detail::handle_hash {};

#pragma GCC visibility pop
