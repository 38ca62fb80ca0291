// What a server and a client keep to resume sessions. OpenSSL's callbacks use both, so neither may park.
#pragma once

#include <array>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "tls/openssl.hpp"
#include "weft/base/clock.hpp"

namespace weft::detail {

/// A key encrypts tickets for one interval, and decrypts them for two.
class ticket_key_ring {
 public:
  explicit ticket_key_ring(duration rotation_interval) noexcept : interval_(rotation_interval) {}

  // These set up a cipher and a MAC, and return what a callback of `SSL_CTX_set_tlsext_ticket_key_evp_cb` must.
  [[nodiscard]] int prepare_encryption(unsigned char* key_name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                                       EVP_MAC_CTX* mac) noexcept;
  [[nodiscard]] int prepare_decryption(const unsigned char* key_name, const unsigned char* iv, EVP_CIPHER_CTX* cipher,
                                       EVP_MAC_CTX* mac) noexcept;

 private:
  struct ticket_key {
    std::array<unsigned char, 16> name;
    std::array<unsigned char, 32> cipher_key;
    std::array<unsigned char, 32> mac_key;
    time_point created_at;

    [[nodiscard]] bool initialize(const unsigned char* iv, EVP_CIPHER_CTX* cipher, EVP_MAC_CTX* mac, bool encrypts);
  };

  [[nodiscard]] std::optional<ticket_key> get_current_key() noexcept;
  [[nodiscard]] std::optional<ticket_key> find_key(const unsigned char* name) noexcept;

  const duration interval_;
  std::mutex lock_;                                ///< Guards `keys_`.
  std::array<std::optional<ticket_key>, 2> keys_;  ///< The current and the previous.
};

/// A client's latest session with each of the servers that it has most recently received one from.
class session_cache {
 public:
  /// OpenSSL marks a connection's session as not resumable when that ends, so both calls make copies.
  void store(const std::string& server, const SSL_SESSION& session);
  /// Null if there is none, or if the server's certificate has expired since.
  [[nodiscard]] openssl_ptr<SSL_SESSION> find(const std::string& server);

 private:
  using entry_list = std::list<std::pair<std::string, openssl_ptr<SSL_SESSION>>>;

  std::mutex lock_;     ///< Guards the rest.
  entry_list entries_;  ///< The newest first.
  std::unordered_map<std::string, entry_list::iterator> index_;
};

}  // namespace weft::detail
