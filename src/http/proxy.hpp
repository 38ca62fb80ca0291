// Chooses the proxy for a URL, by the rules of Go's `httpproxy`.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "http/url.hpp"
#include "weft/http/client.hpp"

namespace weft::detail {

class proxy_selector {
 public:
  explicit proxy_selector(const http::proxy_config& config);

  /// Null for a direct connection. It fails if the URL needs a proxy whose setting is invalid.
  [[nodiscard]] result<const http_url*> select_proxy(const http_url& url) const;

 private:
  std::array<std::optional<result<http_url>>, 2> proxies_;  ///< For http, and for https.
  std::string no_proxy_;
};

[[nodiscard]] http::proxy_config read_proxy_environment();

/// Appends a Proxy-Authorization field if the proxy's URL has credentials.
void append_proxy_authorization(std::string& head, const http_url& proxy);

}  // namespace weft::detail
