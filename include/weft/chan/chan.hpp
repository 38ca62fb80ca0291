#pragma once

#include <array>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <format>
#include <functional>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/base/detail/refuse.hpp"
#include "weft/base/result.hpp"
#include "weft/chan/detail/chan_iterator.hpp"
#include "weft/chan/detail/channel.hpp"
#include "weft/chan/detail/select_entry.hpp"

#pragma GCC visibility push(default)

namespace weft {

enum class chan_direction : std::uint8_t { both, send, receive };

/// What `try_recv` found: a value, or else an empty channel or a closed one.
template <class T>
class [[nodiscard]] received {
 public:
  [[nodiscard]] bool has_value() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }
  /// Nothing was there, but something may come.
  [[nodiscard]] bool empty() const noexcept { return !has_value() && !closed_; }
  /// The channel is closed and drained.
  [[nodiscard]] bool closed() const noexcept { return closed_; }

  /// These throw `std::bad_optional_access` if there is no value.
  [[nodiscard]] detail::element_of<T>& value() & { return value_.value(); }
  [[nodiscard]] const detail::element_of<T>& value() const& { return value_.value(); }
  [[nodiscard]] detail::element_of<T> value() && { return std::move(value()); }
  [[nodiscard]] detail::element_of<T>& operator*() & { return value(); }
  [[nodiscard]] const detail::element_of<T>& operator*() const& { return value(); }
  [[nodiscard]] detail::element_of<T> operator*() && { return std::move(value()); }
  detail::element_of<T>* operator->() { return std::addressof(value()); }
  const detail::element_of<T>* operator->() const { return std::addressof(value()); }

 private:
  template <class, chan_direction>
  friend class basic_chan;

  std::optional<detail::element_of<T>> value_;
  bool closed_ = false;
};

namespace detail {

/// What a receive gives: the optional, or for a `void` channel whether it was a signal.
template <class T>
using reception = std::conditional_t<std::is_void_v<T>, bool, std::optional<element_of<T>>>;

/// How the rest of weft gets from a handle to its channel, and back.
struct chan_access {
  template <class Handle>
  [[nodiscard]] static auto&& core(Handle&& handle) noexcept {
    return std::forward<Handle>(handle).core_;
  }

  /// The handle takes over the caller's reference.
  template <class Handle>
  [[nodiscard]] static Handle adopt(channel* core) noexcept {
    Handle handle = nullptr;
    handle.core_ = ref<channel>(core);
    return handle;
  }
};

/// A `context`, which is in a higher layer.
template <class Context>
concept cancellation_source = requires(const Context& ctx) {
  { ctx.error() } -> std::same_as<error>;
  { chan_access::core(ctx.done()).get() } -> std::same_as<channel*>;
};

/// Sends or receives as `operation` says, unless `ctx` is cancelled first. Returns the context's error, or none.
template <cancellation_source Context>
[[nodiscard]] error transfer_unless_cancelled(const Context& ctx, const select_entry& operation) {
  std::optional<unit> signal;
  std::array entries{operation, select_entry(case_kind::receive, chan_access::core(ctx.done()).get(), &signal)};
  std::array<select_entry*, entries.size()> scratch;
  return select_entries(entries, scratch.data()) == 0 ? error() : ctx.error();
}

}  // namespace detail

/// A handle to a channel of `T`, which is `void` or any movable type. Use it as `chan`, `sender` or `receiver`.
///
/// `T`'s move constructor and destructor may run under the channel's lock, so they should not use that channel.
template <class T, chan_direction Direction>
class basic_chan {
  using element = detail::element_of<T>;
  static constexpr bool sends = Direction != chan_direction::receive;
  static constexpr bool receives = Direction != chan_direction::send;
  static constexpr bool is_signal = std::is_void_v<T>;

 public:
  using value_type = T;

  /// A new unbuffered channel. A `sender` or a `receiver` starts as nil instead.
  basic_chan() noexcept(Direction != chan_direction::both) {
    if constexpr (Direction == chan_direction::both) {
      *this = basic_chan(0);
    }
  }

  /// A new channel that buffers this many values. Panics if that is negative or absurd.
  template <std::integral Size>
    requires(Direction == chan_direction::both)
  explicit basic_chan(Size capacity)
      : core_(detail::channel::make(detail::element_traits<element>::type, static_cast<std::uint64_t>(capacity))) {}

  /// The nil channel, which is never ready. A handle that has been moved from is nil too.
  template <std::same_as<std::nullptr_t> Null>
  constexpr basic_chan(Null /*nil*/) noexcept {}

  template <chan_direction From>
    requires(From == chan_direction::both && Direction != From)
  basic_chan(basic_chan<T, From> other) noexcept : core_(detail::chan_access::core(std::move(other))) {}

  /// Waits until a receiver or the buffer takes the value. Panics if the channel is closed first.
  void send(element&& value) const
    requires(sends && !is_signal)
  {
    detail::send_to(core_.get(), value);
  }
  void send(const element& value) const
    requires(sends && !is_signal && std::copy_constructible<element>)
  {
    if constexpr (std::is_trivially_copy_constructible_v<element> && std::is_trivially_move_constructible_v<element>) {
      if (core_ && core_->send_quickly(const_cast<element&>(value))) {  // Its move is a copy.
        return;
      }
    }
    send(element(value));
  }
  void send() const
    requires(sends && is_signal)
  {
    element signal;
    detail::send_to(core_.get(), signal);
  }

  /// As above, but fails with the context's error, and leaves the value alone, if that is or becomes cancelled first.
  template <detail::cancellation_source Context>
    requires(sends && !is_signal)
  result<void> send(const Context& ctx, element&& value) const {
    return send_unless_cancelled(ctx, value);
  }
  template <detail::cancellation_source Context>
    requires(sends && !is_signal && std::copy_constructible<element>)
  result<void> send(const Context& ctx, const element& value) const {
    return send(ctx, element(value));
  }
  template <detail::cancellation_source Context>
    requires(sends && is_signal)
  result<void> send(const Context& ctx) const {
    element signal;
    return send_unless_cancelled(ctx, signal);
  }

  /// Sends if that needs no wait. Otherwise returns false and leaves the value alone.
  [[nodiscard]] bool try_send(element&& value) const
    requires(sends && !is_signal)
  {
    return detail::channel::try_send(core_.get(), std::addressof(value));
  }
  [[nodiscard]] bool try_send(const element& value) const
    requires(sends && !is_signal && std::copy_constructible<element>)
  {
    return try_send(element(value));
  }
  bool try_send() const
    requires(sends && is_signal)
  {
    element signal;
    return detail::channel::try_send(core_.get(), &signal);
  }

  /// Receivers drain the buffer and then get nothing; waiting senders panic. Panics if it is nil or closed.
  void close() const
    requires sends
  {
    detail::channel::close(core_.get());
  }

  /// Waits for a value. Empty once the channel is closed and drained.
  std::optional<element> recv() const
    requires(receives && !is_signal)
  {
    std::optional<element> value;
    detail::receive_from(core_.get(), value);
    return value;
  }
  /// Waits for a signal. False once the channel is closed and drained.
  bool recv() const
    requires(receives && is_signal)
  {
    std::optional<element> signal;
    detail::receive_from(core_.get(), signal);
    return signal.has_value();
  }

  /// Fails with `errc::eof` once the channel is closed and drained, or with the context's error, taking no value.
  template <detail::cancellation_source Context>
    requires receives
  result<T> recv(const Context& ctx) const {
    std::optional<element> value;
    error failure = ctx.error();
    if (!failure && !detail::try_receive_quickly(core_.get(), value)) {
      failure = detail::transfer_unless_cancelled(ctx, {detail::case_kind::receive, core_.get(), &value});
    }
    if (!value) {
      return failure ? failure : errc::eof;
    }
    if constexpr (is_signal) {
      return {};
    } else {
      return std::expected<T, error>(std::in_place, std::move(*value));  // `T` may be an `error`.
    }
  }

  received<T> try_recv() const
    requires receives
  {
    received<T> found;
    found.closed_ = detail::channel::try_receive(core_.get(), &found.value_) == detail::attempt::closed;
    return found;
  }

  /// For a range-for, which moves each value into its variable. `std::ranges::begin(c)` is always an input iterator.
  [[nodiscard]] auto begin() const
    requires receives
  {
    return detail::chan_iterator<element, element&&>(core_);
  }
  [[nodiscard]] friend auto begin(const basic_chan& channel)
    requires receives
  {
    return detail::chan_iterator<element, element&>(channel.core_);
  }
  /// Without it, argument-dependent lookup would prefer `std::begin`.
  [[nodiscard]] friend auto begin(basic_chan& channel)
    requires receives
  {
    return detail::chan_iterator<element, element&>(channel.core_);
  }
  [[nodiscard]] std::default_sentinel_t end() const noexcept
    requires receives
  {
    return {};
  }

  /// The values in the buffer, and its room for them. Both are 0 for a nil channel and for a timer's.
  [[nodiscard]] std::size_t size() const noexcept { return is_ordinary() ? core_->state().count() : 0; }
  [[nodiscard]] std::size_t capacity() const noexcept { return is_ordinary() ? core_->capacity() : 0; }

  /// False if nil.
  explicit operator bool() const noexcept { return static_cast<bool>(core_); }

  [[nodiscard]] std::size_t hash() const noexcept { return core_.hash(); }
  [[nodiscard]] bool operator==(std::nullptr_t) const noexcept { return !core_; }
  template <chan_direction Other>
  [[nodiscard]] bool operator==(const basic_chan<T, Other>& other) const noexcept {
    return core_ == detail::chan_access::core(other);
  }
  [[nodiscard]] std::strong_ordering operator<=>(const basic_chan& other) const noexcept {
    return core_ <=> other.core_;
  }

  template <class... Value>
    requires(!sends)
  void send(Value&&...) const = WEFT_REFUSE("a weft::receiver cannot send");
  template <class... Value>
    requires(!sends)
  bool try_send(Value&&...) const = WEFT_REFUSE("a weft::receiver cannot send");
  template <class = void>
    requires(!sends)
  void close() const = WEFT_REFUSE("a weft::receiver cannot close its channel");
  template <class... Context>
    requires(!receives)
  detail::reception<T> recv(const Context&...) const = WEFT_REFUSE("a weft::sender cannot receive");
  template <class = void>
    requires(!receives)
  received<T> try_recv() const = WEFT_REFUSE("a weft::sender cannot receive");

 private:
  friend detail::chan_access;

  template <detail::cancellation_source Context>
  [[nodiscard]] error send_unless_cancelled(const Context& ctx, element& value) const {
    if (error failure = ctx.error(); failure || detail::try_send_quickly(core_.get(), value)) {
      return failure;
    }
    return detail::transfer_unless_cancelled(ctx, {detail::case_kind::send, core_.get(), std::addressof(value)});
  }

  [[nodiscard]] bool is_ordinary() const noexcept {
    return core_ && !core_->state().has(detail::channel_state::clocked);
  }

  detail::ref<detail::channel> core_;
};

template <class T>
using chan = basic_chan<T, chan_direction::both>;
template <class T>
using sender = basic_chan<T, chan_direction::send>;
template <class T>
using receiver = basic_chan<T, chan_direction::receive>;

}  // namespace weft

template <class T, weft::chan_direction Direction>
struct std::hash<weft::basic_chan<T, Direction>> : weft::detail::handle_hash {};

/// `size()` counts the buffered values, not those that iterating will give.
template <class T, weft::chan_direction Direction>
inline constexpr bool std::ranges::disable_sized_range<weft::basic_chan<T, Direction>> = true;

/// Formatting it as a range would drain it.
template <class T, weft::chan_direction Direction>
  requires(Direction != weft::chan_direction::send)
inline constexpr std::range_format std::format_kind<weft::basic_chan<T, Direction>> = std::range_format::disabled;

#pragma GCC visibility pop
