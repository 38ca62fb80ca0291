// Cancels a handler's context when its client disconnects.
//
// Only a read can tell, and a goroutine that waits in one for every request would cost more than most handlers do. So a
// request merely makes sure that a timer is running, and leaves it running when it ends. Once a handler has run for
// 100 ms, the timer's goroutine waits in a read until that handler has returned. So a client that closes its sending
// side after the request never cancels a faster handler.
#pragma once

#include <memory>
#include <optional>

#include "weft/context/context.hpp"
#include "weft/net/conn.hpp"
#include "weft/time/timer.hpp"

namespace weft::detail {

class disconnect_watch : immovable {
 public:
  explicit disconnect_watch(const net::conn& transport);

  /// From now until `end`, which the context must outlive, the transport's input and its deadline are the watch's.
  void begin(const cancel_context& request);
  /// The first byte of the next request, if the watch has read it. It may be called without `begin`.
  [[nodiscard]] std::optional<char> end();

 private:
  struct state;

  const std::shared_ptr<state> state_;  ///< The timer's goroutine may start after the watch is destroyed.
  timer timer_;
};

}  // namespace weft::detail
