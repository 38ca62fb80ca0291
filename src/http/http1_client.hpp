#pragma once

#include <memory>

#include "http/connection_pool.hpp"
#include "http/outgoing_request.hpp"

namespace weft::detail {

/// Sends a checked request, whose body has the size `length`. The connection returns to the pool after the response.
attempt_result exchange_http1(const context& ctx, connection_pool& pool, std::unique_ptr<client_connection> connection,
                              const outgoing_request& request, std::optional<std::uint64_t> length);

}  // namespace weft::detail
