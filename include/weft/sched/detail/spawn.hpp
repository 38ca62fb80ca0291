#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/base/detail/fatal.hpp"
#include "weft/base/detail/race.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/base/panic.hpp"
#include "weft/platform/detail/cpu.hpp"
#include "weft/sched/detail/stackless.hpp"
#include "weft/sched/priority.hpp"

#pragma GCC visibility push(default)

namespace weft {

struct go_options {
  std::string_view name = {};  ///< Shown in reports. It is copied.
  std::size_t stack_size = 0;  ///< At least this many bytes, up to 1 GiB. Zero means `default_stack_size()`.
  std::optional<weft::priority> priority = {};  ///< By default, that of the goroutine that starts it.
};

namespace detail {

/// What a goroutine can be started with: callable once, and movable or copyable into the goroutine.
template <class F>
concept goroutine_body = std::constructible_from<std::decay_t<F>, F> && std::invocable<std::decay_t<F>&>;

/// Hears of the end of goroutines.
class completion : immovable {
 public:
  /// An exception left the goroutine. Runs on that goroutine, before `goroutine_ended`. By default it ends the
  /// process, or fails the goroutine's `synctest` bubble.
  virtual void goroutine_failed(const std::exception_ptr& exception) noexcept;

  /// The goroutine's function and locals are destroyed. Runs inside the scheduler: it may wake, but not wait.
  virtual void goroutine_ended() noexcept = 0;

  /// True if only the last end matters to it. While it has another goroutine alive, it may then hear of ends late and
  /// in bulk, through `goroutines_have_ended`.
  [[nodiscard]] virtual bool only_counts() const noexcept { return false; }
  virtual void goroutines_have_ended(std::int64_t /*count*/) noexcept {}

 protected:
  constexpr completion() noexcept = default;
  ~completion() = default;
};

/// The start of a goroutine's descriptor. A closure that fits lies here, and a larger one on the heap.
struct alignas(16) closure_storage {
  /// ThreadSanitizer can be made to forget the heap's earlier users, and not a descriptor's.
  template <class F>
  static constexpr bool fits = !race_detector && sizeof(F) <= 64 && alignof(F) <= 16;

  std::byte bytes[64];  // NOLINT(modernize-avoid-c-arrays)
};

/// Calls the closure, then destroys it. A task's is called again after each wait with no stack, until it has ended.
using closure_runner = void (*)(closure_storage&);

/// A descriptor for a new goroutine. Throws `std::bad_alloc`, or panics if the options are wrong.
[[nodiscard]] closure_storage& reserve_goroutine(const go_options* options);
void abandon_goroutine(closure_storage& reserved) noexcept;
/// `site` is where tracebacks say that it was created, or null.
void launch_goroutine(closure_storage& reserved, closure_runner run, completion* listener, const void* site) noexcept;

template <class F, class... Arguments>
F& make_closure(closure_storage& storage, Arguments&&... arguments) {
  void* const memory = storage.bytes;
  if constexpr (closure_storage::fits<F>) {
    return *::new (memory) F(std::forward<Arguments>(arguments)...);
  } else {
    return **::new (memory) F*(new F(std::forward<Arguments>(arguments)...));
  }
}

template <class F>
[[nodiscard]] F& closure_in(closure_storage& storage) noexcept {
  if constexpr (closure_storage::fits<F>) {
    return *std::launder(reinterpret_cast<F*>(storage.bytes));
  } else {
    return **std::launder(reinterpret_cast<F**>(storage.bytes));
  }
}

template <class F>
void destroy_closure(F& closure) {
  if constexpr (closure_storage::fits<F>) {
    std::destroy_at(std::addressof(closure));
  } else {
    delete std::addressof(closure);
  }
}

template <class F>
void run_closure(closure_storage& storage) {
  F& closure = closure_in<F>(storage);
  const defer destroy{[&closure] { destroy_closure(closure); }};
  static_cast<void>(std::invoke(closure));
}

/// Calls `f` and, if it returns a task, runs that to its end on the caller's stack.
template <std::invocable F>
decltype(auto) invoke_and_await(F&& f) {
  if constexpr (is_task<std::invoke_result_t<F>>) {
    return std::invoke(std::forward<F>(f)).get();
  } else {
    return std::invoke(std::forward<F>(f));
  }
}

template <class F>
inline constexpr bool may_be_nil = std::is_pointer_v<F>;
template <class Signature>
inline constexpr bool may_be_nil<std::function<Signature>> = true;

template <class F>
void refuse_nil_function(const F& f) noexcept {
  if constexpr (may_be_nil<F>) {
    if (f == nullptr) {
      fatal("go of nil func value");
    }
  }
}

/// A goroutine that is made but not started. Starting it cannot fail, so a group can count it in between.
class [[nodiscard]] new_goroutine : immovable {
 public:
  template <goroutine_body F>
  new_goroutine(const go_options* options, F&& f) : storage_(reserve_goroutine(options)) {
    using function = std::decay_t<F>;
    constexpr bool awaits = is_task<std::invoke_result_t<function&>>;
    using closure = std::conditional_t<awaits, task_closure<function>, function>;
    refuse_nil_function(f);
    try {
      make_closure<closure>(storage_, std::forward<F>(f));
    } catch (...) {
      abandon_goroutine(storage_);
      throw;
    }
    if constexpr (awaits) {
      run_ = &closure::run;
    } else {
      run_ = &run_closure<closure>;
    }
  }

  /// Must be called, once. The functions on the way here are always inlined, so that the site is in the program's.
  [[gnu::always_inline]] void start(completion* listener = nullptr, const void* site = this_instruction()) noexcept {
    launch_goroutine(storage_, run_, listener, site);
  }

 private:
  closure_storage& storage_;
  closure_runner run_;
};

}  // namespace detail
}  // namespace weft

#pragma GCC visibility pop
