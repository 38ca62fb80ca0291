#pragma once

#include <memory>

#include "http/http2_session.hpp"
#include "http/outgoing_request.hpp"
#include "weft/http/client.hpp"

namespace weft::detail {

class http2_client final : public http2_session {
 public:
  /// It starts with one reservation. The caller starts `run`.
  http2_client(net::conn transport, const http::client_options& options);

  /// Reserves one of the streams that the server allows, for one call of `exchange`.
  [[nodiscard]] bool try_reserve();
  /// Sends a checked request, whose body has the size `length`.
  attempt_result exchange(const context& ctx, const outgoing_request& request, std::optional<std::uint64_t> length);

  /// Takes no more requests, and ends the connection after the open ones.
  void retire();
  void retire_if_idle();

 private:
  class call;

  void on_stream_released() override;

  // `lock_` guards these.
  std::size_t reserved_count_ = 1;
  bool is_retired_ = false;
};

}  // namespace weft::detail
