#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace weft::detail {

/// A borrowed `void()` callable.
class callback {
 public:
  template <std::invocable F>
    requires(!std::same_as<F, callback>)
  explicit callback(F& f) noexcept
      : target_(std::addressof(f)), call_([](void* target) { (*static_cast<F*>(target))(); }) {}

  void operator()() const { call_(target_); }

 private:
  void* target_;
  void (*call_)(void*);
};

/// Has `runner` call `f` through a `callback`, and gives back what `f` returned.
template <std::invocable<callback> Runner, std::invocable F>
std::invoke_result_t<F> call_through(Runner runner, F&& f) {
  using returned = std::invoke_result_t<F>;
  if constexpr (std::is_void_v<returned>) {
    auto body = [&] { std::invoke(std::forward<F>(f)); };
    runner(callback(body));
  } else {
    struct box {
      explicit box(F&& make) : value(std::invoke(std::forward<F>(make))) {}
      returned value;
    };
    std::optional<box> kept;
    auto body = [&] { kept.emplace(std::forward<F>(f)); };
    runner(callback(body));
    return std::forward<returned>(kept.value().value);  // NOLINT(bugprone-unchecked-optional-access)
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
