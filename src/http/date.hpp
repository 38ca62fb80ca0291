// Dates in header fields and cookies.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// Such as "Sun, 06 Nov 1994 08:49:37 GMT". The time is clamped to the years 1601 to 9999.
[[nodiscard]] std::string format_http_date(std::chrono::sys_seconds time);

/// The algorithm of section 5.1.1 of RFC 6265, which also accepts the three formats of RFC 9110.
[[nodiscard]] std::optional<std::chrono::sys_seconds> parse_http_date(std::string_view text) noexcept;

[[nodiscard]] inline std::chrono::sys_seconds get_system_time() noexcept {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

}  // namespace weft::detail
