#pragma once

#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::http {

/// Percent-encodes all but letters, digits and `-._~`, so that any text can be a segment of a path, or a name or a
/// value in a query.
[[nodiscard]] std::string escape(std::string_view text);

/// Decodes percent escapes. A percent sign that starts no escape is kept, and so is a plus sign.
[[nodiscard]] std::string unescape(std::string_view text);

}  // namespace weft::http

#pragma GCC visibility pop
