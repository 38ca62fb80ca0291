#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/check.hpp"
#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// Written with `0x`.
struct hex {
  std::uint64_t value;
};

/// Written with quotes, backslashes and control characters escaped, so that it stays on its line.
struct escaped {
  std::string_view text;
};

/// Formats into a fixed room, without allocating. When that is full it goes to the drain or, with none, is cut.
class text_buffer : immovable {
 public:
  using drain = void (*)(std::string_view text, void* argument);

  explicit text_buffer(std::span<char> room, drain sink = nullptr, void* argument = nullptr) noexcept
      : room_(room), sink_(sink), argument_(argument) {}

  text_buffer& operator<<(std::string_view text);
  text_buffer& operator<<(hex number);
  text_buffer& operator<<(escaped raw);
  template <std::integral Number>
    requires(sizeof(Number) > 1)
  text_buffer& operator<<(Number number) {
    const auto bits = static_cast<std::uint64_t>(number);
    return number < Number{} ? *this << "-" << decimal(0 - bits) : *this << decimal(bits);
  }

  /// What has not been drained.
  [[nodiscard]] std::string_view text() const noexcept { return {room_.data(), size_}; }
  void flush();

 private:
  std::span<char> room_;
  std::size_t size_ = 0;
  drain sink_;
  void* argument_;
};

/// A drain, for a `std::string*`.
void append_to_string(std::string_view text, void* string);

}  // namespace weft::detail

#pragma GCC visibility pop
