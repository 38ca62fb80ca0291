#include "http/round_trip.hpp"

#include <algorithm>
#include <array>

#include "http/http1_client.hpp"
#include "http/metrics.hpp"
#include "http/upload.hpp"

namespace weft::detail {
namespace {

/// Whether it does no harm if the server acts on it twice.
bool is_idempotent(const outgoing_request& request) {
  constexpr std::array<std::string_view, 6> methods{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"};
  return std::ranges::contains(methods, request.method) || request.header.contains("Idempotency-Key");
}

result<http::response> send_with_retries(const context& ctx, connection_pool& pool, const outgoing_request& request,
                                         std::optional<std::uint64_t> length) {
  using enum attempt_result::retry_safety;
  constexpr int max_attempt_count = 6;
  const bool is_replayable = contents_of(request.body).has_value();
  const bool may_repeat = is_replayable && is_idempotent(request);
  const bool is_upgrade = request.header.contains("Upgrade");
  reuse_policy policy = may_repeat ? reuse_policy::optimistic : reuse_policy::checked;
  for (int attempt_count = 1;; ++attempt_count) {
    result<pooled_connection> connection = pool.acquire(ctx, request.url, is_upgrade, policy);
    if (!connection) {
      return connection.error();
    }
    attempt_result attempt = connection->http2 != nullptr
                                 ? connection->http2->exchange(ctx, request, length)
                                 : exchange_http1(ctx, pool, std::move(connection->http1), request, length);
    // A stale connection is retried once, so that a request which kills connections does not run through the pool.
    const bool is_stale = connection->is_reused && policy != reuse_policy::no_idle_http1 &&
                          (attempt.retry == unsent || (attempt.retry == stale_connection && may_repeat));
    const bool is_refused = attempt.retry == refused && is_replayable && attempt_count < max_attempt_count;
    if ((!is_stale && !is_refused) || ctx.error()) {
      return std::move(attempt.response);
    }
    if (is_stale) {
      policy = reuse_policy::no_idle_http1;
    } else if (constexpr duration first_delay = std::chrono::milliseconds(10); attempt_count > 1) {
      if (const result<void> slept = sleep(ctx, first_delay * (1 << attempt_count)); !slept) {
        return slept.error();
      }
    }
  }
}

}  // namespace

result<http::response> round_trip(const context& ctx, const std::shared_ptr<connection_pool>& pool,
                                  const outgoing_request& request) {
  const result<std::optional<std::uint64_t>> length = check_request(request);
  if (!length || ctx.error()) {
    return length ? ctx.error() : length.error();
  }
  add_to_counter(http_counter::client_requests);
  result<http::response> response = send_with_retries(ctx, *pool, request, *length);
  if (!response) {
    add_to_counter(http_counter::client_failures);
  }
  return response;
}

}  // namespace weft::detail
