#include "gc/tuning.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace weft::detail::managed {

int parse_percent(std::string_view text) noexcept {
  return same_but_for_case(trim(text), "off") ? -1 : std::max(parse_integer(text).value_or(default_percent), -1);
}

std::optional<std::int64_t> parse_memory_limit(std::string_view text) noexcept {
  text = trim(text);
  if (text.empty() || same_but_for_case(text, "off")) {
    return no_limit;
  }
  return parse_byte_count(text);
}

}  // namespace weft::detail::managed
