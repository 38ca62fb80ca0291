#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/base/error.hpp"
#include "weft/base/result.hpp"
#include "weft/chan/chan.hpp"
#include "weft/time/timer.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// Names a value of type `T` in a context. Keys are told apart by address, so make each a static.
template <std::move_constructible T>
class context_key : detail::immovable {
 public:
  constexpr context_key() noexcept = default;

 private:
  [[maybe_unused]] mutable char identity_ = 0;  ///< Writable, so that no linker merges two keys.
};

class cancel_context;

namespace detail {

class cancel_scope;

class context_value : public counted {
 public:
  context_value(const void* named, ref<context_value> rest) noexcept : key(named), outer(std::move(rest)) {}

  const void* const key;
  ref<context_value> outer;

 private:
  void unreferenced() noexcept final;
};

template <class T>
class typed_context_value final : public context_value {
 public:
  typed_context_value(const void* named, ref<context_value> rest, T&& given)
      : context_value(named, std::move(rest)), value(std::move(given)) {}

  const T value;
};

}  // namespace detail

/// What `context::after_func` returns. Dropping it changes nothing.
class context_callback {
 public:
  /// True if this call kept the function from running.
  bool stop() const noexcept;
  bool operator()() const noexcept { return stop(); }

 private:
  friend class context;

  explicit context_callback(detail::channel* adopted) noexcept : registration_(adopted) {}

  detail::ref<detail::channel> registration_;
};

/// Go's `context.Context`, as a handle: a cancellation signal, a deadline and values.
class context {
 public:
  /// The same as `background()`.
  context() noexcept = default;

  /// It is never cancelled, and has no deadline and no values.
  [[nodiscard]] static context background() noexcept { return {}; }

  /// Closed on cancellation; nil if that cannot happen. A copy keeps the context alive.
  [[nodiscard]] const receiver<void>& done() const& noexcept { return done_; }
  [[nodiscard]] receiver<void> done() const&& noexcept { return done_; }

  /// Empty until it is cancelled; then `errc::canceled` or `errc::deadline_exceeded`.
  [[nodiscard]] weft::error error() const noexcept { return is_cancelled() ? reason() : weft::error(); }
  /// What was given to the first `cancel`, or else `error()`.
  [[nodiscard]] weft::error cause() const noexcept;
  [[nodiscard]] std::optional<time_point> deadline() const noexcept;

  /// The value that was added last under this key, or null. It lives as long as this context.
  template <class T>
  [[nodiscard]] const T* value(const context_key<T>& key) const noexcept {
    for (const detail::context_value* one = values_.get(); one != nullptr; one = one->outer.get()) {
      if (one->key == &key) {
        return std::addressof(static_cast<const detail::typed_context_value<T>*>(one)->value);
      }
    }
    return nullptr;
  }

  /// For code that takes the standard's tokens. Its callbacks run in whoever cancels. It does not keep the context
  /// alive.
  [[nodiscard]] std::stop_token stop_token() const;

  /// Runs `f` as a goroutine once the context is cancelled, even if every handle to it is gone by then.
  template <detail::goroutine_body F>
  context_callback after_func(F&& f) const {
    return call_when_cancelled(detail::repeatable::of(std::forward<F>(f)));
  }

  /// A child, which is cancelled with this context or by itself. If it has a deadline, the earlier of the two holds,
  /// and `cause` is what `cause()` gives should its own pass.
  [[nodiscard]] cancel_context with_cancel() const;
  [[nodiscard]] cancel_context with_timeout(interval timeout, weft::error cause = {}) const;
  [[nodiscard]] cancel_context with_deadline(time_point deadline, weft::error cause = {}) const;
  /// A child that is also cancelled, with `errc::canceled`, by a request to stop `token`'s source.
  [[nodiscard]] cancel_context with_stop_token(const std::stop_token& token) const;

  template <class T>
  [[nodiscard]] context with_value(const context_key<T>& key, std::type_identity_t<T> value) const {
    return {done_,
            detail::ref<detail::context_value>(new detail::typed_context_value<T>(&key, values_, std::move(value)))};
  }
  template <class T>
  context with_value(const context_key<T>&& key, std::type_identity_t<T> value) const = delete;

  /// The same values, with no cancellation and no deadline.
  [[nodiscard]] context without_cancel() const noexcept { return {nullptr, values_}; }

  [[nodiscard]] std::size_t hash() const noexcept { return done_.hash() * 31 + values_.hash(); }
  friend bool operator==(const context&, const context&) noexcept = default;
  friend std::strong_ordering operator<=>(const context&, const context&) noexcept = default;

 protected:
  context(receiver<void> done, detail::ref<detail::context_value> values) noexcept
      : done_(std::move(done)), values_(std::move(values)) {}

  /// Makes a new scope a child of `parent`, and takes over the reference to it.
  [[nodiscard]] static cancel_context adopt_child(const context& parent, detail::cancel_scope* scope,
                                                  bool deadline_is_past) noexcept;

 private:
  [[nodiscard]] bool is_cancelled() const noexcept {
    detail::scheduling_point();
    return done_ && detail::chan_access::core(done_)->is_closed();
  }

  [[nodiscard]] weft::error reason() const noexcept;
  [[nodiscard]] context_callback call_when_cancelled(std::unique_ptr<detail::repeatable> function) const;
  [[nodiscard]] cancel_context derive(time_point deadline, bool is_past, weft::error&& cause) const;

  receiver<void> done_;  ///< Its channel is also the node in the tree of cancellation.
  detail::ref<detail::context_value> values_;
};

/// A context that its holder can cancel. Dropping it does not cancel it; when the last of its handles, children and
/// `done()` channels is gone, it releases its timer and its place in its parent.
class cancel_context : public context {
 public:
  /// Cancels it and all that was derived from it. Only the first cancellation counts.
  void cancel(const weft::error& cause = {}) const noexcept;
  void cancel(std::string cause) const { cancel(weft::error(std::move(cause))); }
  void cancel(const std::exception_ptr& cause) const { cancel(weft::error(cause)); }

 private:
  friend class context;

  using context::context;
};

/// Sleeps, or fails with the context's error as soon as it is cancelled.
result<void> sleep(const context& ctx, interval length);
result<void> sleep_until(const context& ctx, time_point deadline);

}  // namespace weft

template <>
struct std::hash<weft::context> : weft::detail::handle_hash {};
template <>
struct std::hash<weft::cancel_context> : weft::detail::handle_hash {};

#pragma GCC visibility pop
