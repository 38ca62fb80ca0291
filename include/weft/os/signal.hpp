// Go's `os/signal`. While a signal has a subscriber its usual action is off; the last to leave puts that back.
//
// An empty list means every signal. `SIGKILL`, `SIGSTOP`, `SIGPROF` and faults are never delivered, and a number that
// is no signal is a panic. Subscribing takes a few descriptors the first time, and throws `failure` if there are none.
#pragma once

#include <csignal>
#include <memory>
#include <vector>

#include "weft/chan/chan.hpp"
#include "weft/context/context.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace detail {

class signal_subscriber;

}  // namespace detail

namespace os {

/// Unsubscribes when it goes.
class [[nodiscard]] subscription {
 public:
  subscription() noexcept = default;
  explicit subscription(std::shared_ptr<detail::signal_subscriber> subscriber) noexcept
      : subscriber_(std::move(subscriber)) {}

  /// Unsubscribes for every copy. Nothing is delivered after this returns.
  void stop() const noexcept;

 private:
  std::shared_ptr<detail::signal_subscriber> subscriber_;
};

/// Sends the number of each signal that comes. It never waits, so give the channel a buffer: a full one loses the
/// signal, and repeats may merge.
subscription notify(sender<int> channel, const std::vector<int>& signals = {});

/// Lets the signals do nothing. Unlike `SIG_IGN`, this is not inherited by child processes. While `SIGTTIN` or
/// `SIGTTOU` is ignored, its subscribers do not receive it either.
subscription ignore(const std::vector<int>& signals);

/// A context that stays subscribed until `stop` or `cancel`, or until its last handle, child and `done()` are gone.
/// Call `stop` after the first signal to let a second have its usual effect.
class signal_context : public cancel_context {
 public:
  /// Unsubscribes, and cancels.
  void stop() const noexcept { cancel(); }
  template <class... Cause>
  void cancel(Cause&&... cause) const {
    subscription_.stop();
    cancel_context::cancel(std::forward<Cause>(cause)...);
  }

 private:
  friend signal_context notify_context(const context& parent, const std::vector<int>& signals);

  signal_context(const context& trigger, const subscription& subscribed);

  subscription subscription_;
};

/// A child of `parent` that is also cancelled by any of the signals, with the cause "<signal> signal received".
[[nodiscard]] signal_context notify_context(const context& parent, const std::vector<int>& signals = {});

}  // namespace os
}  // namespace weft

template <>
struct std::hash<weft::os::signal_context> : weft::detail::handle_hash {};

#pragma GCC visibility pop
