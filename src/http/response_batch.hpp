// Collects the responses to pipelined requests, so that they are sent in one write. The handler of a later request may
// block for any time, so a timer sends whatever has been collected for a millisecond.
#pragma once

#include <memory>
#include <string_view>

#include "http/wire.hpp"
#include "weft/time/timer.hpp"

namespace weft::detail {

class response_batch : immovable {
 public:
  response_batch(const http_wire& wire, interval write_timeout);

  [[nodiscard]] bool is_empty() const noexcept;
  /// Sends the batch if it has become large. `flush` must precede any other write to the wire, and its reset.
  result<void> append(std::string_view response);
  /// From any goroutine. A failure closes the connection.
  result<void> flush();

 private:
  struct state;

  const std::shared_ptr<state> state_;  ///< The timer's goroutine may start after the batch is destroyed.
  timer timer_;
};

}  // namespace weft::detail
