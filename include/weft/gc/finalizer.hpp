// Functions that run after an object has become unreachable. None is promised to run before the process exits.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "weft/base/detail/list.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/base/panic.hpp"
#include "weft/gc/ptr.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail::managed {

/// A finalizer or a cleanup. It lies outside the managed heap, so the pointers in it are roots.
struct finalizer_call : list_link<finalizer_call>, immovable {
  finalizer_call() noexcept;
  virtual ~finalizer_call();
  /// `revived` points to `address`, and is null for a cleanup.
  virtual void run(const gc::ptr<void>& revived) = 0;

  word address = 0;         ///< For a finalizer: the pointer that it was set on, with no tag.
  std::uint64_t id = 0;     ///< For a cleanup.
  std::uint64_t cycle = 0;  ///< The cycle that queued it.
};

template <std::invocable<const gc::ptr<void>&> F>
class finalizer_call_impl final : public finalizer_call {
 public:
  explicit finalizer_call_impl(F&& body) : body_(std::move(body)) {}
  void run(const gc::ptr<void>& revived) override { body_(revived); }

 private:
  F body_;
};

/// Blocks the thread if finalizers or cleanups have fallen behind.
void pace_finalizer_call() noexcept;

template <std::invocable<const gc::ptr<void>&> F>
[[nodiscard]] std::unique_ptr<finalizer_call> make_finalizer_call(F body) {
  pace_finalizer_call();
  return std::make_unique<finalizer_call_impl<F>>(std::move(body));
}

/// A null `finalizer` removes the one that is set.
void attach_finalizer(word pointer, std::unique_ptr<finalizer_call> finalizer);

struct cleanup_handle {
  word object = 0;  ///< With no tag.
  std::uint64_t id = 0;
};

[[nodiscard]] cleanup_handle attach_cleanup(word pointer, std::unique_ptr<finalizer_call> cleanup);
void detach_cleanup(cleanup_handle attached) noexcept;

template <class F, class T>
concept finalizer_for = std::invocable<F&, gc::ptr<T>> || std::invocable<F&, gc::ptr<T>&> || std::invocable<F&, T&> ||
                        std::invocable<F&, T*>;

template <class T>
[[nodiscard]] word address_in(const gc::ptr<T>& pointer) noexcept {
  return access::slot(pointer);
}
[[nodiscard]] inline word address_in(const auto& /*other*/) noexcept { return 0; }

}  // namespace detail::managed

namespace gc {

/// Once `object` is unreachable, calls `finalizer` with it, whole: as a `ptr<T>`, a `T&` or a `T*`. A later cycle frees
/// the object, unless it was made reachable again. Finalizers run one at a time, unless one takes over 250 ms. If one
/// such object points to another, its finalizer runs first; so one that can reach itself is never finalized.
///
/// Panics if `object` is null. A second finalizer on one object is a fatal error.
template <class T, detail::managed::finalizer_for<T> F>
void set_finalizer(const ptr<T>& object, F finalizer) {
  auto body = [finalizer = std::move(finalizer)](const ptr<void>& untyped) mutable {
    ptr<T> revived = gc::reinterpret_pointer_cast<T>(untyped);
    if constexpr (std::invocable<F&, ptr<T>>) {
      std::invoke(finalizer, std::move(revived));
    } else if constexpr (std::invocable<F&, ptr<T>&>) {
      std::invoke(finalizer, revived);
    } else if constexpr (std::invocable<F&, T&>) {
      std::invoke(finalizer, *revived);
    } else {
      std::invoke(finalizer, revived.get());
    }
  };
  detail::managed::attach_finalizer(detail::managed::access::slot(object),
                                    detail::managed::make_finalizer_call(std::move(body)));
}

/// Removes the finalizer, if there is one.
template <class T>
void set_finalizer(const ptr<T>& object, std::nullptr_t) {
  detail::managed::attach_finalizer(detail::managed::access::slot(object), nullptr);
}

/// Names a cleanup. Dropping it does not stop the cleanup.
class cleanup {
 public:
  cleanup() = default;
  explicit cleanup(detail::managed::cleanup_handle attached) noexcept : attached_(attached) {}

  /// Cancels the cleanup, unless its object has already been found dead.
  void stop() const noexcept { detail::managed::detach_cleanup(attached_); }

 private:
  detail::managed::cleanup_handle attached_;
};

/// Calls `action` once `object` is dead for good, after any finalizer. An object may have any number, and be part of a
/// cycle. They run on goroutines, in no order. One that holds a pointer that reaches `object` never runs.
///
/// Panics if `object` is null.
template <class T, std::invocable F>
cleanup add_cleanup(const ptr<T>& object, F action) {
  auto body = [action = std::move(action)](const ptr<void>& /*revived*/) mutable { std::invoke(action); };
  return cleanup(detail::managed::attach_cleanup(detail::managed::access::slot(object),
                                                 detail::managed::make_finalizer_call(std::move(body))));
}

/// As above, for `action(argument)`. Panics if `argument` is `object`.
template <class T, class F, std::move_constructible Argument>
  requires(std::invocable<F&, Argument> || std::invocable<F&, Argument&>)
cleanup add_cleanup(const ptr<T>& object, F action, Argument argument) {
  if (object && detail::managed::address_in(argument) == detail::managed::address_in(object)) {
    detail::throw_panic("runtime.AddCleanup: ptr is equal to arg, cleanup will never run");
  }
  return gc::add_cleanup(object, [action = std::move(action), argument = std::move(argument)]() mutable {
    if constexpr (std::invocable<F&, Argument>) {
      std::invoke(action, std::move(argument));
    } else {
      std::invoke(action, argument);
    }
  });
}

}  // namespace gc
}  // namespace weft

#pragma GCC visibility pop
