// Turns a `tls::config` into OpenSSL's objects.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tls/openssl.hpp"
#include "tls/role.hpp"
#include "weft/tls/tls.hpp"

namespace weft::detail {

/// `cert_file` with `key_file`, if either is set, and then `certificates`.
[[nodiscard]] std::vector<tls::certificate_files> list_certificates(const tls::config& settings);

/// Reads the files. Each context has its own ticket keys and sessions, so no session outlasts a change of trust.
result<std::shared_ptr<SSL_CTX>> make_library_context(const tls::config& settings, tls_role role);

/// Has a client verify `name`, and offer its last session with that name and `port`.
result<void> expect_server(SSL* engine, std::string name, const std::string& port);

}  // namespace weft::detail
