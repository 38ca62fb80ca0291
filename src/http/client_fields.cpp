#include "http/client_fields.hpp"

#include "http/gzip.hpp"

namespace weft::detail {

result<http::response> round_trip_with_managed_fields(const context& ctx, const std::shared_ptr<connection_pool>& pool,
                                                      const outgoing_request& request) {
  const http::client_options& options = pool->options();
  http::headers header = request.header;
  // A range or the size from a HEAD request would refer to the encoded data.
  const bool requests_gzip = options.accept_gzip && request.method != "HEAD" && !header.contains("Accept-Encoding") &&
                             !header.contains("Range");
  if (requests_gzip) {
    header.add("Accept-Encoding", "gzip");
  }
  if (const std::string cookies = options.jar ? options.jar->get_cookie_field(request.url.text()) : "";
      !cookies.empty()) {
    header.set("Cookie", header.contains("Cookie") ? header.get("Cookie") + "; " + cookies : cookies);
  }
  result<http::response> response =
      round_trip(ctx, pool, {request.method, request.url, header, request.body, request.trailer});
  if (response && options.jar) {
    options.jar->store_cookies(request.url.text(), response->header).value();
  }
  if (response && requests_gzip) {
    decode_gzip_body(response->header, response->body, options.max_decoded_size);
  }
  return response;
}

}  // namespace weft::detail
