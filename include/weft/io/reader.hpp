#pragma once

#include <concepts>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/io/detail/adapter.hpp"
#include "weft/io/detail/handle.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

struct read_method {
  template <class T>
  static constexpr bool accepts_outcome = count_outcome<T>;

  template <class Object, class... Args>
  auto operator()(Object& object, Args... args) const -> decltype(object.read(args...)) {
    return object.read(args...);
  }
};

template <class T>
concept byte_source = takes_one_of<read_method, pointee_of<T>, std::span<std::byte>, std::span<char>>;

template <class Held>
class source_adapter final : public stream {
 public:
  explicit source_adapter(Held held) : held_(std::move(held)) {}

  result<std::size_t> read(const context& ctx, io::bytes buffer) override {
    const std::span chars(reinterpret_cast<char*>(buffer.data()), buffer.size());
    return checked_count(call_with_view<read_method>(pointee(held_), ctx, std::span<std::byte>(buffer), chars),
                         buffer.size(), errc::eof);
  }

 private:
  Held held_;
};

}  // namespace detail

namespace io {

/// Go's `io.Reader`: a handle to any source of bytes.
class reader : public detail::readable<detail::io_handle<detail::stream>> {
 public:
  reader() noexcept = default;

  /// From a connection, a file or a `buffered_reader`, or from any object with `read(buffer)` or `read(ctx, buffer)`.
  /// The buffer is a span of bytes or of chars; the result is a count or a `result` of one, and zero is the end.
  ///
  /// An rvalue is moved in. A pointer of any kind, or an object whose `read` is const, is copied. Any other lvalue is
  /// borrowed, and must outlive the reader.
  template <class Source>
    requires(!std::same_as<std::remove_cvref_t<Source>, reader> && detail::byte_source<Source>)
  reader(Source&& source) {
    constexpr bool works_when_const = detail::byte_source<const std::remove_cvref_t<Source>>;
    core_ = detail::as_stream<detail::source_adapter, works_when_const>(std::forward<Source>(source));
  }

  /// Reads its own copy of a string, or of any other bytes.
  reader(std::string text);
  template <std::convertible_to<const_bytes> Data>
    requires(!std::same_as<std::remove_cvref_t<Data>, std::string> && !detail::byte_source<Data>)
  reader(Data&& data) : reader(std::string(const_bytes(std::forward<Data>(data)).text())) {}
};

}  // namespace io
}  // namespace weft

template <>
struct std::hash<weft::io::reader> : weft::detail::handle_hash {};

#pragma GCC visibility pop
