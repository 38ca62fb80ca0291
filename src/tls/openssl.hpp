#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <climits>
#include <memory>
#include <string>
#include <system_error>

#include "weft/base/detail/race.hpp"

namespace weft::detail {

/// Around calls that use what OpenSSL keeps for each thread: its errors and its random numbers. ThreadSanitizer would
/// take two goroutines that share those for a race.
using openssl_call = race_disable_scope;

struct openssl_deleter {
  void operator()(SSL* object) const noexcept { SSL_free(object); }
  void operator()(SSL_CTX* object) const noexcept { SSL_CTX_free(object); }
  void operator()(SSL_SESSION* object) const noexcept { SSL_SESSION_free(object); }
  void operator()(GENERAL_NAMES* object) const noexcept { GENERAL_NAMES_free(object); }
  void operator()(BIO* object) const noexcept { BIO_free(object); }
};

template <class T>
using openssl_ptr = std::unique_ptr<T, openssl_deleter>;

/// Whether an error code stands for an alert that was received. Local errors have larger reasons too, from their flags.
[[nodiscard]] inline bool is_peer_alert(unsigned long code) noexcept {
  const int alert = ERR_GET_REASON(code) - SSL_AD_REASON_OFFSET;
  return ERR_GET_LIB(code) == ERR_LIB_SSL && alert >= 0 && alert <= UCHAR_MAX;
}

/// Empties the thread's queue of errors, and tells the first, which is the cause of the others. The goroutine must not
/// have waited since the call that failed, or it may be on another thread.
[[nodiscard]] inline std::string take_openssl_error() {
  const unsigned long first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) {
    return std::generic_category().message(ERR_GET_REASON(first));
  }
  const char* const reason = ERR_reason_error_string(first);
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace weft::detail
