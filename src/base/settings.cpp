#include "base/settings.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <limits>

namespace weft::detail {

std::string_view trim(std::string_view text) noexcept {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(space)));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

bool same_but_for_case(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() && ::strncasecmp(a.data(), b.data(), a.size()) == 0;
}

std::optional<int> parse_integer(std::string_view text) noexcept {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  int value = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> parse_byte_count(std::string_view text) noexcept {
  text = trim(text);
  std::int64_t count = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, count);
  if (parsed.ec != std::errc() || text.starts_with('-')) {
    return std::nullopt;
  }
  const std::string_view given = trim({parsed.ptr, end});
  std::int64_t unit = 1;
  for (const std::string_view name : {"B", "KiB", "MiB", "GiB", "TiB"}) {
    if (given.empty() || same_but_for_case(given, name)) {
      return count <= std::numeric_limits<std::int64_t>::max() / unit ? std::optional(count * unit) : std::nullopt;
    }
    unit *= 1024;
  }
  return std::nullopt;
}

std::optional<int> find_setting(std::string_view settings, std::string_view name) noexcept {
  std::optional<int> found;
  while (!settings.empty()) {
    const std::string_view item = settings.substr(0, settings.find(','));
    settings.remove_prefix(std::min(settings.size(), item.size() + 1));
    const std::size_t equals = item.find('=');
    if (equals != std::string_view::npos && same_but_for_case(trim(item.substr(0, equals)), name)) {
      if (const auto value = parse_integer(item.substr(equals + 1))) {
        found = value;
      }
    }
  }
  return found;
}

std::string_view environment(const char* name) noexcept {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

}  // namespace weft::detail
