#pragma once

#include <memory>

#include "http/http1_exchange.hpp"
#include "weft/async/task.hpp"
#include "weft/sync/pool.hpp"

namespace weft::detail {

using exchange_pool = pool<std::unique_ptr<http1_exchange>>;

/// Serves the connection until it is closed or hijacked. While it is idle, the task holds no stack.
task<> serve_connection(http_server& server, exchange_pool& exchanges, net::conn transport);

}  // namespace weft::detail
