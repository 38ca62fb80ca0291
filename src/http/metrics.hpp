// The process's HTTP counters, with a shard for each core. `diag::metrics` lists them after their first use.
#pragma once

#include <cstdint>

#include "weft/http/server.hpp"

namespace weft::detail {

enum class http_counter : std::uint8_t {
  open_connections,
  accepted_connections,
  active_requests,
  responses_1xx,
  responses_2xx,
  responses_3xx,
  responses_4xx,
  responses_5xx,
  incomplete_responses,
  response_bytes,
  client_requests,
  client_failures,
  client_dials,
};

void add_to_counter(http_counter counter, std::int64_t delta = 1);
void record_response(const http::response_summary& summary);

}  // namespace weft::detail
