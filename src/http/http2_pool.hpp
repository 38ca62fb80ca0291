// A client's HTTP/2 connections. Requests that need a new connection to the same origin share one dial, unless the
// origin is known to have only HTTP/1.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "http/dialer.hpp"
#include "http/http2_client.hpp"

namespace weft::detail {

class http2_pool : public std::enable_shared_from_this<http2_pool> {
 public:
  /// Either a session with a reservation, or a new connection on which the server chose HTTP/1.
  struct acquired_connection {
    std::shared_ptr<http2_client> session;
    bool is_reused = false;
    dialed_connection http1 = {};
  };

  /// Retires every session.
  ~http2_pool();

  result<acquired_connection> acquire(const context& ctx, const http_url& url, const http::client_options& options,
                                      const std::function<result<dialed_connection>()>& dial);
  void close_idle();

 private:
  struct pending_dial {
    const chan<void> done;
    error failure;  ///< Is set before `done` is closed, unless the context of the dial's request caused it.
  };

  /// Starts a session if the connection is HTTP/2.
  acquired_connection adopt(const std::string& origin, dialed_connection connection,
                            const http::client_options& options);
  void remove(const std::string& origin, const http2_client& session);

  mutex lock_;  ///< Guards the rest. A session's lock is taken under it.
  std::multimap<std::string, std::shared_ptr<http2_client>> sessions_;
  std::map<std::string, std::shared_ptr<pending_dial>> pending_dials_;
  std::set<std::string> http1_origins_;
};

}  // namespace weft::detail
