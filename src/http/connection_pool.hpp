// A client's connections. Each core keeps its own idle HTTP/1 connections, and looks at the others' only when it has
// none, so a connection tends to stay where its socket is polled.
//
// A connection is checked when it is taken. One that a periodic sweep finds idle gets a watcher: a task that closes it
// when the server does, or at `idle_timeout`. So a busy pool starts no goroutine for each request.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "http/dialer.hpp"
#include "http/http2_pool.hpp"
#include "http/wire.hpp"
#include "weft/platform/detail/cpu.hpp"

namespace weft::detail {

struct client_connection : immovable {
  client_connection(dialed_connection dialed, const http_url& url);
  ~client_connection();

  /// Whether the server has closed it, or has sent unrequested data. It takes a system call.
  [[nodiscard]] bool is_stale() const noexcept;

  http_wire wire;
  const bool secure;
  const std::string host;
  const http_url* const forward_proxy;
  const bool is_encrypted;
  std::string output;  ///< Kept for its memory.
  time_point idle_since;
  std::optional<cancel_context> watch;  ///< While it is idle and has a watcher, which this cancels.
};

/// One of the two pointers is set.
struct pooled_connection {
  std::unique_ptr<client_connection> http1 = nullptr;
  std::shared_ptr<http2_client> http2 = nullptr;  ///< With a reservation.
  bool is_reused = false;
};

enum class reuse_policy : std::uint8_t {
  optimistic,  ///< The request can be repeated, so an HTTP/1 connection that has just become idle is not checked.
  checked,
  no_idle_http1,
};

class connection_pool : public std::enable_shared_from_this<connection_pool> {
 public:
  explicit connection_pool(http::client_options options);
  ~connection_pool();

  [[nodiscard]] const http::client_options& options() const noexcept { return options_; }

  result<pooled_connection> acquire(const context& ctx, const http_url& url, bool is_upgrade, reuse_policy policy);
  void give_back(std::unique_ptr<client_connection> idle);
  void close_idle();

 private:
  using stack = std::deque<std::unique_ptr<client_connection>>;
  using host_map = std::map<std::string, stack, std::less<>>;

  struct alignas(cache_line) shard {
    mutex lock;
    std::array<host_map, 2> by_host;  ///< Plain, and secure.
  };

  /// The one that was used last, or null.
  [[nodiscard]] std::unique_ptr<client_connection> take(const http_url& url);
  [[nodiscard]] std::unique_ptr<client_connection> take_usable(const http_url& url, reuse_policy policy);
  result<dialed_connection> dial(const context& ctx, const http_url& url, connection_use use);
  [[nodiscard]] std::size_t share_of(std::size_t index) const noexcept;
  void schedule_sweep();
  void sweep();
  void start_watcher(shard& owner, client_connection& idle);

  const http::client_options options_;
  const bool offers_http2_;
  dialer dialer_;
  const std::shared_ptr<http2_pool> http2_ = std::make_shared<http2_pool>();
  std::vector<shard> shards_;
  std::atomic<bool> sweep_is_due_{false};

  mutex sweeper_lock_;
  timer sweeper_;
};

}  // namespace weft::detail
