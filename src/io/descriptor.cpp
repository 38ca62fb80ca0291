#include "io/descriptor.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "context/cancellable_wait.hpp"
#include "io/interruption.hpp"
#include "sched/stackless.hpp"

namespace weft::detail {
namespace {

void claim_into(wait_queue& won, wait_queue& queue) noexcept {
  while (wait_node* const node = claim_first(queue)) {
    won.push_back(*node);
  }
}

result<bool> check_readiness(int number, direction way) {
  return platform::is_ready(number, readiness_for(way)) ? result<bool>(true) : platform::would_block;
}

}  // namespace

descriptor::descriptor(platform::owned_descriptor number) : slot_(slot_of(number.get())), number_(number.release()) {}

descriptor::~descriptor() {
  if (!closed_) {
    slot_.lock.lock();
    static_cast<void>(release_number());
  }
}

result<void> descriptor::close(call_length calls) {
  wait_queue won;
  slot_.lock.lock();
  if (std::exchange(closed_, true)) {
    slot_.lock.unlock();
    return errc::closed;
  }
  for (side& each : sides_) {
    claim_into(won, each.holder);
    claim_into(won, each.queued);
  }
  if (users_ == 0) {
    result<void> released = release_number();
    wake_all(won);
    return released;
  }
  if (calls == call_length::bounded) {
    wait_in(closer_, slot_.lock, wait_reason::io_wait, never, nullptr, [&] { wake_all(won); });
  } else {
    slot_.lock.unlock();
    wake_all(won);
  }
  return {};
}

result<void> descriptor::set_deadline(direction way, time_point deadline) {
  wait_queue won;
  {
    const std::scoped_lock hold(slot_.lock);
    if (closed_) {
      return errc::closed;
    }
    // A waiter finds out that its deadline is later when the old one comes.
    if (side& changed = side_of(way); deadline < std::exchange(changed.deadline, deadline)) {
      claim_into(won, changed.holder);
      claim_into(won, changed.queued);
    }
  }
  wake_all(won);
  return {};
}

int descriptor::native_handle() const noexcept {
  const std::scoped_lock hold(slot_.lock);
  return closed_ ? -1 : number_;
}

bool descriptor::has_irregular_event() const noexcept {
  const std::scoped_lock lock(slot_.lock);
  return irregular_;
}

wait_queue descriptor::on_event(const platform::poll_event& event) noexcept {
  wait_queue won;
  const auto make_ready = [&](side& one) {
    one.ready = true;
    claim_into(won, one.holder);
  };
  irregular_ = irregular_ || event.irregular;
  if (event.ready.read) {
    make_ready(side_of(direction::read));
  }
  if (event.ready.write) {
    make_ready(side_of(direction::write));
  }
  return won;
}

bool descriptor::begin_use() noexcept {
  const std::scoped_lock hold(slot_.lock);
  users_ += closed_ ? 0 : 1;
  return !closed_;
}

void descriptor::end_use() noexcept {
  if (--users_ == 0 && closed_) [[unlikely]] {
    static_cast<void>(release_number());
  } else {
    slot_.lock.unlock();
  }
}

result<void> descriptor::release_number() noexcept {
  if (slot_.listener == this) {
    slot_.listener = nullptr;
  }
  const wait_queue closer = claim_all(closer_);
  slot_.lock.unlock();
  race_release_if_seen(&io_token);
  registration_.end(number_);  // Nobody else touches it any more.
  // The number is gone whatever this returns, so it must not be repeated.
  const bool failed = ::close(number_) != 0 && errno != EINTR;
  const error outcome = failed ? static_cast<std::errc>(errno) : error();
  wake_all(closer);
  return outcome;
}

descriptor::turn::~turn() {
  if (!held_) {
    return;
  }
  side& own = owner_.side_of(way_);
  owner_.slot_.lock.lock();
  own.ready = own.ready || ready_ || owner_.irregular_;
  if (wait_node* const next = claim_first(own.queued)) {
    *static_cast<bool*>(next->payload) = true;
    owner_.slot_.lock.unlock();
    next->owner->wake();
  } else {
    own.taken = false;
    owner_.end_use();
  }
}

// A plain thread blocks anyway, and through the poller it would take a second thread to wake it. So it first waits in
// the kernel itself, briefly, since a close or a cancellation cannot reach it there.
bool descriptor::turn::await_directly() noexcept {
  constexpr duration longest = std::chrono::milliseconds(1);
  progress_ = std::max(progress_, progress::waited_untried);
  return platform::is_ready(owner_.number_, readiness_for(way_), std::min(deadline_, now() + longest));
}

wait_queue* descriptor::turn::advance(error& failure) {
  spin_lock& lock = owner_.slot_.lock;
  side& own = owner_.side_of(way_);
  for (;;) {
    lock.lock();
    deadline_ = own.deadline;
    const interruption found = find_interruption(owner_.closed_, ctx_, own.deadline);
    const bool owes_a_call = progress_ == progress::waited_untried && found != interruption::closed;
    if (found != interruption::none && !owes_a_call) [[unlikely]] {
      lock.unlock();
      failure = make_interruption_error(found, ctx_);
      return nullptr;
    }
    if (!held_) {
      if (std::exchange(own.taken, true)) {
        return &own.queued;
      }
      held_ = true;
      ++owner_.users_;
    }
    if (std::exchange(own.ready, false) || ready_ || found != interruption::none) {
      lock.unlock();
      awaiting_.reset();
      ready_ = true;
      progress_ = progress::tried;
      return nullptr;
    }
    if (awaiting_) {
      break;
    }
    lock.unlock();
    if (this_machine() == nullptr && !std::exchange(waited_directly_, true)) {
      ready_ = await_directly();
      continue;
    }
    if (const result<void> started = start_poller(); !started) {
      failure = started.error();
      return nullptr;
    }
    awaiting_.emplace();
  }
  owner_.slot_.listener = &owner_;
  if (const result<void> asked = owner_.registration_.require(owner_.number_, readiness_for(way_), awaiting_->shard());
      !asked) {
    lock.unlock();
    failure = asked.error();
    return nullptr;
  }
  progress_ = std::max(progress_, progress::waited_untried);
  return &own.holder;
}

error descriptor::turn::await() {
  error failure;
  while (wait_queue* const queue = advance(failure)) {
    static_cast<void>(wait_in(ctx_, *queue, owner_.slot_.lock, wait_reason::io_wait, deadline_, &held_));
  }
  return failure;
}

/// `turn::await`, split at the point where it parks.
class descriptor::turn_operation : public timed_operation {
 public:
  using parked = cancellable_waiter;

  turn_operation(turn& own, error& failure) noexcept : turn_(own), failure_(failure) {}

  [[nodiscard]] parking start(wait_slot<parked>& slot) const {
    while (wait_queue* const queue = turn_.advance(failure_)) {
      if (std::construct_at(&slot.parked, turn_.ctx_, *queue, turn_.owner_.slot_.lock, &turn_.held_)->enter()) {
        return {&slot.parked.self, wait_reason::io_wait, turn_.deadline_};
      }
      slot.parked.leave();
    }
    return {};
  }

  [[nodiscard]] static bool finish(parked& waiting) noexcept {
    waiting.leave();
    return false;
  }

 private:
  turn& turn_;
  error& failure_;
};

bool descriptor::turn::poll_await(readiness_request& request, wait_stage stage) {
  return poll_wait<turn_operation>(request.wait, stage, *this, request.failure);
}

result<void> descriptor::await_readiness(const context& ctx, direction way) {
  return perform(ctx, way, [way](int number) { return check_readiness(number, way); }).error();
}

bool descriptor::poll_readiness(readiness_request& request, wait_stage stage) {
  return poll_steps(request, stage, [&](turn& /*own*/, int number) {
    const bool is_assumed_ready = request.allows_spurious && stage != wait_stage::begin && !request.ctx.error();
    return is_assumed_ready ? true : check_readiness(number, request.way);
  });
}

}  // namespace weft::detail
