#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>

#include "weft/gc/make.hpp"
#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace gc {

template <class Signature>
class function;

}  // namespace gc

namespace detail::managed {

template <class F>
inline constexpr bool may_be_empty = std::is_pointer_v<F> || std::is_member_pointer_v<F>;
template <class Signature>
inline constexpr bool may_be_empty<std::function<Signature>> = true;
template <class Signature>
inline constexpr bool may_be_empty<gc::function<Signature>> = true;

}  // namespace detail::managed

namespace gc {

/// A `std::function` whose target lies in the managed heap, so that a cycle through its captures is collected. A copy
/// has its own target, unless the target cannot be copied: then the two share it.
template <class Result, class... Args>
class function<Result(Args...)> {
 public:
  using result_type = Result;

  constexpr function() noexcept = default;
  constexpr function(std::nullptr_t) noexcept {}

  template <class F, class Stored = std::decay_t<F>>
    requires(!std::same_as<Stored, function> && std::is_invocable_r_v<Result, Stored&, Args...>)
  function(F&& callable) {
    if constexpr (detail::managed::may_be_empty<std::remove_cvref_t<F>>) {
      if (callable == nullptr) {
        return;
      }
    }
    target_ = gc::make<callable_target<Stored>>(std::in_place, std::forward<F>(callable));
  }

  function(const function& other) : target_(other ? other.target_->copy(other.target_) : nullptr) {}
  constexpr function(function&&) noexcept = default;
  function& operator=(const function& other) { return *this = function(other); }
  function& operator=(function&&) noexcept = default;

  /// The target may replace itself while it runs. Throws `std::bad_function_call` if there is none.
  Result operator()(Args... args) const {
    const ptr<target> running = target_;
    if (!running) {
      throw std::bad_function_call();
    }
    return running->call(std::forward<Args>(args)...);
  }

  [[nodiscard]] explicit operator bool() const noexcept { return static_cast<bool>(target_); }
  [[nodiscard]] friend bool operator==(const function& f, std::nullptr_t) noexcept { return !f; }

  void swap(function& other) noexcept { target_.swap(other.target_); }
  friend void swap(function& a, function& b) noexcept { a.swap(b); }

 private:
  class target {
   public:
    virtual Result call(Args&&... args) = 0;
    [[nodiscard]] virtual ptr<target> copy(const ptr<target>& self) const = 0;

   protected:
    ~target() = default;
  };

  template <class F>
  class callable_target final : public target {
   public:
    template <class Given>
    callable_target(std::in_place_t /*tag*/, Given&& callable) : callable_(std::forward<Given>(callable)) {}

    Result call(Args&&... args) override {
      if constexpr (std::is_void_v<Result>) {
        static_cast<void>(std::invoke(callable_, std::forward<Args>(args)...));
      } else {
        return std::invoke(callable_, std::forward<Args>(args)...);
      }
    }

    [[nodiscard]] ptr<target> copy(const ptr<target>& self) const override {
      if constexpr (std::is_copy_constructible_v<F>) {
        return gc::make<callable_target>(std::in_place, callable_);
      } else {
        return self;
      }
    }

   private:
    F callable_;
  };

  ptr<target> target_;
};

template <class Signature>
inline constexpr bool skip_destructor<function<Signature>> = true;

}  // namespace gc
}  // namespace weft

#pragma GCC visibility pop
