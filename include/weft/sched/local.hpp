#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

using local_value = std::unique_ptr<void, void (*)(void*)>;

/// Names one slot in every goroutine.
class local_key : immovable {
 public:
  local_key();
  ~local_key();

  /// The caller's value, or null.
  [[nodiscard]] void* find() const noexcept;
  void* adopt(local_value value) const;

 private:
  std::size_t index_;     ///< Reused once this key is gone.
  std::uint64_t serial_;  ///< Never reused.
};

}  // namespace detail

/// A variable of which each goroutine, and each plain thread, has its own. It is made at first use, and destroyed when
/// the goroutine ends, before its group hears of that. A new goroutine inherits nothing.
template <std::destructible T>
class local {
 public:
  /// Each value starts as `T()`.
  local()
    requires std::default_initializable<T>
      : make_([] { return new T(); }) {}

  /// Each value starts as a copy of `initial`.
  explicit local(T initial)
    requires std::copy_constructible<T>
      : make_([initial = std::move(initial)] { return new T(initial); }) {}

  T& operator*() const {
    void* value = key_.find();
    if (value == nullptr) {
      value = key_.adopt({make_(), [](void* made) { delete static_cast<T*>(made); }});
    }
    return *static_cast<T*>(value);
  }

  T* operator->() const { return std::addressof(**this); }

 private:
  detail::local_key key_;
  std::function<T*()> make_;
};

}  // namespace weft

#pragma GCC visibility pop
