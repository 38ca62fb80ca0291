// Connections in memory. Unlike with a socket, a bubble's clock moves while goroutines wait on them.
#pragma once

#include <cstddef>

#include "weft/net/conn.hpp"
#include "weft/net/listener.hpp"

#pragma GCC visibility push(default)

namespace weft::synctest {

struct connection_options {
  /// The bytes that may be under way in each direction before a write waits. At least 1.
  std::size_t buffer = std::size_t{64} << 10U;
};

struct connection_ends {
  net::conn client;
  net::conn server;
};

/// They behave as the ends of a TCP connection do, with deadlines, contexts and `close_write`.
[[nodiscard]] connection_ends connection_pair(const connection_options& options = {});

/// A listener that only `dial` below can reach.
[[nodiscard]] net::listener listen(const connection_options& options = {});

/// Connects at once, to a listener that came from `listen` above. It is refused if that is closed.
result<net::conn> dial(const net::listener& listener);

}  // namespace weft::synctest

#pragma GCC visibility pop
