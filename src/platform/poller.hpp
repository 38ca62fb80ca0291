// The contract for hearing that descriptors are ready: epoll's edge triggering, or kqueue's EV_CLEAR.
//
// Apart from opening, nothing here allocates, takes a lock or changes `errno`, so the scheduler may call it.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>

#include "platform/descriptor.hpp"
#include "weft/base/clock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::platform {

struct readiness {
  bool read = false;
  bool write = false;
};

struct poll_event {
  int descriptor;
  readiness ready;  ///< An end or an error counts as both.
  /// An end, an error or urgent data has come. From here on a short read does not show that nothing is left.
  bool irregular;
};

/// A set of watched descriptors. It gives one event each time that one of them becomes ready, or gets more input.
class event_queue {
 public:
  static constexpr std::size_t batch = 128;

  result<void> open();

  /// Adds a descriptor, or changes what is asked of it. If it is ready already, that makes an event.
  result<void> watch(int descriptor, readiness wanted, bool is_watched) const noexcept;
  /// Adds `source` until it is closed. Its events for writing name `target` instead.
  result<void> watch_for(int source, int target) const noexcept;
  void forget(int descriptor) const noexcept;

  /// For one thread at a time: takes up to a batch of events, without waiting, and returns how many.
  [[nodiscard]] std::size_t take_events() noexcept;
  /// One of those that were last taken.
  [[nodiscard]] poll_event event(std::size_t index) const noexcept;

  /// Readable while an event is pending.
  [[nodiscard]] int descriptor() const noexcept { return queue_.get(); }

 private:
  static constexpr std::size_t largest_event = 64;

  owned_descriptor queue_;
  alignas(std::max_align_t) std::array<std::byte, batch * largest_event> taken_;
};

/// A descriptor that is readable from `raise` until `lower`.
class event_flag {
 public:
  result<void> open();

  void raise() const noexcept;
  /// False if it was not raised.
  bool lower() const noexcept;

  [[nodiscard]] int descriptor() const noexcept { return flag_.get(); }

 private:
  owned_descriptor flag_;
};

inline constexpr std::size_t most_awaited = 65;

/// Blocks the thread until one of the descriptors is readable, and returns those that may be. None at the deadline,
/// which is kept to well under a millisecond; and it may return early. A negative descriptor is skipped.
[[nodiscard]] std::bitset<most_awaited> await_readable(std::span<const int> descriptors, time_point deadline) noexcept;

/// Whether a read, or a write, would go through or fail at once. Given a deadline, it blocks the thread until then for
/// that to come about; and it may return early.
[[nodiscard]] bool is_ready(int descriptor, readiness wanted, time_point deadline = {}) noexcept;

}  // namespace weft::detail::platform

#pragma GCC visibility pop
