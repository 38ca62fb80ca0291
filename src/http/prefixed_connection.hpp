#pragma once

#include <string_view>

#include "weft/net/conn.hpp"

namespace weft::detail {

/// A connection whose reads return a copy of `prefix` and then the input of `transport`. If `prefix` is empty, the
/// result is `transport` itself.
[[nodiscard]] net::conn prepend_input(std::string_view prefix, net::conn transport);

}  // namespace weft::detail
