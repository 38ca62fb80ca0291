#include "tls/library_context.hpp"

#include <climits>
#include <new>

#include "tls/certificate_set.hpp"
#include "tls/config_error.hpp"
#include "tls/resumption.hpp"

namespace weft::detail {
namespace {

// Forward secrecy and authenticated encryption only.
constexpr const char* ciphers_of_tls12 = "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20";
constexpr const char* ciphers_of_tls13 = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";

/// What the callbacks of a context use. Its connections keep the context alive, and the context owns this.
struct context_state {
  explicit context_state(duration ticket_key_interval) : ticket_keys(ticket_key_interval) {}

  std::string protocols;  ///< In ALPN's wire format.
  certificate_set certificates;
  ticket_key_ring ticket_keys;
  session_cache sessions;
};

/// The index under which OpenSSL's objects of the class `Class` own a `T`.
template <int Class, class T>
int get_data_index() {
  static const int index = CRYPTO_get_ex_new_index(
      Class, 0, nullptr, nullptr, nullptr,
      [](void*, void* data, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<T*>(data); });
  return index;
}

int get_state_index() { return get_data_index<CRYPTO_EX_INDEX_SSL_CTX, context_state>(); }
/// For a client's key in the session cache.
int get_session_key_index() { return get_data_index<CRYPTO_EX_INDEX_SSL, std::string>(); }

context_state& get_state(const SSL_CTX* target) {
  return *static_cast<context_state*>(SSL_CTX_get_ex_data(target, get_state_index()));
}
context_state& get_state(const SSL* connection) { return get_state(SSL_get_SSL_CTX(connection)); }

/// It takes tens of milliseconds to read, so that happens once.
X509_STORE* system_store() {
  static X509_STORE* const store = [] {
    X509_STORE* const made = X509_STORE_new();
    if (made == nullptr || X509_STORE_set_default_paths(made) != 1) {
      throw std::bad_alloc();
    }
    return made;
  }();
  return store;
}

int select_certificate(SSL* connection, void* /*argument*/) noexcept {
  try {
    return get_state(connection).certificates.select_for(connection) ? 1 : 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

result<void> load_identity(SSL_CTX* target, const tls::config& settings, tls_role role) {
  if (role == tls_role::client && !settings.certificates.empty()) {
    return make_config_error("certificates is for a server; a client takes cert_file");
  }
  const std::vector<tls::certificate_files> certificates = list_certificates(settings);
  if (certificates.empty()) {
    return role == tls_role::server ? make_config_error("a server needs a cert_file") : error();
  }
  for (const tls::certificate_files& files : certificates) {
    if (files.cert_file.empty()) {
      return make_config_error(role == tls_role::server ? "a server needs a cert_file"
                                                        : "a key_file needs a cert_file");
    }
    if (certificates.size() > 1) {
      if (result<void> status = get_state(target).certificates.add(files); !status) {
        return status;
      }
      SSL_CTX_set_cert_cb(target, select_certificate, nullptr);
    }
  }
  return load_certificate(target, certificates.front());
}

result<void> load_trust(SSL_CTX* target, const tls::config& settings, tls_role role) {
  if (!settings.ca_file.empty() && SSL_CTX_load_verify_file(target, settings.ca_file.c_str()) != 1) {
    return make_file_error("ca_file", settings.ca_file);
  }
  // As in Go, a trusted certificate need not be a root, and names count only among the alternative names.
  X509_VERIFY_PARAM* const checks = SSL_CTX_get0_param(target);
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  if (role == tls_role::server && !settings.ca_file.empty()) {
    SSL_CTX_set_verify(target, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    SSL_CTX_set_client_CA_list(target, SSL_load_client_CA_file(settings.ca_file.c_str()));
  } else if (role == tls_role::client && !settings.insecure_skip_verify) {
    SSL_CTX_set_verify(target, SSL_VERIFY_PEER, nullptr);
    if (settings.ca_file.empty()) {
      SSL_CTX_set1_cert_store(target, system_store());
    }
  }
  return {};
}

const unsigned char* unsigned_data(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

int choose_protocol(SSL* connection, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  const std::string_view configured = get_state(connection).protocols;
  const auto* const defaults = static_cast<const char*>(SSL_get_app_data(connection));  // See `set_default_protocols`.
  const std::string_view own = configured.empty() && defaults != nullptr ? defaults : configured;
  if (own.empty()) {
    return SSL_TLSEXT_ERR_NOACK;
  }
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, unsigned_data(own),
                                            static_cast<unsigned>(own.size()), offered, offered_size);
  const int mismatch = configured.empty() ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_ALERT_FATAL;
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : mismatch;
}

result<void> offer_protocols(SSL_CTX* target, const tls::config& settings, tls_role role) {
  std::string& list = get_state(target).protocols;
  for (const std::string& name : settings.protocols) {
    if (name.empty() || name.size() > UCHAR_MAX) {
      return make_config_error("the name of a protocol must have 1 to 255 bytes");
    }
    list += static_cast<char>(name.size()) + name;
  }
  if (list.empty() && role == tls_role::client) {
    return {};
  }
  if (role == tls_role::client) {
    const bool failed = SSL_CTX_set_alpn_protos(target, unsigned_data(list), static_cast<unsigned>(list.size())) != 0;
    return failed ? make_config_error(take_openssl_error()) : error();
  }
  SSL_CTX_set_alpn_select_cb(target, choose_protocol, nullptr);
  return {};
}

result<void> offer_groups(SSL_CTX* target, const tls::config& settings, tls_role /*role*/) {
  std::string list;
  for (const std::string& name : settings.groups) {
    list += list.empty() ? name : ':' + name;
  }
  if (settings.groups.empty() || SSL_CTX_ctrl(target, SSL_CTRL_SET_GROUPS_LIST, 0, list.data()) == 1) {
    return {};
  }
  ERR_clear_error();
  return make_config_error("unknown or repeated group in " + list);
}

int prepare_ticket(SSL* connection, unsigned char* key_name, unsigned char* iv, EVP_CIPHER_CTX* cipher,
                   EVP_MAC_CTX* mac, int encrypts) noexcept {
  ticket_key_ring& keys = get_state(connection).ticket_keys;
  return encrypts != 0 ? keys.prepare_encryption(key_name, iv, cipher, mac)
                       : keys.prepare_decryption(key_name, iv, cipher, mac);
}

/// Returns 0, since it keeps no reference to `session`.
int store_session(SSL* connection, SSL_SESSION* session) noexcept {
  try {
    const auto& key = *static_cast<const std::string*>(SSL_get_ex_data(connection, get_session_key_index()));
    get_state(connection).sessions.store(key, *session);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next handshake is a full one.
  }
  return 0;
}

result<void> enable_resumption(SSL_CTX* target, const tls::config& settings, tls_role role) {
  if (role == tls_role::client) {
    SSL_CTX_set_session_cache_mode(target, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(target, store_session);
    return {};
  }
  if (settings.ticket_key_interval <= duration::zero()) {
    return make_config_error("ticket_key_interval must be positive");
  }
  // Sessions are resumed from tickets, which cost the server no memory.
  SSL_CTX_set_session_cache_mode(target, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(target, 1);
  SSL_CTX_set_tlsext_ticket_key_evp_cb(target, prepare_ticket);
  return {};
}

result<void> set_expected_name(SSL* engine, std::string name) {
  if (name.empty()) {
    return SSL_get_verify_mode(engine) == SSL_VERIFY_NONE ? error() : make_config_error("a client needs a server_name");
  }
  X509_VERIFY_PARAM* const checks = SSL_get0_param(engine);
  // To OpenSSL a leading dot would mean any name under it.
  const bool plain = !name.starts_with('.') && !name.contains('\0');
  // OpenSSL's wildcards match no name with an underscore, but they do match themselves.
  const std::string wildcard = name.contains('_') ? make_wildcard_name(name) : "";
  const bool accepted =
      plain && (X509_VERIFY_PARAM_set1_ip_asc(checks, name.substr(0, name.find('%')).c_str()) == 1 ||
                (X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size()) == 1 &&
                 (wildcard.empty() || X509_VERIFY_PARAM_add1_host(checks, wildcard.data(), wildcard.size()) == 1) &&
                 SSL_ctrl(engine, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data()) == 1));
  ERR_clear_error();
  return accepted ? error() : make_config_error("invalid server name \"" + name + '"');
}

}  // namespace

std::vector<tls::certificate_files> list_certificates(const tls::config& settings) {
  std::vector<tls::certificate_files> certificates = settings.certificates;
  if (!settings.cert_file.empty() || !settings.key_file.empty()) {
    certificates.insert(certificates.begin(), {settings.cert_file, settings.key_file});
  }
  return certificates;
}

result<std::shared_ptr<SSL_CTX>> make_library_context(const tls::config& settings, tls_role role) {
  const openssl_call hidden;
  // Its clean-up at exit would pull the library from under goroutines that were stopped inside it.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> made(SSL_CTX_new(role == tls_role::server ? TLS_server_method() : TLS_client_method()),
                                SSL_CTX_free);
  SSL_CTX* const target = made.get();
  constexpr std::string_view session_owner = "weft";
  // The system's policy may be stricter, and then it stands.
  if (target == nullptr ||
      (SSL_CTX_get_min_proto_version(target) < TLS1_2_VERSION &&
       SSL_CTX_set_min_proto_version(target, TLS1_2_VERSION) != 1) ||
      SSL_CTX_set_cipher_list(target, ciphers_of_tls12) != 1 ||
      SSL_CTX_set_ciphersuites(target, ciphers_of_tls13) != 1 ||
      SSL_CTX_set_session_id_context(target, unsigned_data(session_owner), session_owner.size()) != 1) {
    return error(std::errc::not_supported, "tls: cannot set up OpenSSL: " + take_openssl_error());
  }
  SSL_CTX_set_options(target, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_mode(target, SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_RELEASE_BUFFERS);
  auto state = std::make_unique<context_state>(settings.ticket_key_interval);
  if (SSL_CTX_set_ex_data(target, get_state_index(), state.get()) != 1) {
    throw std::bad_alloc();
  }
  static_cast<void>(state.release());  // NOLINT(bugprone-unused-return-value): the context owns it.
  for (const auto step : {load_identity, load_trust, offer_protocols, offer_groups, enable_resumption}) {
    if (const result<void> done = step(target, settings, role); !done) {
      return done.error();
    }
  }
  return made;
}

result<void> expect_server(SSL* engine, std::string name, const std::string& port) {
  const openssl_call hidden;
  if (name.ends_with('.')) {
    name.pop_back();
  }
  auto key = std::make_unique<std::string>(name + ' ' + port);
  if (SSL_set_ex_data(engine, get_session_key_index(), key.get()) != 1) {
    throw std::bad_alloc();
  }
  if (const openssl_ptr<SSL_SESSION> session = get_state(engine).sessions.find(*key.release())) {
    SSL_set_session(engine, session.get());
  }
  return set_expected_name(engine, std::move(name));
}

}  // namespace weft::detail
