// The small pieces of HTTP's syntax, from RFC 9110.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/http/headers.hpp"

namespace weft::detail {

/// Letters, digits and some marks.
class character_set {
 public:
  explicit constexpr character_set(std::string_view marks) {
    for (unsigned code = 0; code < members_.size(); ++code) {
      members_[code] = code - '0' < 10 || (code | ' ') - 'a' < 26;
    }
    for (const char mark : marks) {
      members_[static_cast<unsigned char>(mark)] = true;
    }
  }

  constexpr bool operator()(char one) const noexcept { return members_[static_cast<unsigned char>(one)]; }
  [[nodiscard]] constexpr bool covers(std::string_view text) const noexcept {
    return std::all_of(text.begin(), text.end(), [this](char one) { return (*this)(one); });
  }

 private:
  std::array<bool, 256> members_{};
};

inline constexpr character_set token_characters("!#$%&'*+-.^_`|~");
inline constexpr character_set host_characters("-._~%!$&'()*+,;=:[]");

[[nodiscard]] constexpr bool is_token(std::string_view text) noexcept {
  return !text.empty() && token_characters.covers(text);
}

/// What no value of a field may hold.
[[nodiscard]] constexpr bool is_control(char one) noexcept {
  return (static_cast<unsigned char>(one) < ' ' && one != '\t') || one == '\x7f';
}

[[nodiscard]] constexpr char ascii_lower(char one) noexcept {
  return one >= 'A' && one <= 'Z' ? static_cast<char>(one | ' ') : one;
}

[[nodiscard]] constexpr bool same_word(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() &&
         std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) { return ascii_lower(x) == ascii_lower(y); });
}

[[nodiscard]] constexpr std::string_view without_blanks(std::string_view text) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Takes from `text` what is before the first `mark`, and drops the mark.
constexpr std::string_view take_until(std::string_view& text, char mark) noexcept {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Whether a list with commas has this member.
[[nodiscard]] constexpr bool lists_word(std::string_view list, std::string_view word) noexcept {
  while (!list.empty()) {
    if (same_word(without_blanks(take_until(list, ',')), word)) {
      return true;
    }
  }
  return false;
}

/// Nothing unless it is all digits, and fits.
[[nodiscard]] inline std::optional<std::uint64_t> parse_count(std::string_view text, int base = 10) noexcept {
  std::uint64_t count = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), count, base);
  return failure == std::errc() && end == text.data() + text.size() ? std::optional(count) : std::nullopt;
}

inline void append_count(std::string& text, std::uint64_t count, int base = 10) {
  std::array<char, 20> digits;
  text.append(digits.data(),
              static_cast<std::size_t>(std::to_chars(digits.begin(), digits.end(), count, base).ptr - digits.data()));
}

/// A control character in the value becomes a space, so that no value can end its line.
void append_field(std::string& head, std::string_view name, std::string_view value);

/// Appends the last chunk of a body, with the fields of `trailer` whose names are valid.
void append_last_chunk(std::string& output, const http::headers& trailer);

/// What a failed lookup refers to.
[[nodiscard]] const std::string& empty_text() noexcept;

}  // namespace weft::detail
