// Certificates that are made on the spot, and removed at exit.
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>

#include "weft/tls.hpp"

namespace weft::test {

/// Each is a file with a certificate and its key.
class certificates {
 public:
  static const certificates& get() {
    static const certificates made;
    return made;
  }

  ~certificates() { std::filesystem::remove_all(folder_); }

 private:
  struct identity {
    std::shared_ptr<X509> certificate{X509_new(), X509_free};
    std::shared_ptr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  };

  static std::string make_folder() {
    std::string path = std::filesystem::temp_directory_path() / "weft-certificates-XXXXXX";
    if (::mkdtemp(path.data()) == nullptr) {
      throw std::runtime_error("cannot make a folder");
    }
    return path;
  }

  /// With no issuer it is an authority.
  static identity issue(const char* name, const identity* issuer = nullptr, const char* names = "", long life = 3600) {
    identity made;
    X509* const own = made.certificate.get();
    const identity& signer = issuer != nullptr ? *issuer : made;
    X509_set_version(own, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(own), 1);
    X509_gmtime_adj(X509_getm_notBefore(own), -7200);
    X509_gmtime_adj(X509_getm_notAfter(own), life);
    X509_set_pubkey(own, made.key.get());
    X509_NAME* const subject = X509_NAME_new();
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
    X509_set_subject_name(own, subject);
    X509_NAME_free(subject);
    X509_set_issuer_name(own, X509_get_subject_name(signer.certificate.get()));
    X509_EXTENSION* const extension = issuer != nullptr
                                          ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names)
                                          : X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE");
    X509_add_ext(own, extension, -1);
    X509_EXTENSION_free(extension);
    X509_sign(own, signer.key.get(), EVP_sha256());
    return made;
  }

  std::string save(const char* name, const identity& saved, const char* password = nullptr) const {
    std::string path = folder_ + '/' + name + ".pem";
    std::FILE* const file = std::fopen(path.c_str(), "we");
    PEM_write_X509(file, saved.certificate.get());
    PEM_write_PrivateKey(file, saved.key.get(), password != nullptr ? EVP_aes_128_cbc() : nullptr, nullptr, 0, nullptr,
                         const_cast<char*>(password));
    std::fclose(file);
    return path;
  }

  static constexpr const char* local_names = "DNS:localhost,DNS:*.weft.test,IP:127.0.0.1";
  const std::string folder_ = make_folder();
  const identity root_ = issue("root");

 public:
  const std::string authority = save("authority", root_);
  const std::string other_authority = save("other", issue("other root"));
  const std::string server = save("server", issue("server", &root_, local_names));
  const std::string expired = save("expired", issue("expired", &root_, local_names, -3600));
  const std::string encrypted = save("encrypted", issue("encrypted", &root_, local_names), "password");
  const std::string alice = save("alice", issue("alice", &root_, "DNS:alice.test"));
  const std::string exact = save("exact", issue("exact", &root_, "DNS:exact.weft.test"));
};

}  // namespace weft::test
