#include "http/disconnect_watch.hpp"

#include <mutex>

#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft::detail {

struct disconnect_watch::state : std::enable_shared_from_this<state> {
  explicit state(const net::conn& watched) : transport(watched) {}

  /// What a read that is under way shares with `end`.
  struct pending_read {
    const cancel_context interruption = context().with_cancel();
    wait_group reading;
    std::optional<char> byte;
  };

  void on_timer() {
    auto created = std::make_unique<pending_read>();  // Nothing is allocated under the lock.
    pending_read& own = *created;
    std::unique_lock guard(lock);
    if (request == nullptr || pending != nullptr) {
      timer_runs = false;
      return;
    }
    if (const duration remaining = read_time - now(); remaining > duration::zero()) {
      guard.unlock();
      after_func(remaining, [shared = shared_from_this()] { shared->on_timer(); });
      return;
    }
    timer_runs = false;
    const cancel_context& watched = *request;
    own.reading.add();
    pending = std::move(created);
    guard.unlock();

    char byte = 0;
    transport.set_read_deadline({});
    if (const result<std::size_t> got = transport.read(own.interruption, {&byte, 1})) {
      own.byte = byte;
    } else if (!own.interruption.error()) {
      watched.cancel(error(std::errc::connection_reset, "the client has left"));
    }
    own.reading.done();
  }

  const net::conn& transport;  ///< Used only during a `pending_read`.
  spin_lock lock;              ///< Guards the rest.
  bool timer_runs = false;
  const cancel_context* request = nullptr;
  time_point read_time;  ///< When the read for `request` is due.
  std::unique_ptr<pending_read> pending;
};

disconnect_watch::disconnect_watch(const net::conn& transport) : state_(std::make_shared<state>(transport)) {}

void disconnect_watch::begin(const cancel_context& request) {
  constexpr duration delay = std::chrono::milliseconds(100);
  const time_point read_time = now() + delay;
  {
    const std::scoped_lock guard(state_->lock);
    state_->request = &request;
    state_->read_time = read_time;
    if (std::exchange(state_->timer_runs, true)) {
      return;
    }
  }
  if (timer_) {
    timer_.reset(delay);
  } else {
    timer_ = after_func(delay, [shared = state_] { shared->on_timer(); });
  }
}

std::optional<char> disconnect_watch::end() {
  std::unique_lock guard(state_->lock);
  state_->request = nullptr;
  const std::unique_ptr<state::pending_read> pending = std::move(state_->pending);
  guard.unlock();
  if (pending == nullptr) [[likely]] {
    return std::nullopt;
  }
  pending->interruption.cancel();
  pending->reading.wait();
  return pending->byte;
}

}  // namespace weft::detail
