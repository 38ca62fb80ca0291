// The edges that Go's memory model gives a channel, for ThreadSanitizer, from which the channel's own lock is hidden:
//   - A send happens before the receive of that value ends.
//   - With a capacity of C, receive k happens before send k + C ends. So does a receive before its send, if C is 0.
//   - A close happens before a receive ends that finds the channel closed.
//   - Setting a timer happens before its time is received.
//
// Each side of an operation brings a stamp, and gets back the one that it must redeem. A side that is parked leaves its
// stamp with its waiter, so whoever completes the operation for it is not ordered by that.
#pragma once

#include <cstddef>

#include "weft/base/detail/race.hpp"

#if WEFT_RACE_DETECTOR
#include <list>
#include <utility>
#endif

#pragma GCC visibility push(default)

namespace weft::detail {

#if WEFT_RACE_DETECTOR

/// For hidden code, under the channel's lock.
class channel_order {
 public:
  explicit channel_order(std::size_t capacity) noexcept : unused_slots_(capacity), unbuffered_(capacity == 0) {}

  /// A value has entered the buffer.
  void put(race_stamp& sender) noexcept {
    sends_.push_back(std::exchange(sender, {}));
    if (unused_slots_ != 0) {
      --unused_slots_;
    } else {
      sender = pop(receives_);
    }
  }

  /// A value has left the buffer.
  void take(race_stamp& receiver) noexcept {
    if (clocked_) {
      receiver = timer_set_;
    } else {
      receives_.push_back(std::exchange(receiver, pop(sends_)));
    }
  }

  /// A value has gone straight from one to the other.
  void pass(race_stamp& sender, race_stamp& receiver) noexcept {
    if (unbuffered_) {
      std::swap(sender, receiver);
      return;
    }
    if (!clocked_) {
      put(sender);
    }
    take(receiver);
  }

  /// The caller has set the timer that fills the channel.
  void set_timer() noexcept {
    clocked_ = true;
    timer_set_ = race_stamp::take();
  }

 private:
  /// A file that was compiled without ThreadSanitizer may have used the channel, and left no stamp.
  static race_stamp pop(std::list<race_stamp>& stamps) noexcept {
    race_stamp oldest;
    if (!stamps.empty()) {
      oldest = std::move(stamps.front());
      stamps.pop_front();
    }
    return oldest;
  }

  std::list<race_stamp> sends_;     ///< Of the values in the buffer.
  std::list<race_stamp> receives_;  ///< Of those that emptied the slots which are free now.
  race_stamp timer_set_;
  std::size_t unused_slots_;
  bool unbuffered_;
  bool clocked_ = false;
};

#else

struct channel_order {
  explicit channel_order(std::size_t /*capacity*/) noexcept {}

  void put(race_stamp& /*sender*/) noexcept {}
  void take(race_stamp& /*receiver*/) noexcept {}
  void pass(race_stamp& /*sender*/, race_stamp& /*receiver*/) noexcept {}
  void set_timer() noexcept {}
};

#endif

}  // namespace weft::detail

#pragma GCC visibility pop
