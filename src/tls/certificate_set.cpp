#include "tls/certificate_set.hpp"

#include <new>

#include "net/socket_address.hpp"
#include "tls/config_error.hpp"

namespace weft::detail {

std::string make_wildcard_name(std::string_view name) {
  const std::size_t dot = name.find('.');
  return dot == name.rfind('.') || dot == 0 ? "" : '*' + std::string(name.substr(dot));
}

result<void> load_certificate(SSL_CTX* target, const tls::certificate_files& files) {
  if (SSL_CTX_use_certificate_chain_file(target, files.cert_file.c_str()) != 1) {
    return make_file_error("cert_file", files.cert_file);
  }
  // Left to itself, OpenSSL would ask for the password on the terminal.
  bool encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(target, &encrypted);
  SSL_CTX_set_default_passwd_cb(target, [](char* /*password*/, int /*size*/, int /*writing*/, void* asked) {
    *static_cast<bool*>(asked) = true;
    return -1;
  });
  const std::string& key_file = files.key_file.empty() ? files.cert_file : files.key_file;
  const bool loaded = SSL_CTX_use_PrivateKey_file(target, key_file.c_str(), SSL_FILETYPE_PEM) == 1;
  SSL_CTX_set_default_passwd_cb(target, nullptr);
  SSL_CTX_set_default_passwd_cb_userdata(target, nullptr);
  if (loaded && SSL_CTX_check_private_key(target) == 1) {
    return {};
  }
  if (ERR_SYSTEM_ERROR(ERR_peek_error())) {
    return make_file_error("key_file", key_file);
  }
  ERR_clear_error();
  return make_config_error(key_file +
                           (encrypted ? " is encrypted" : " holds no key for the certificate in " + files.cert_file));
}

result<void> certificate_set::add(const tls::certificate_files& files) {
  SSL_CTX* const holder = holders_.emplace_back(SSL_CTX_new(TLS_server_method())).get();
  if (holder == nullptr) {
    throw std::bad_alloc();
  }
  if (result<void> status = load_certificate(holder, files); !status) {
    return status;
  }
  const openssl_ptr<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(SSL_CTX_get0_certificate(holder), NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    if (const GENERAL_NAME* const name = sk_GENERAL_NAME_value(names.get(), i); name->type == GEN_DNS) {
      const std::string_view text(reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.dNSName)),
                                  static_cast<std::size_t>(ASN1_STRING_length(name->d.dNSName)));
      by_name_.try_emplace(normalised(text), holder);
    }
  }
  return {};
}

bool certificate_set::select_for(SSL* connection) const {
  const char* const requested = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
  if (requested == nullptr) {
    return true;
  }
  const std::string name = normalised(requested);
  auto match = by_name_.find(name);
  if (match == by_name_.end()) {
    match = by_name_.find(make_wildcard_name(name));
  }
  if (match == by_name_.end()) {
    return true;
  }
  SSL_CTX* const holder = match->second;
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_ctrl(holder, SSL_CTRL_GET_CHAIN_CERTS, 0, static_cast<void*>(&chain));
  SSL_certs_clear(connection);
  return SSL_use_cert_and_key(connection, SSL_CTX_get0_certificate(holder), SSL_CTX_get0_privatekey(holder), chain,
                              1) == 1;
}

}  // namespace weft::detail
