#pragma once

#include <memory>

#include "weft/http/message.hpp"

namespace weft::detail {

/// The body of a response that is still arriving. The destructor releases its connection or stream.
class response_source : immovable {
 public:
  virtual ~response_source() = default;

  /// Only a read that `ctx` has interrupted is repeated.
  virtual result<std::size_t> read(const context& ctx, io::bytes buffer) = 0;
  /// True if the next read would return `errc::eof`. It need not be known.
  [[nodiscard]] virtual bool has_ended() const noexcept { return false; }
};

/// `ctx`, the request's context, cancels every read. The source is destroyed at its end or its first failure.
[[nodiscard]] io::reader make_response_body(context ctx, std::unique_ptr<response_source> source);

/// The errors of `response_timeout`: before the head of a response, and in its body.
[[nodiscard]] error make_response_timeout_error();
[[nodiscard]] error make_stall_error();

/// For a response that cannot have a trailer. Copying it touches no reference count.
[[nodiscard]] std::shared_ptr<const http::headers> get_empty_trailer() noexcept;

}  // namespace weft::detail
