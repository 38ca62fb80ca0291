#pragma once

#include <string>

#include "http/server_state.hpp"
#include "weft/async/task.hpp"

namespace weft::detail {

/// Serves an HTTP/2 connection with a goroutine for each stream, and waits for those. `input` is what has been read
/// from `transport`, from the start of the connection preface.
task<> serve_http2(http_server& server, net::conn transport, peer_info peer, std::string input);

}  // namespace weft::detail
