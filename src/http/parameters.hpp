// Field values of the form `value; name=token; name="quoted string"`, such as `Content-Type`.
#pragma once

#include <string>
#include <string_view>

#include "weft/http/headers.hpp"

namespace weft::detail {

struct parameterized_value {
  std::string value;         ///< In lower case.
  http::headers parameters;  ///< Unquoted. Parsing stops at a quoted string that has no closing quote.
};

[[nodiscard]] parameterized_value parse_parameterized_value(std::string_view text);

}  // namespace weft::detail
