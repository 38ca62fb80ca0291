#include "http/parameters.hpp"

#include "http/text.hpp"

namespace weft::detail {
namespace {

/// Removes a quoted string from the start of `text`. Browsers do not escape the backslashes of a Windows path, so a
/// backslash escapes only a quote or another backslash.
std::optional<std::string> take_quoted_string(std::string_view& text) {
  std::string value;
  for (std::size_t index = 1; index < text.size(); ++index) {
    if (text[index] == '"') {
      text.remove_prefix(index + 1);
      return value;
    }
    if (const std::string_view pair = text.substr(index, 2); pair == "\\\"" || pair == "\\\\") {
      ++index;
    }
    value += text[index];
  }
  return std::nullopt;
}

}  // namespace

parameterized_value parse_parameterized_value(std::string_view text) {
  parameterized_value parsed{std::string(without_blanks(take_until(text, ';'))), {}};
  std::ranges::transform(parsed.value, parsed.value.begin(), ascii_lower);
  while (!text.empty()) {
    if (const std::size_t end = text.find_first_of("=;"); end == std::string_view::npos || text[end] == ';') {
      take_until(text, ';');
      continue;
    }
    const std::string_view name = without_blanks(take_until(text, '='));
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (!text.starts_with('"')) {
      parsed.parameters.add(name, without_blanks(take_until(text, ';')));
    } else if (const std::optional<std::string> value = take_quoted_string(text)) {
      parsed.parameters.add(name, *value);
      take_until(text, ';');
    } else {
      break;
    }
  }
  return parsed;
}

}  // namespace weft::detail
