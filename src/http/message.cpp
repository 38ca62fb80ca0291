#include "weft/http/message.hpp"

#include "http/text.hpp"
#include "http/url.hpp"

namespace weft::http {

std::string request::path() const { return detail::unescaped(detail::split_target(url).path); }

const std::string& request::param(std::string_view name) const noexcept {
  const auto found = std::find_if(params.begin(), params.end(), [name](const field& one) { return one.name == name; });
  return found != params.end() ? found->value : detail::empty_text();
}

std::vector<field> request::query() const { return detail::parse_query(detail::split_target(url).query); }

std::string request::query(std::string_view name) const {
  for (field& pair : query()) {
    if (pair.name == name) {
      return std::move(pair.value);
    }
  }
  return {};
}

std::optional<std::string> request::cookie(std::string_view name) const {
  for (const field& entry : header) {
    for (std::string_view rest = entry.value; detail::same_word(entry.name, "Cookie") && !rest.empty();) {
      std::string_view value = detail::take_until(rest, ';');
      if (!value.contains('=') || detail::without_blanks(detail::take_until(value, '=')) != name) {
        continue;
      }
      value = detail::without_blanks(value);
      const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
      return std::string(is_quoted ? value.substr(1, value.size() - 2) : value);
    }
  }
  return std::nullopt;
}

}  // namespace weft::http
