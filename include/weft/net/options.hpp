#pragma once

#include <functional>
#include <string>

#include "weft/base/result.hpp"

#pragma GCC visibility push(default)

namespace weft::net {

/// Called with each new socket before it is bound or connected, to set options. An error fails that attempt. `dial` may
/// call it from several goroutines at once.
using control_function = std::function<result<void>(int descriptor)>;

struct listen_options {
  /// `SO_REUSEPORT`: sockets of one user that all set it share the address, and the kernel balances the load.
  bool reuse_port = false;
  /// The length of the queue of connections that are not accepted yet. Zero is the system's maximum.
  int backlog = 0;
  control_function control = {};
};

struct dial_options {
  /// The address to bind before connecting. Port 0 has the system choose one.
  std::string local_address = {};
  /// `SO_REUSEPORT`, so that `local_address` may be that of a listener that also sets it.
  bool reuse_port = false;
  control_function control = {};
};

}  // namespace weft::net

#pragma GCC visibility pop
