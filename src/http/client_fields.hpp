// The header fields that a client manages itself: cookies and content codings.
#pragma once

#include "http/round_trip.hpp"

namespace weft::detail {

/// `round_trip` with the cookies of `client_options::jar`, and with transparent gzip.
result<http::response> round_trip_with_managed_fields(const context& ctx, const std::shared_ptr<connection_pool>& pool,
                                                      const outgoing_request& request);

}  // namespace weft::detail
