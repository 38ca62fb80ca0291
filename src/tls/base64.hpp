#pragma once

#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::detail {

/// It is here because OpenSSL is.
[[nodiscard]] std::string to_base64(std::string_view data);

}  // namespace weft::detail

#pragma GCC visibility pop
