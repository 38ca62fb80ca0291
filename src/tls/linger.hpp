// Closing a socket that has unread input, or that receives some later, resets the connection, and the kernel then drops
// the output that the peer has not acknowledged. A TLS server sends session tickets that a write-only client never
// reads.
#pragma once

#include "platform/descriptor.hpp"

namespace weft::detail {

/// Discards the pending input of a socket that is about to be closed. Returns a duplicate if it still has
/// unacknowledged output. `fd` may be -1.
[[nodiscard]] platform::owned_descriptor duplicate_if_unacknowledged(int fd);

/// Discards input until the output is acknowledged, and then closes `socket`, which may be empty. It waits briefly, for
/// a process that exits next, and leaves the rest to a goroutine.
void linger_until_acknowledged(platform::owned_descriptor socket);

}  // namespace weft::detail
