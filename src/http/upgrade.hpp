#pragma once

#include "weft/http/handler.hpp"
#include "weft/net/conn.hpp"

namespace weft::detail {

/// Hijacks the connection, and sends a 101 response with `header` within `timeout`, of which zero is none. If the
/// connection cannot be hijacked, it answers 500.
result<net::conn> switch_protocols(http::response_writer& out, const http::headers& header, interval timeout);

}  // namespace weft::detail
