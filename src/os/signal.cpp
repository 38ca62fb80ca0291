// The handler only notes the signal and raises a flag. A goroutine waits for that flag in the poller for as long as
// there are subscribers, which is also what keeps a program that waits for a signal from being called deadlocked.
#include "weft/os/signal.hpp"

#include <algorithm>
#include <format>
#include <functional>
#include <mutex>
#include <optional>

#include "context/cancel_scope.hpp"
#include "io/descriptor_resource.hpp"
#include "platform/program_signals.hpp"
#include "sched/spawn.hpp"
#include "weft/sched/go.hpp"
#include "weft/sync/mutex.hpp"

namespace weft {
namespace detail {

class signal_subscriber : public list_link<signal_subscriber>, immovable {
 public:
  /// `deliver` runs under the lock of all subscriptions, so it may neither wait nor run the program's code. If it
  /// is empty, the signals are ignored.
  signal_subscriber(const std::vector<int>& signals, std::function<void(int)> deliver);
  ~signal_subscriber() { stop(); }

  void stop() noexcept;

  const platform::signal_bits wanted;
  const std::function<void(int)> action;
};

namespace {

class signal_hub {
 public:
  void add(signal_subscriber& subscriber) {
    const std::scoped_lock hold(lock_);
    if (subscribers_.empty()) {
      start_listening();
    }
    deliver_caught();
    subscribers_.push_back(subscriber);
    catch_wanted(nullptr);
  }

  void remove(signal_subscriber& subscriber) noexcept {
    const std::scoped_lock hold(lock_);
    if (!subscriber.linked()) {
      return;
    }
    // In this order, a signal that comes meanwhile is either delivered or has its usual effect.
    catch_wanted(&subscriber);
    deliver_caught();
    subscribers_.erase(subscriber);
    if (subscribers_.empty()) {
      listening_->cancel();
    }
  }

 private:
  void open() {
    result<void> opened = start_poller();  // Which starts the runtime, and so installs its handlers.
    if (opened) {
      opened = arrival_.open();
    }
    if (!opened) {
      panic(in_operation("subscribe to signals", opened.error()));
    }
    watched_.emplace(platform::owned_descriptor(arrival_.descriptor()));  // Neither of the two is ever destroyed.
  }

  void start_listening() {
    if (!watched_) {
      open();
    }
    listening_ = context().with_cancel();
    start_service_closure({.name = "signals"}, [this, ctx = *listening_] {
      const auto take = [this](int) -> result<void> { return arrival_.lower() ? error() : platform::would_block; };
      while (watched_->perform(ctx, direction::read, take)) {
        const std::scoped_lock hold(lock_);
        deliver_caught();
      }
    });
  }

  void catch_wanted(const signal_subscriber* leaving) noexcept {
    platform::signal_bits subscribed = 0;
    platform::signal_bits ignored = 0;
    for (const signal_subscriber* each = subscribers_.front(); each != nullptr; each = each->next) {
      (each->action ? subscribed : ignored) |= each != leaving ? each->wanted : 0;
    }
    platform::catch_signals(subscribed | ignored, ignored, arrival_);
  }

  void deliver_caught() noexcept {
    for (platform::signal_bits caught = platform::take_caught_signals(); caught != 0; caught &= caught - 1) {
      const int number = std::countr_zero(caught) + 1;
      for (const signal_subscriber* each = subscribers_.front(); each != nullptr; each = each->next) {
        if (each->action && (each->wanted & platform::bit_of_signal(number)) != 0) {
          static_cast<void>(recover([&] { each->action(number); }));  // Its channel may have been closed.
        }
      }
    }
  }

  mutex lock_;  ///< Guards the list and `listening_`. The other two are set once, under it.
  list<signal_subscriber> subscribers_;
  std::optional<cancel_context> listening_;
  platform::event_flag arrival_;
  std::optional<descriptor> watched_;
};

signal_hub& the_signal_hub() {
  static signal_hub& only = *new signal_hub;
  return only;
}

platform::signal_bits bits_of_signals(const std::vector<int>& signals) {
  platform::signal_bits bits = signals.empty() ? ~platform::signal_bits{} : 0;
  for (const int number : signals) {
    if (number < 1 || number > platform::last_signal) {
      panic(std::format("os/signal: no signal has the number {}", number));
    }
    bits |= platform::bit_of_signal(number);
  }
  return bits;
}

/// The subscriber holds a context, the trigger, and this is the trigger's child. So the program's handles alone decide
/// how long it lives, whatever type they have.
class subscribed_scope final : public cancel_scope {
 public:
  subscribed_scope(context trigger, os::subscription subscribed) noexcept
      : trigger_(std::move(trigger)), subscription_(std::move(subscribed)) {}

 private:
  ~subscribed_scope() override = default;

  void settled(phase /*outcome*/) noexcept override {
    if (!trigger_.error()) {  // It was cancelled by hand.
      subscription_.stop();
    }
  }

  const context trigger_;
  const os::subscription subscription_;
};

}  // namespace

signal_subscriber::signal_subscriber(const std::vector<int>& signals, std::function<void(int)> deliver)
    : wanted(bits_of_signals(signals)), action(std::move(deliver)) {
  the_signal_hub().add(*this);
}

void signal_subscriber::stop() noexcept { the_signal_hub().remove(*this); }

}  // namespace detail

namespace os {

using detail::signal_subscriber;

void subscription::stop() const noexcept {
  if (subscriber_) {
    subscriber_->stop();
  }
}

subscription notify(sender<int> channel, const std::vector<int>& signals) {
  if (!channel) {
    panic("os/signal: Notify using nil channel");
  }
  return subscription(std::make_shared<signal_subscriber>(
      signals, [channel = std::move(channel)](int number) { static_cast<void>(channel.try_send(number)); }));
}

subscription ignore(const std::vector<int>& signals) {
  return subscription(std::make_shared<signal_subscriber>(signals, nullptr));
}

signal_context::signal_context(const context& trigger, const subscription& subscribed)
    : cancel_context(adopt_child(trigger, new detail::subscribed_scope(trigger, subscribed), false)),
      subscription_(subscribed) {}

signal_context notify_context(const context& parent, const std::vector<int>& signals) {
  const cancel_context trigger = parent.with_cancel();
  // Cancelling runs the program's callbacks, so it takes a goroutine. The first signal is the cause.
  const auto cancel = [trigger, fired = false](int number) mutable {
    if (!std::exchange(fired, true)) {
      go([trigger, number] { trigger.cancel(detail::platform::signal_name(number) + " signal received"); });
    }
  };
  return {trigger, subscription(std::make_shared<signal_subscriber>(signals, cancel))};
}

}  // namespace os
}  // namespace weft
