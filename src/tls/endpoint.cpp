#include "tls/endpoint.hpp"

#include <sys/stat.h>

#include <mutex>
#include <optional>
#include <vector>

#include "base/crash.hpp"
#include "net/socket_address.hpp"
#include "tls/config_error.hpp"
#include "tls/connection.hpp"
#include "tls/library_context.hpp"
#include "weft/net/address.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail {
namespace {

/// Changes when a file is written or replaced.
struct file_version {
  ino_t inode;
  off_t size;
  time_t change_seconds;
  long change_nanoseconds;

  friend bool operator==(const file_version&, const file_version&) = default;
};

using version_list = std::optional<std::vector<file_version>>;

/// Nothing if a file is missing, or is one that cannot be read twice, such as a pipe.
version_list read_file_versions(const tls::config& settings) {
  std::vector<std::string> paths{settings.ca_file};
  for (const tls::certificate_files& files : list_certificates(settings)) {
    paths.insert(paths.end(), {files.cert_file, files.key_file});
  }
  std::erase(paths, "");
  std::vector<file_version> versions;
  for (const std::string& path : paths) {
    struct stat status = {};
    if (blocking([&] { return ::stat(path.c_str(), &status); }) != 0 || !S_ISREG(status.st_mode)) {
      return std::nullopt;
    }
    versions.push_back({status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
  }
  return versions;
}

}  // namespace

class tls_endpoint::shared_state {
 public:
  shared_state(tls::config given_settings, tls_role given_role)
      : settings(std::move(given_settings)), role(given_role) {}

  result<void> reload() {
    const std::scoped_lock lock(lock_);
    last_check_ = now();
    return load_files(read_file_versions(settings));
  }

  [[nodiscard]] std::shared_ptr<SSL_CTX> get_library_context() {
    const std::scoped_lock lock(lock_);
    if (settings.reload_interval > duration::zero() && now() - last_check_ >= settings.reload_interval) {
      last_check_ = now();
      reload_if_changed();
    }
    return library_context_;
  }

  const tls::config settings;
  const tls_role role;

 private:
  /// `versions` must be read first, so that a change during the load is noticed later.
  result<void> load_files(version_list versions) {
    result<std::shared_ptr<SSL_CTX>> loaded = blocking([&] { return make_library_context(settings, role); });
    if (loaded) {
      library_context_ = std::move(*loaded);
      loaded_versions_ = std::move(versions);
    }
    return loaded.error();
  }

  /// A failed load is retried at each check, and reported once.
  void reload_if_changed() {
    const version_list versions = read_file_versions(settings);
    if (!versions || versions == loaded_versions_) {
      return;
    }
    if (const result<void> status = load_files(versions);
        !status && std::exchange(failed_versions_, versions) != versions) {
      write_to_standard_error("weft: keeping the previous certificates: " + status.error().message() + '\n');
    }
  }

  mutex lock_;  ///< Guards the rest.
  std::shared_ptr<SSL_CTX> library_context_;
  version_list loaded_versions_;
  version_list failed_versions_;
  time_point last_check_;
};

void set_default_protocols(const net::conn& transport, const char* list) {
  if (tls_connection* const secured = tls_connection::of(transport)) {
    secured->set_default_protocols(list);
  }
}

result<tls_endpoint> tls_endpoint::load(const tls::config& settings, tls_role role) {
  tls_endpoint endpoint;
  endpoint.state_ = std::make_shared<shared_state>(settings, role);
  if (const result<void> status = endpoint.reload(); !status) {
    return status.error();
  }
  return endpoint;
}

result<void> tls_endpoint::reload() const { return state_->reload(); }

result<net::conn> tls_endpoint::secure(net::conn transport, std::string_view host) const {
  if (!transport) {
    return make_config_error("the connection is nil");
  }
  openssl_ptr<SSL> engine(SSL_new(state_->get_library_context().get()));
  if (!engine) {
    return error(std::errc::not_enough_memory, "tls: " + take_openssl_error());
  }
  if (state_->role == tls_role::server) {
    SSL_set_accept_state(engine.get());
  } else {
    const std::string& server_name = state_->settings.server_name;
    const std::string port = net::split_host_port(transport.remote_address()).value_or(net::host_port()).port;
    if (const result<void> status =
            expect_server(engine.get(), normalised(server_name.empty() ? host : server_name), port);
        !status) {
      return status.error();
    }
    SSL_set_connect_state(engine.get());
  }
  return handle_access::adopt<net::conn>(new tls_connection(std::move(transport), std::move(engine)));
}

result<net::conn> tls_endpoint::connect(const context& ctx, net::conn transport, std::string_view address) const {
  return connect_async(ctx, std::move(transport), address).get();
}

task<result<net::conn>> tls_endpoint::connect_async(const context& ctx, net::conn transport,
                                                    std::string_view address) const {
  const result<net::host_port> parts = net::split_host_port(address);
  result<net::conn> connection =
      parts ? secure(std::move(transport), parts->host.empty() ? "localhost" : parts->host) : parts.error();
  if (connection) {
    if (const result<void> status = co_await tls_connection::of(*connection)->shake_hands(ctx); !status) {
      co_return status.error();
    }
  }
  co_return connection;
}

}  // namespace weft::detail
