#include "tls/crypto.hpp"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include "weft/base/panic.hpp"

namespace weft::detail {

std::string compute_sha1(std::string_view data) {
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  if (SHA1(reinterpret_cast<const unsigned char*>(data.data()), data.size(),
           reinterpret_cast<unsigned char*>(digest.data())) == nullptr) {
    panic("OpenSSL cannot compute SHA-1");
  }
  return digest;
}

void generate_random_bytes(std::span<char> output) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(output.data()), static_cast<int>(output.size())) != 1) {
    panic("OpenSSL cannot generate random bytes");
  }
}

}  // namespace weft::detail
