// Encodes one HTTP/1 response after another.
#pragma once

#include <string>

#include "http/response_batch.hpp"
#include "http/response_stream.hpp"
#include "http/wire.hpp"

namespace weft::detail {

/// The connection's side of a response.
class http1_response_owner {
 public:
  /// Just before the head is sent: whether the connection can carry another request after this one.
  [[nodiscard]] virtual bool decide_keep_alive(bool has_handler_returned) = 0;
  /// Stops all reads of the wire.
  virtual result<void> release_input() = 0;

 protected:
  http1_response_owner() = default;
  ~http1_response_owner() = default;
};

class http1_response final : public response_stream {
 public:
  http1_response(http1_response_owner& owner, const http_wire& wire, interval write_timeout)
      : owner_(owner), wire_(wire), write_timeout_(write_timeout), batch_(wire, write_timeout) {}

  void set_version(bool is_http11) noexcept { is_http11_ = is_http11; }
  result<void> send_continue();
  /// Sends the finished responses that were batched because another request was buffered.
  void flush_batch() { static_cast<void>(batch_.flush()); }

  /// After the head is sent: whether the client may send another request.
  [[nodiscard]] bool keeps_alive() const noexcept { return keep_alive_; }
  /// After the head is sent: whether the client would take a closed connection for the end of the body.
  [[nodiscard]] bool ends_by_closing() const noexcept { return framing_ == body_framing::until_close; }

 private:
  void begin_head(int status) override;
  void add_field(std::string_view name, std::string_view value) override;
  void end_head(const body_description& body) override;
  result<void> send_body(const context& ctx, std::string_view buffered, std::string_view data, bool is_last) override;
  [[nodiscard]] bool supports_zero_copy() const override;
  result<std::size_t> send_file(const context& ctx, const io::reader& file, std::size_t size) override;
  result<net::conn> release_connection() override;

  result<void> send_pieces(const context& ctx, std::span<io::const_bytes> pieces);

  http1_response_owner& owner_;
  const http_wire& wire_;
  const interval write_timeout_;
  response_batch batch_;

  bool is_http11_ = true;
  bool keep_alive_ = true;
  body_framing framing_ = body_framing::counted;
  std::string output_;
};

}  // namespace weft::detail
