// The operations that the handles of io, net and os share. Each that can wait also has a form that takes a context
// first, and fails with that context's error once it is cancelled.
#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "weft/base/panic.hpp"
#include "weft/io/detail/stream.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace io {

/// A `result<void>` that the compiler lets a caller ignore, as most callers of `close` do.
class status : public result<void> {
 public:
  status() = default;
  status(result<void> outcome) noexcept : result<void>(std::move(outcome)) {}
};

}  // namespace io

namespace detail {

/// How the rest of weft gets from a handle to what it stands for.
struct handle_access {
  template <class Handle>
  [[nodiscard]] static auto core(const Handle& handle) noexcept -> decltype(handle.core_.get()) {
    return handle.core_.get();
  }

  /// Panics if the handle is nil.
  template <class Handle>
  [[nodiscard]] static auto& require_core(const Handle& handle) {
    return handle.core();
  }

  /// Another reference to it.
  template <class Interface, class Handle>
  [[nodiscard]] static ref<Interface> share(const Handle& handle) noexcept {
    auto copy = handle.core_;
    return ref<Interface>(copy.detach());
  }

  /// The handle takes over the caller's reference.
  template <class Handle, class Core>
  [[nodiscard]] static Handle adopt(Core* core) noexcept {
    Handle handle;
    handle.core_ = decltype(handle.core_)(core);
    return handle;
  }
};

/// It is nil when it is default-constructed or has been moved from, and then its operations panic.
template <std::derived_from<counted> Core>
class io_handle {
 public:
  /// False if nil.
  explicit operator bool() const noexcept { return static_cast<bool>(core_); }

  [[nodiscard]] std::size_t hash() const noexcept { return core_.hash(); }
  friend bool operator==(const io_handle&, const io_handle&) noexcept = default;
  friend std::strong_ordering operator<=>(const io_handle&, const io_handle&) noexcept = default;

 protected:
  [[nodiscard]] Core& core() const {
    if (!core_) [[unlikely]] {
      throw_panic("use of a nil I/O handle");
    }
    return *core_;
  }

  ref<Core> core_;

 private:
  friend handle_access;
};

template <class Handle>
concept stream_handle = requires(const Handle& handle) {
  { handle_access::core(handle) } -> std::convertible_to<stream*>;
};

template <class Base>
class readable : public Base {
 public:
  /// Waits for some bytes, and returns how many it has put in the buffer. The end of the input is `errc::eof`.
  result<std::size_t> read(io::bytes buffer) const { return read(context(), buffer); }
  result<std::size_t> read(const context& ctx, io::bytes buffer) const { return this->core().read(ctx, buffer); }
};

template <class Range>
concept piece_range =
    std::ranges::forward_range<Range> && std::convertible_to<std::ranges::range_reference_t<Range>, io::const_bytes> &&
    std::is_lvalue_reference_v<std::ranges::range_reference_t<Range>>;

template <class Base>
class writable : public Base {
 public:
  /// Writes all of it. After a failure, the error's `transferred()` tells how much went out.
  result<std::size_t> write(io::const_bytes data) const { return write(context(), data); }
  result<std::size_t> write(const context& ctx, io::const_bytes data) const {
    return this->core().write(ctx, {&data, 1});
  }

  /// As one `write` of the pieces joined, without copying them: `{header, body}`, or a container of buffers.
  template <piece_range Pieces = std::initializer_list<io::const_bytes>>
  result<std::size_t> write_gathered(const Pieces& pieces) const {
    return write_gathered(context(), pieces);
  }
  template <piece_range Pieces = std::initializer_list<io::const_bytes>>
  result<std::size_t> write_gathered(const context& ctx, const Pieces& pieces) const {
    if constexpr (std::convertible_to<const Pieces&, std::span<const io::const_bytes>>) {
      return this->core().write(ctx, pieces);
    } else {
      return this->core().write(ctx,
                                std::vector<io::const_bytes>(std::ranges::begin(pieces), std::ranges::end(pieces)));
    }
  }
};

template <class Base>
class closable : public Base {
 public:
  /// Closes it for every copy of the handle. Blocked calls, later ones and a second `close` fail with `errc::closed`.
  io::status close() const {
    const auto kept = this->core_;  // A goroutine that this wakes may own the very handle that it was called on.
    return this->core().close();
  }

  /// From that time on, calls fail with `std::errc::timed_out` until the deadline is moved: those that are blocked
  /// too, and even if data is ready. `{}` clears it.
  io::status set_deadline(time_point deadline) const {
    const auto kept = this->core_;
    const result<void> set = set_deadline_of(this->core(), direction::read, deadline);
    return set ? set_deadline_of(*kept, direction::write, deadline) : set;
  }
  io::status set_read_deadline(time_point deadline) const {
    return set_deadline_of(this->core(), direction::read, deadline);
  }
  io::status set_write_deadline(time_point deadline) const {
    return set_deadline_of(this->core(), direction::write, deadline);
  }

  /// Waits, as a read would, until one would not block. So an idle connection needs no buffer.
  result<void> wait_readable(const context& ctx = {}) const {
    return this->core().await_readiness(ctx, direction::read);
  }
  /// Likewise, until a write could begin.
  result<void> wait_writable(const context& ctx = {}) const {
    return this->core().await_readiness(ctx, direction::write);
  }

  /// The descriptor, which stays the handle's to close. -1 if it is closed, or has none.
  [[nodiscard]] int native_handle() const { return this->core().native_handle(); }

 private:
  static result<void> set_deadline_of(resource& target, direction way, time_point deadline) {
    return target.set_deadline(way, deadline == time_point() ? never : deadline);
  }
};

}  // namespace detail
}  // namespace weft

#pragma GCC visibility pop
