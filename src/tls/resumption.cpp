#include "tls/resumption.hpp"

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include <algorithm>

namespace weft::detail {
namespace {

// The results of a ticket callback.
constexpr int ticket_error = -1;
constexpr int ticket_key_unknown = 0;
constexpr int ticket_success = 1;
constexpr int ticket_success_and_renew = 2;

template <std::size_t Size>
bool fill_randomly(std::array<unsigned char, Size>& bytes) noexcept {
  return RAND_priv_bytes(bytes.data(), static_cast<int>(Size)) == 1;
}

}  // namespace

bool ticket_key_ring::ticket_key::initialize(const unsigned char* iv, EVP_CIPHER_CTX* cipher, EVP_MAC_CTX* mac,
                                             bool encrypts) {
  const std::array parameters{
      OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, mac_key.data(), mac_key.size()),
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, const_cast<char*>(OSSL_DIGEST_NAME_SHA2_256), 0),
      OSSL_PARAM_construct_end()};
  return EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nullptr, cipher_key.data(), iv, encrypts ? 1 : 0) == 1 &&
         EVP_MAC_CTX_set_params(mac, parameters.data()) == 1;
}

std::optional<ticket_key_ring::ticket_key> ticket_key_ring::get_current_key() noexcept {
  const time_point time = now();
  const std::scoped_lock lock(lock_);
  auto& [current, previous] = keys_;
  if (!current || time - current->created_at >= interval_) {
    ticket_key key{};
    key.created_at = time;
    if (!fill_randomly(key.name) || !fill_randomly(key.cipher_key) || !fill_randomly(key.mac_key)) {
      return std::nullopt;
    }
    previous = std::exchange(current, key);
  }
  return current;
}

std::optional<ticket_key_ring::ticket_key> ticket_key_ring::find_key(const unsigned char* name) noexcept {
  const time_point time = now();
  const std::scoped_lock lock(lock_);
  for (const std::optional<ticket_key>& key : keys_) {
    if (key && (time - key->created_at) / 2 < interval_ && std::equal(key->name.begin(), key->name.end(), name)) {
      return key;
    }
  }
  return std::nullopt;
}

int ticket_key_ring::prepare_encryption(unsigned char* key_name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                                        EVP_MAC_CTX* mac) noexcept {
  std::optional<ticket_key> key = get_current_key();
  if (!key || RAND_bytes(iv, EVP_MAX_IV_LENGTH) != 1 || !key->initialize(iv, cipher, mac, true)) {
    return ticket_error;
  }
  std::ranges::copy(key->name, key_name);
  return ticket_success;
}

int ticket_key_ring::prepare_decryption(const unsigned char* key_name, const unsigned char* iv, EVP_CIPHER_CTX* cipher,
                                        EVP_MAC_CTX* mac) noexcept {
  std::optional<ticket_key> key = find_key(key_name);
  if (!key) {
    return ticket_key_unknown;
  }
  return key->initialize(iv, cipher, mac, false) ? ticket_success_and_renew : ticket_error;
}

void session_cache::store(const std::string& server, const SSL_SESSION& session) {
  constexpr std::size_t max_entry_count = 256;
  entry_list added;
  added.emplace_back(server, SSL_SESSION_dup(&session));
  if (!added.front().second) {
    return;
  }
  const std::scoped_lock lock(lock_);
  if (const auto [position, is_new] = index_.try_emplace(server, added.begin()); !is_new) {
    entries_.erase(std::exchange(position->second, added.begin()));
  }
  entries_.splice(entries_.begin(), added);
  if (entries_.size() > max_entry_count) {
    index_.erase(entries_.back().first);
    entries_.pop_back();
  }
}

openssl_ptr<SSL_SESSION> session_cache::find(const std::string& server) {
  const std::scoped_lock lock(lock_);
  const auto position = index_.find(server);
  if (position == index_.end()) {
    return nullptr;
  }
  SSL_SESSION* const session = position->second->second.get();
  const X509* const certificate = SSL_SESSION_get0_peer(session);
  const bool is_valid = certificate != nullptr && X509_cmp_current_time(X509_get0_notAfter(certificate)) > 0;
  return openssl_ptr<SSL_SESSION>(is_valid ? SSL_SESSION_dup(session) : nullptr);
}

}  // namespace weft::detail
