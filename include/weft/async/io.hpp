#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <utility>

#include "weft/async/detail/frame.hpp"
#include "weft/io/detail/handle.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class Handle>
concept pollable_handle = requires(const Handle& handle) {
  { handle.wait_readable() } -> std::same_as<result<void>>;
  { handle_access::core(handle) } -> std::convertible_to<resource*>;
};

class [[nodiscard]] readiness_wait final : public suspension {
 public:
  readiness_wait(resource& target, context ctx, direction way, bool allows_spurious = false) noexcept
      : target_(&target), request_(std::move(ctx), way) {
    request_.allows_spurious = allows_spurious;
    target.retain();
  }

  weft::result<void> result() noexcept { return std::exchange(request_.failure, {}); }

 private:
  bool poll_wait(wait_stage stage) override { return target_->poll_readiness(request_, stage); }
  void complete() override { request_.failure = target_->await_readiness(request_.ctx, request_.way).error(); }

  ref<resource> target_;
  readiness_request request_;
};

/// `async::readable` with one system call fewer, for a caller whose next read may block: it can end spuriously.
template <pollable_handle Handle>
auto wait_for_input_event(context ctx, const Handle& handle) {
  return readiness_wait(handle_access::require_core(handle), std::move(ctx), direction::read, true);
}

template <class Handle>
concept pollable_stream = pollable_handle<Handle> && stream_handle<Handle>;

/// The part that a read and a write share.
template <std::derived_from<readiness_request> Request>
class transfer_wait : public suspension {
 public:
  weft::result<std::size_t> result() noexcept {
    if (request_.failure) [[unlikely]] {
      return std::exchange(request_.failure, {});
    }
    return request_.count;
  }

 protected:
  template <class Data>
  transfer_wait(stream& target, context ctx, Data data) noexcept : target_(&target), request_(std::move(ctx), data) {
    target.retain();
  }

  ref<stream> target_;
  Request request_;
};

class [[nodiscard]] read_wait final : public transfer_wait<read_request> {
 public:
  read_wait(stream& target, context ctx, io::bytes buffer) noexcept : transfer_wait(target, std::move(ctx), buffer) {}

 private:
  bool poll_wait(wait_stage stage) override { return target_->poll_read(request_, stage); }
  void complete() override { static_cast<void>(target_->stream::poll_read(request_, wait_stage::begin)); }
};

class [[nodiscard]] write_wait final : public transfer_wait<write_request> {
 public:
  write_wait(stream& target, context ctx, std::span<const io::const_bytes> pieces) noexcept
      : transfer_wait(target, std::move(ctx), pieces) {}
  write_wait(stream& target, context ctx, io::const_bytes data) noexcept
      : transfer_wait(target, std::move(ctx), std::span<const io::const_bytes>()), data_(data) {
    request_.pieces = {&data_, 1};
  }

 private:
  bool poll_wait(wait_stage stage) override { return target_->poll_write(request_, stage); }
  void complete() override { static_cast<void>(target_->stream::poll_write(request_, wait_stage::begin)); }

  io::const_bytes data_;
};

}  // namespace detail

// These do what `wait_readable` and `wait_writable` of a connection, a listener or a file do, when they are awaited:
// each gives a `result<void>`, and ends at the handle's deadline or when that is closed.
namespace async {

template <detail::pollable_handle Handle>
auto readable(context ctx, const Handle& handle) {
  return detail::readiness_wait(detail::handle_access::require_core(handle), std::move(ctx), detail::direction::read);
}
template <detail::pollable_handle Handle>
auto readable(const Handle& handle) {
  return async::readable({}, handle);
}

template <detail::pollable_handle Handle>
auto writable(context ctx, const Handle& handle) {
  return detail::readiness_wait(detail::handle_access::require_core(handle), std::move(ctx), detail::direction::write);
}
template <detail::pollable_handle Handle>
auto writable(const Handle& handle) {
  return async::writable({}, handle);
}

// These do what the members of the same names of a connection or a file do. They borrow the buffer or the data.

template <detail::pollable_stream Handle>
auto read(context ctx, const Handle& handle, io::bytes buffer) {
  return detail::read_wait(detail::handle_access::require_core(handle), std::move(ctx), buffer);
}
template <detail::pollable_stream Handle>
auto read(const Handle& handle, io::bytes buffer) {
  return async::read({}, handle, buffer);
}

template <detail::pollable_stream Handle>
auto write(context ctx, const Handle& handle, io::const_bytes data) {
  return detail::write_wait(detail::handle_access::require_core(handle), std::move(ctx), data);
}
template <detail::pollable_stream Handle>
auto write(const Handle& handle, io::const_bytes data) {
  return async::write({}, handle, data);
}

template <detail::pollable_stream Handle>
auto write_gathered(context ctx, const Handle& handle, std::span<const io::const_bytes> pieces) {
  return detail::write_wait(detail::handle_access::require_core(handle), std::move(ctx), pieces);
}
template <detail::pollable_stream Handle>
auto write_gathered(const Handle& handle, std::span<const io::const_bytes> pieces) {
  return async::write_gathered({}, handle, pieces);
}

}  // namespace async
}  // namespace weft

#pragma GCC visibility pop
