#pragma once

#include <concepts>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/io/detail/adapter.hpp"
#include "weft/io/detail/handle.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

struct write_method {
  template <class T>
  static constexpr bool accepts_outcome = count_outcome<T> || status_outcome<T>;

  template <class Object, class... Args>
  auto operator()(Object& object, Args... args) const -> decltype(object.write(args...)) {
    return object.write(args...);
  }

  /// A string or a vector grows.
  template <byte_range Container, class Byte = std::ranges::range_value_t<Container>>
    requires requires(Container& container, const Byte* data) { container.insert(container.end(), data, data); }
  void operator()(Container& container, std::span<const std::byte> data) const {
    const auto* const first = reinterpret_cast<const Byte*>(data.data());
    container.insert(container.end(), first, first + data.size());
  }
};

template <class T>
concept byte_sink = takes_one_of<write_method, pointee_of<T>, std::span<const std::byte>, std::string_view>;

/// A stream that writes some of one piece at a time.
class piecewise_sink : public stream {
 public:
  result<std::size_t> write(const context& ctx, std::span<const io::const_bytes> pieces) final;

 private:
  virtual result<std::size_t> write_some(const context& ctx, io::const_bytes data) = 0;
};

template <class Held>
class sink_adapter final : public piecewise_sink {
 public:
  explicit sink_adapter(Held held) : held_(std::move(held)) {}

  [[nodiscard]] const void* identity() const noexcept override { return std::addressof(pointee(held_)); }

  result<std::size_t> copy_from_file(const context& ctx, const io::reader& file, std::size_t max_count) override {
    // `http::response_writer` has this function, as a friend.
    if constexpr (requires { weft_copy_from_file(pointee(held_), ctx, file, max_count); }) {
      return weft_copy_from_file(pointee(held_), ctx, file, max_count);
    } else {
      return stream::copy_from_file(ctx, file, max_count);
    }
  }

 private:
  result<std::size_t> write_some(const context& ctx, io::const_bytes data) override {
    return call_with_view<write_method>(pointee(held_), ctx, std::span<const std::byte>(data), data.text());
  }

  Held held_;
};

}  // namespace detail

namespace io {

/// Go's `io.Writer`: a handle to anything that takes bytes.
class writer : public detail::writable<detail::io_handle<detail::stream>> {
 public:
  writer() noexcept = default;

  /// From a connection, a file or a `buffered_writer`; from a string or a vector, which it appends to; or from any
  /// object with `write(data)` or `write(ctx, data)`. The data is a span of bytes or chars, or a `string_view`. The
  /// result is a count, which may be short, or nothing; either of them may be in a `result`. It may also be an
  /// `error`, or a `bool` that is true if all the data was written.
  ///
  /// It keeps its argument as a `reader` does. So a string is borrowed, and must outlive the writer.
  template <class Sink>
    requires(!std::same_as<std::remove_cvref_t<Sink>, writer> && detail::byte_sink<Sink>)
  writer(Sink&& sink) {
    constexpr bool works_when_const = detail::byte_sink<const std::remove_cvref_t<Sink>>;
    core_ = detail::as_stream<detail::sink_adapter, works_when_const>(std::forward<Sink>(sink));
  }
};

/// Takes everything, and keeps nothing.
[[nodiscard]] writer discard();

}  // namespace io
}  // namespace weft

template <>
struct std::hash<weft::io::writer> : weft::detail::handle_hash {};

#pragma GCC visibility pop
