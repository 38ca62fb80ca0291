// For the explorer, a thread that waits for a lock blocks until the lock changes. The linker prefers these definitions.
#include "weft/platform/detail/spin_lock.hpp"

#include "models/explorer/explorer.hpp"
#include "platform/thread.hpp"

namespace weft::detail {

void spin_lock::lock_contended() noexcept {
  while (!try_lock()) {
    test::model::await_change();
  }
}

void backoff::wait() noexcept { platform::yield_thread(); }

}  // namespace weft::detail
