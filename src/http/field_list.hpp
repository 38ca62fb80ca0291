#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "http/text.hpp"

namespace weft::detail {

/// The members of a comma-separated list, which may span several fields named `name`. They point into `header`.
[[nodiscard]] inline std::vector<std::string_view> split_field_list(const http::headers& header,
                                                                    std::string_view name) {
  std::vector<std::string_view> members;
  for (const http::field& entry : header) {
    for (std::string_view rest = entry.value; !rest.empty() && same_word(entry.name, name);) {
      if (const std::string_view member = without_blanks(take_until(rest, ',')); !member.empty()) {
        members.push_back(member);
      }
    }
  }
  return members;
}

/// Whether that list contains `token`, in any case.
[[nodiscard]] inline bool field_contains_token(const http::headers& header, std::string_view name,
                                               std::string_view token) noexcept {
  return std::ranges::any_of(
      header, [&](const http::field& entry) { return same_word(entry.name, name) && lists_word(entry.value, token); });
}

}  // namespace weft::detail
