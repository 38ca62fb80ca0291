#include "weft/http/cookie.hpp"

#include <format>

#include "http/date.hpp"
#include "http/text.hpp"

namespace weft::http {
namespace {

result<void> validate_cookie(const cookie& entry) {
  const auto contains_any = [](std::string_view text, std::string_view forbidden) {
    return text.find_first_of(forbidden) != std::string_view::npos || std::ranges::any_of(text, detail::is_control);
  };
  const char* reason = nullptr;
  if (!detail::is_token(entry.name)) {
    reason = "its name is not a token";
  } else if (contains_any(entry.value, ";\"\\\t")) {
    reason = "its value has a semicolon, a quote, a backslash or a control character";
  } else if (contains_any(entry.path, ";\t")) {
    reason = "its path has a semicolon or a control character";
  } else if (!detail::character_set("-._").covers(entry.domain)) {
    reason = "its domain is not an ASCII host name";
  }
  return reason != nullptr ? error(std::errc::invalid_argument, std::string("invalid cookie: ") + reason) : error();
}

}  // namespace

io::status set_cookie(response_writer& out, const cookie& entry) {
  if (const result<void> valid = validate_cookie(entry); !valid) {
    return valid;
  }
  const std::string quote = entry.value.find_first_of(" ,") != std::string::npos ? "\"" : "";
  std::string text = entry.name + '=' + quote + entry.value + quote;
  if (!entry.path.empty()) {
    text += "; Path=" + entry.path;
  }
  if (!entry.domain.empty()) {
    text += "; Domain=" + entry.domain.substr(entry.domain.starts_with('.') ? 1 : 0);
  }
  if (entry.expires) {
    text += "; Expires=" + detail::format_http_date(std::chrono::floor<std::chrono::seconds>(*entry.expires));
  }
  if (entry.max_age) {
    text += std::format("; Max-Age={}", std::max(*entry.max_age, std::chrono::seconds::zero()).count());
  }
  constexpr std::array same_site_attributes{"", "; SameSite=Lax", "; SameSite=Strict", "; SameSite=None"};
  text += entry.http_only ? "; HttpOnly" : "";
  text += entry.secure ? "; Secure" : "";
  text += same_site_attributes.at(std::to_underlying(entry.same_site));
  text += entry.partitioned ? "; Partitioned" : "";
  out.header.add("Set-Cookie", text);
  return {};
}

}  // namespace weft::http
