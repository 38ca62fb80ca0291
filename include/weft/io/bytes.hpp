// The parameters that take a buffer, however it is spelled. Like any span, they only borrow it.
#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>

#include "weft/base/detail/one_of.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

template <class T>
concept byte_like = one_of<std::remove_const_t<T>, std::byte, char, unsigned char, signed char, char8_t>;

template <class Range>
using range_element = std::remove_reference_t<std::ranges::range_reference_t<Range>>;

template <class Range>
concept byte_range =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> && byte_like<range_element<Range>>;

}  // namespace detail

namespace io {

/// Room to read into: an array, a vector, a string or a span of bytes or chars, or `{pointer, size}`.
class bytes : public std::span<std::byte> {
 public:
  bytes() noexcept = default;

  template <detail::byte_like Byte>
    requires(!std::is_const_v<Byte>)
  bytes(Byte* first, std::size_t count) noexcept : span(reinterpret_cast<std::byte*>(first), count) {}

  template <detail::byte_range Range>
    requires(!std::same_as<std::remove_cvref_t<Range>, bytes> && !std::is_const_v<detail::range_element<Range>>)
  bytes(Range&& range) noexcept : bytes(std::ranges::data(range), std::ranges::size(range)) {}
};

/// Data to write: whatever `bytes` takes, constant or not, or a C string. An array of `const char` is taken for a
/// literal, so a NUL at its very end is left out.
class const_bytes : public std::span<const std::byte> {
 public:
  const_bytes() noexcept = default;

  template <detail::byte_like Byte>
  const_bytes(const Byte* first, std::size_t count) noexcept : span(reinterpret_cast<const std::byte*>(first), count) {}

  template <detail::byte_range Range>
    requires(!std::same_as<std::remove_cvref_t<Range>, const_bytes>)
  const_bytes(Range&& range) noexcept : const_bytes(std::ranges::data(range), std::ranges::size(range)) {
    if constexpr (std::is_array_v<std::remove_reference_t<Range>> &&
                  detail::one_of<detail::range_element<Range>, const char, const char8_t>) {
      span::operator=(first(size() - (back() == std::byte{} ? 1 : 0)));
    }
  }

  template <class Pointer>
    requires detail::one_of<Pointer, char*, const char*>
  const_bytes(const Pointer& text) noexcept : const_bytes(std::string_view(text)) {}

  [[nodiscard]] std::string_view text() const noexcept { return {reinterpret_cast<const char*>(data()), size()}; }
};

}  // namespace io
}  // namespace weft

#pragma GCC visibility pop
