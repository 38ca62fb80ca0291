#include "http/upgrade.hpp"

#include "http/text.hpp"

namespace weft::detail {

result<net::conn> switch_protocols(http::response_writer& out, const http::headers& header, interval timeout) {
  std::string head = "HTTP/1.1 101 Switching Protocols\r\n";
  for (const auto& [name, value] : header) {
    if (is_token(name) && !same_word(name, "Content-Length") && !same_word(name, "Transfer-Encoding")) {
      append_field(head, name, value);
    }
  }
  out.status = 101;  // For middleware that records the status.
  result<net::conn> transport = out.hijack();
  if (!transport) {
    http::send_error(out, 500, transport.error().message());
    return transport;
  }
  const context ctx = timeout.positive() ? context(context().with_timeout(timeout)) : context();
  const result<std::size_t> written = transport->write(ctx, head + "\r\n");
  return written ? transport : written.error();
}

}  // namespace weft::detail
