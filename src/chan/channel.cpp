#include "weft/chan/detail/channel.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/debugger_facts.hpp"
#include "base/head_and_tail.hpp"
#include "chan/channel_waiter.hpp"
#include "sched/stackless.hpp"

namespace weft::detail {
namespace {

constexpr const char* send_from_outside = "send on synctest channel from outside bubble";
constexpr const char* receive_from_outside = "receive on synctest channel from outside bubble";

/// A channel with its buffer in the same allocation.
class buffered_channel final : public channel {
 public:
  [[nodiscard]] static channel* allocate(const element_type& type, std::size_t capacity) {
    head_and_tail<buffered_channel> memory(capacity * type.stride, type.alignment);
    return ::new (memory.head.release()) buffered_channel(type, capacity, memory.tail);
  }

 private:
  using channel::channel;

  void unreferenced() noexcept override {
    this->~buffered_channel();
    ::operator delete(this);
  }
};

/// The stamp of the side that is running.
struct own_stamp : race_stamp {
  own_stamp() noexcept : race_stamp(take()) {}
  own_stamp(const own_stamp&) = delete;
  own_stamp& operator=(const own_stamp&) = delete;
  ~own_stamp() { redeem(); }
};

/// Moves a value straight between this goroutine and a waiter that it has won, with no lock held, and wakes that.
[[gnu::always_inline]] inline void hand_over(const element_type& type, wait_node& other, void* destination,
                                             void* source) {
  channel_waiter& partner = channel_waiter::of(other);
  try {
    type.move_to_optional(destination, source);
  } catch (...) {
    partner.outcome = attempt::blocked;
    partner.wake();
    throw;
  }
  partner.outcome = attempt::done;
  partner.wake();
}

}  // namespace

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"  // GCC and Clang support it where there is no virtual base.
struct channel_layout {
  static constexpr auto facts = std::to_array<debugger_fact>({
      {"state", offsetof(channel, state_)},
      {"closed", channel_state::closed},
      {"count.shift", channel_state::count_shift},
      {"count.mask", channel_state::most_elements},
      {"capacity", offsetof(channel, capacity_)},
      {"head", offsetof(channel, head_)},
      {"buffer", offsetof(channel, buffer_)},
      {"senders", offsetof(channel, senders_)},
      {"receivers", offsetof(channel, receivers_)},
      {"node.next", offsetof(wait_node, next)},
      {},
  });
};
#pragma GCC diagnostic pop

extern "C" [[gnu::used, gnu::retain, gnu::visibility("default")]] constexpr auto weft_channel_facts =
    channel_layout::facts;

channel* channel::make(const element_type& type, std::uint64_t capacity) {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 46U;
  std::uint64_t bytes = 0;
  if (capacity > channel_state::most_elements || __builtin_mul_overflow(capacity, type.stride, &bytes) ||
      bytes > most_bytes) {
    throw_panic("makechan: size out of range");
  }
  return buffered_channel::allocate(type, capacity);
}

channel::~channel() {
  lock_.await_release();
  for (std::size_t left = type_.destroy != nullptr ? state().count() : 0; left != 0; --left, advance_head()) {
    type_.destroy(slot(0, type_.stride));
  }
}

inline void channel::begin(const channel* self, const char* complaint) noexcept {
  if (bubbles_exist()) {
    begin_operation(self == nullptr || check_ownership(self->bubble_, complaint));
  }
}

void channel::publish(std::size_t count) noexcept {
  constexpr std::uint64_t kept =
      channel_state::closed | channel_state::clocked | channel_state::bubbled | ~(channel_state::one_change - 1);
  state_.store((state_.load(std::memory_order_relaxed) & kept) + channel_state::one_change +
                   count * channel_state::one_element + (senders_.empty() ? 0 : channel_state::senders) +
                   (receivers_.empty() ? 0 : channel_state::receivers),
               std::memory_order_release);
}

void channel::enqueue(wait_queue& queue, wait_node& node) noexcept {
  const channel_state before = state();
  queue.push_back(node);
  publish(before.count());
  if (before.has(channel_state::clocked)) [[unlikely]] {
    receivers_changed();
  }
}

void channel::dequeue(wait_queue& queue, wait_node& node) noexcept {
  if (node.linked()) {
    const channel_state before = state();
    queue.erase(node);
    publish(before.count());
    if (before.has(channel_state::clocked)) [[unlikely]] {
      receivers_changed();
    }
  }
}

bool channel::give_to_receiver(void* source) {
  wait_node* const node = claim_first(receivers_);
  publish(0);
  if (node == nullptr) {
    return false;
  }
  own_stamp own;
  order_.pass(own, channel_waiter::of(*node).stamp);
  const element_type& type = type_;
  lock_.unlock();
  hand_over(type, *node, node->payload, source);
  return true;
}

bool channel::send_locked(void* source) {
  const channel_state before = state();
  if (before.has(channel_state::closed)) [[unlikely]] {
    lock_.unlock();
    race_acquire(close_token());
    throw_panic("send on closed channel");
  }
  if (before.has(channel_state::receivers) && give_to_receiver(source)) {
    return true;
  }
  if (before.count() == capacity_) {
    return false;
  }
  const std::scoped_lock release(std::adopt_lock, lock_);
  type_.move_to_slot(slot(before.count(), type_.stride), source);
  own_stamp own;
  order_.put(own);
  publish(before.count() + 1);
  return true;
}

void channel::receive_from_buffer(void* destination, std::size_t count) {
  wait_queue released;
  {
    const std::scoped_lock release(std::adopt_lock, lock_);
    void* const oldest = slot(0, type_.stride);
    type_.move_to_optional(destination, oldest);
    if (type_.destroy != nullptr) {
      type_.destroy(oldest);
    }
    advance_head();
    --count;
    own_stamp own;
    order_.take(own);
    // The first sender that waits takes the slot. If its move throws, that is its failure, and the next one tries.
    for (wait_node* node = nullptr; count < capacity_ && (node = claim_first(senders_)) != nullptr;) {
      channel_waiter& sender = channel_waiter::of(*node);
      released.push_back(*node);
      try {
        type_.move_to_slot(slot(count, type_.stride), node->payload);
        order_.put(sender.stamp);
        sender.outcome = attempt::done;
        ++count;
      } catch (...) {
        sender.outcome = attempt::blocked;
        sender.failure = std::current_exception();
      }
    }
    publish(count);
  }
  wake_all(released);
}

attempt channel::receive_locked(void* destination) {
  if (state().has(channel_state::clocked)) [[unlikely]] {
    consult_clock();
  }
  const channel_state before = state();
  if (before.count() != 0) {
    receive_from_buffer(destination, before.count());
    return attempt::done;
  }
  if (before.has(channel_state::closed)) {
    race_acquire(close_token());
    lock_.unlock();
    return attempt::closed;
  }
  if (before.has(channel_state::senders)) {
    wait_node* const node = claim_first(senders_);
    publish(0);
    if (node != nullptr) {
      own_stamp own;
      order_.pass(channel_waiter::of(*node).stamp, own);
      const element_type& type = type_;
      lock_.unlock();
      hand_over(type, *node, destination, node->payload);
      return attempt::done;
    }
  }
  return attempt::blocked;
}

/// One send or receive that may wait.
template <bool Sends>
class channel::transfer {
 public:
  using parked = queued<channel_waiter>;

  transfer(channel* core, void* value) noexcept : core_(core), value_(value) {}

  [[nodiscard]] parking start(wait_slot<parked>& slot) const {
    if (core_ == nullptr) [[unlikely]] {
      return {&std::construct_at(&slot.parked, nullptr)->self,
              Sends ? wait_reason::chan_send_nil : wait_reason::chan_receive_nil};
    }
    channel& core = *core_;
    if constexpr (!Sends) {
      if (const channel_state seen = core.state(); seen.has(channel_state::closed) && seen.count() == 0) {
        race_acquire(core.close_token());
        return {};
      }
    }
    core.lock_.lock();
    if (Sends ? core.send_locked(value_) : core.receive_locked(value_) != attempt::blocked) {
      return {};
    }
    parked& own = *std::construct_at(&slot.parked, value_);
    core.enqueue(Sends ? core.senders_ : core.receivers_, own.node);
    core.lock_.unlock();
    return {&own.self, Sends ? wait_reason::chan_send : wait_reason::chan_receive};
  }

  [[nodiscard]] static bool finish(parked& own) { return own.self.succeeded(Sends); }

 private:
  channel* core_;
  void* value_;
};

[[gnu::flatten]] void channel::send(channel* self, void* source) {
  const race_disable_scope hidden;
  begin(self, send_from_outside);
  complete(transfer<true>(self, source));
}

[[gnu::flatten]] void channel::receive(channel* self, void* destination) {
  const race_disable_scope hidden;
  begin(self, receive_from_outside);
  complete(transfer<false>(self, destination));
}

[[gnu::flatten]] bool channel::poll_send(channel* self, void* source, queue_room& room, wait_stage stage) {
  const race_disable_scope hidden;
  if (stage == wait_stage::begin) {
    begin(self, send_from_outside);
  }
  return poll_wait<transfer<true>>(room, stage, self, source);
}

[[gnu::flatten]] bool channel::poll_receive(channel* self, void* destination, queue_room& room, wait_stage stage) {
  const race_disable_scope hidden;
  if (stage == wait_stage::begin) {
    begin(self, receive_from_outside);
  }
  return poll_wait<transfer<false>>(room, stage, self, destination);
}

[[gnu::flatten]] bool channel::try_send(channel* self, void* source) {
  begin(self, send_from_outside);
  return poll_send(self, source);
}

[[gnu::flatten]] attempt channel::try_receive(channel* self, void* destination) {
  begin(self, receive_from_outside);
  return poll_receive(self, destination);
}

[[gnu::flatten]] bool channel::poll_send(channel* self, void* source) {
  const race_disable_scope hidden;
  if (self == nullptr || !self->state().can_send(self->capacity_)) {
    return false;
  }
  self->lock_.lock();
  const bool sent = self->send_locked(source);
  if (!sent) {
    self->lock_.unlock();
  }
  return sent;
}

[[gnu::flatten]] attempt channel::poll_receive(channel* self, void* destination) {
  const race_disable_scope hidden;
  if (self == nullptr) {
    return attempt::blocked;
  }
  if (const channel_state seen = self->state(); seen.count() == 0 && !seen.has(channel_state::clocked)) {
    if (seen.has(channel_state::closed)) {
      race_acquire(self->close_token());
      return attempt::closed;
    }
    if (!seen.has(channel_state::senders)) {
      return attempt::blocked;
    }
  }
  self->lock_.lock();
  const attempt outcome = self->receive_locked(destination);
  if (outcome == attempt::blocked) {
    self->lock_.unlock();
  }
  return outcome;
}

bool channel::shut(wait_queue* held_back) noexcept {
  constexpr int batch = 64;  // Few enough to be in the cache still if they are woken at once.
  const race_disable_scope hidden;
  std::unique_lock hold(lock_);
  const channel_state before = state();
  if (before.has(channel_state::closed)) {
    return false;
  }
  race_release(close_token());
  // The first to be woken may drop the last handle, so keep the channel if there is more than one batch. Senders
  // all go in the first, or a receiver could still take their values.
  wait_queue won = claim_all(senders_);
  bool kept = false;
  for (bool first = true;; first = false) {
    // Each step along a long queue misses the cache, so after the first batch two walks overlap, one from each end.
    for (int i = 0; i < batch && !receivers_.empty(); ++i) {
      wait_node& node = first || i % 2 == 0 ? *receivers_.front() : *receivers_.back();
      receivers_.erase(node);
      if (node.owner->claim(&node)) {
        won.push_back(node);
      }
    }
    const bool more = !receivers_.empty();
    if (first) {
      kept = more && try_retain();
      state_.store(before.bits | channel_state::closed, std::memory_order_release);
    }
    hold.unlock();
    order_before_all(won);
    if (held_back != nullptr) {
      held_back->append(std::exchange(won, {}));
    } else {
      wake_all(std::exchange(won, {}));
    }
    if (!more) {
      break;
    }
    hold.lock();
  }
  if (kept) {
    const race_enable_scope seen;
    release();
  }
  return true;
}

void channel::close(channel* self) {
  begin(self, "close of synctest channel from outside bubble");
  if (self == nullptr) {
    throw_panic("close of nil channel");
  }
  if (!self->shut()) {
    throw_panic("close of closed channel");
  }
}

bool channel::watch_close(wait_node& node) noexcept {
  const race_disable_scope hidden;
  const std::scoped_lock hold(lock_);
  const bool open = !is_closed();
  if (open) {
    enqueue(receivers_, node);
  }
  return open;
}

void channel::unwatch(wait_node& node) noexcept {
  const race_disable_scope hidden;
  const std::scoped_lock hold(lock_);
  dequeue(receivers_, node);
}

}  // namespace weft::detail
