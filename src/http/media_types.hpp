#pragma once

#include <string_view>

#include "weft/http/headers.hpp"

namespace weft::detail {

/// The media type for the extension of `path`, in any case: from `overrides`, else from a built-in table, else
/// `application/octet-stream`.
[[nodiscard]] std::string_view find_media_type(std::string_view path, const http::headers& overrides) noexcept;

}  // namespace weft::detail
