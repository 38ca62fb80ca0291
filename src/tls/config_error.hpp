#pragma once

#include <string>
#include <string_view>

#include "tls/openssl.hpp"
#include "weft/base/error.hpp"

namespace weft::detail {

[[nodiscard]] inline error make_config_error(const std::string& message) {
  return {std::errc::invalid_argument, "tls: " + message};
}

/// For the file at `path`, which the member `field` of the configuration names and OpenSSL has just failed to load.
[[nodiscard]] inline error make_file_error(std::string_view field, const std::string& path) {
  const unsigned long cause = ERR_peek_error();
  const auto code =
      ERR_SYSTEM_ERROR(cause) ? static_cast<std::errc>(ERR_GET_REASON(cause)) : std::errc::invalid_argument;
  return {code, "tls: " + std::string(field) + ' ' + path + ": " + take_openssl_error()};
}

}  // namespace weft::detail
