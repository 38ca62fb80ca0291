#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tls/openssl.hpp"
#include "weft/tls/tls.hpp"

namespace weft::detail {

/// The wildcard that matches a host name: "*.example.test" for "a.example.test". Empty unless it has three labels.
[[nodiscard]] std::string make_wildcard_name(std::string_view name);

/// Loads a chain and its key into a context.
result<void> load_certificate(SSL_CTX* target, const tls::certificate_files& files);

/// A server's certificates, by the names that they list.
class certificate_set {
 public:
  result<void> add(const tls::certificate_files& files);

  /// Gives a connection the certificate for the name that its client has asked for, if there is one. False if OpenSSL
  /// fails.
  [[nodiscard]] bool select_for(SSL* connection) const;

 private:
  std::vector<openssl_ptr<SSL_CTX>> holders_;  ///< Each only holds a chain and its key.
  std::unordered_map<std::string, SSL_CTX*> by_name_;
};

}  // namespace weft::detail
