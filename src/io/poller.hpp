// Brings the events of descriptors to the scheduler.
//
// There is an event queue, a *shard*, for each P, up to the number of cores. A descriptor joins the shard of the P that
// first waits for it, and a busy P polls only its own. So a connection's goroutine, its socket and its buffers stay on
// one core, and the cores share no lock in the kernel. An idle thread waits for all the shards at once.
//
// An event names only a number, and may be about a descriptor that has been closed since. So it goes through the
// number's `slot`, which is immortal, and at worst has the number's next owner try a call in vain.
#pragma once

#include <atomic>
#include <cstdint>

#include "platform/poller.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/wait_queue.hpp"

namespace weft::detail {

/// What the poller tells of events.
class event_listener {
 public:
  /// Runs inside the scheduler, under the slot's lock. Returns the waiters that it has won, for the caller to wake.
  [[nodiscard]] virtual wait_queue on_event(const platform::poll_event& event) noexcept = 0;

 protected:
  event_listener() = default;
  ~event_listener() = default;
};

/// It starts as zeros.
struct alignas(cache_line / 2) descriptor_slot {
  spin_lock lock;  ///< Guards `listener`, and whatever the listener likes.
  event_listener* listener;
};

/// Throws `std::bad_alloc` if there is no memory for it.
[[nodiscard]] descriptor_slot& slot_of(int descriptor);

/// Starts the poller, unless it is running. That takes a few descriptors, so it can fail, and be tried again.
result<void> start_poller();

/// Until `source` is closed, its becoming writable also wakes a writer of `target`. The poller must be running.
result<void> forward_write_events(int source, int target) noexcept;

/// Tells the scheduler that an event is awaited, for as long as this lives. The poller must be running.
class awaiting_events : immovable {
 public:
  awaiting_events() noexcept;
  ~awaiting_events();

  /// The shard of the caller's P when this was made.
  [[nodiscard]] std::uint8_t shard() const noexcept { return shard_; }

 private:
  std::uint8_t shard_ = 0;
};

/// A descriptor's place in the poller. Its slot's lock guards it.
class poll_registration {
 public:
  /// Asks for events of this kind too. A descriptor that keeps being awaited from another shard moves there.
  result<void> require(int descriptor, platform::readiness wanted, std::uint8_t shard) noexcept;
  /// Call it before the descriptor is closed.
  void end(int descriptor) noexcept;

 private:
  [[nodiscard]] bool is_active() const noexcept { return asked_.read || asked_.write; }

  platform::readiness asked_;
  std::uint8_t shard_ = 0;
  std::uint8_t waits_away_ = 0;
};

}  // namespace weft::detail
