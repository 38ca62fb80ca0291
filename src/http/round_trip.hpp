// One request and its response, with no redirects.
#pragma once

#include <memory>

#include "http/connection_pool.hpp"
#include "http/outgoing_request.hpp"

namespace weft::detail {

result<http::response> round_trip(const context& ctx, const std::shared_ptr<connection_pool>& pool,
                                  const outgoing_request& request);

}  // namespace weft::detail
