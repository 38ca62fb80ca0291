#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <source_location>
#include <string_view>

#include "weft/base/detail/fatal.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

#ifdef WEFT_CHECKED
inline constexpr bool checked_build = true;
#else
inline constexpr bool checked_build = false;
#endif

/// A number as text, for reports that may not allocate.
class decimal {
 public:
  explicit decimal(std::uint64_t value) noexcept
      : length_(static_cast<std::size_t>(std::to_chars(digits_.begin(), digits_.end(), value).ptr - digits_.data())) {}

  operator std::string_view() const noexcept { return {digits_.data(), length_}; }

 private:
  std::array<char, 20> digits_{};
  std::size_t length_;
};

/// An invariant of weft's own, tested in the checked build.
inline void check(bool holds, std::source_location where = std::source_location::current()) noexcept {
  if (checked_build && !holds) {
    die({"fatal error: weft broke an invariant at ", where.file_name(), ":", decimal(where.line()), "\n"},
        crash_scope::runtime);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
