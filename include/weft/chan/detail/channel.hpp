// A channel, with its element type erased.
//
// One lock guards it. Outside the lock:
//   - Receivers wait only while the buffer is empty, and senders only while it is full.
//   - `state_` is an exact summary, written once by each change. So one load tells whether an operation could go on,
//     and two equal loads tell that nothing happened in between.
//
// A move that throws leaves the value where it was. The exception goes to the side whose operation it fails.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>

#include "weft/base/detail/ref.hpp"
#include "weft/chan/detail/channel_order.hpp"
#include "weft/platform/detail/spin_lock.hpp"
#include "weft/sched/detail/bubble.hpp"
#include "weft/sched/detail/stackless.hpp"
#include "weft/sched/detail/wait_queue.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// What a `chan<void>` carries.
struct unit {};

template <class T>
using element_of = std::conditional_t<std::is_void_v<T>, unit, T>;

struct element_type {
  std::size_t stride;  ///< Zero if the elements take no room.
  std::size_t alignment;
  void (*move_to_slot)(void* slot, void* source);
  void (*move_to_optional)(void* optional, void* source);
  void (*destroy)(void* element) noexcept;  ///< Null if there is nothing to do.
};

template <std::move_constructible T>
struct element_traits {
  static constexpr std::size_t stride = std::is_same_v<T, unit> ? 0 : sizeof(T);

  static void move_to_slot(void* slot, void* source) {
    if constexpr (stride != 0) {
      const race_enable_sync_scope seen;
      ::new (slot) T(std::move(*static_cast<T*>(source)));
    }
  }
  static void move_to_optional(void* optional, void* source) {
    const race_enable_sync_scope seen;
    static_cast<std::optional<T>*>(optional)->emplace(std::move(*static_cast<T*>(source)));
  }
  static void destroy(void* element) noexcept {
    const race_enable_sync_scope seen;
    std::destroy_at(static_cast<T*>(element));
  }

  static constexpr element_type type{stride, alignof(T), move_to_slot, move_to_optional,
                                     std::is_trivially_destructible_v<T> ? nullptr : destroy};
};

enum class attempt : std::uint8_t { done, closed, blocked };

/// One reading of a channel's state.
struct channel_state {
  static constexpr std::uint64_t closed = 1;
  static constexpr std::uint64_t senders = 2;
  static constexpr std::uint64_t receivers = 4;
  static constexpr std::uint64_t clocked = 8;   ///< Time fills it, when somebody looks.
  static constexpr std::uint64_t bubbled = 16;  ///< It was made in a `synctest` bubble, and has no inline path.
  static constexpr unsigned count_shift = 5;
  static constexpr std::uint64_t one_element = std::uint64_t{1} << count_shift;
  static constexpr std::uint64_t most_elements = (std::uint64_t{1} << 39U) - 1;
  static constexpr std::uint64_t one_change = (most_elements + 1) << count_shift;  ///< The rest counts changes.

  [[nodiscard]] bool has(std::uint64_t flags) const noexcept { return (bits & flags) != 0; }
  [[nodiscard]] std::size_t count() const noexcept { return bits >> count_shift & most_elements; }
  [[nodiscard]] bool can_receive() const noexcept { return count() != 0 || has(senders | closed); }
  [[nodiscard]] bool can_send(std::size_t capacity) const noexcept {
    return count() < capacity || has(receivers | closed);
  }

  std::uint64_t bits;
};

class channel : public counted {
 public:
  /// Panics if the capacity is out of range.
  [[nodiscard]] static channel* make(const element_type& type, std::uint64_t capacity);

  // These take the place of member functions because the channel may be null, which is nil. A `source` is an element,
  // which is moved from only if it is sent. A `destination` is an empty `std::optional`, and stays so after a close.
  static void send(channel* self, void* source);
  static void receive(channel* self, void* destination);
  [[nodiscard]] static bool try_send(channel* self, void* source);
  [[nodiscard]] static attempt try_receive(channel* self, void* destination);
  static void close(channel* self);

  // `send` and `receive` for a task. False if it must park, and then call again.
  [[nodiscard]] static bool poll_send(channel* self, void* source, queue_room& room, wait_stage stage);
  [[nodiscard]] static bool poll_receive(channel* self, void* destination, queue_room& room, wait_stage stage);

  /// The acquire pairs with the store of each change, so seeing a close is enough to order what follows.
  [[nodiscard]] channel_state state() const noexcept { return {state_.load(std::memory_order_acquire)}; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  /// True orders the caller after the close.
  [[nodiscard]] bool is_closed() const noexcept {
    return race_acquire_if(state().has(channel_state::closed), close_token());
  }

  /// The common case of `send`, inline: the buffer has room and nobody waits. False, with nothing done, otherwise.
  template <class T>
  [[nodiscard]] bool send_quickly(T& source) noexcept {
    return change_quickly(
        [this](channel_state s) {
          return s.count() < capacity_ &&
                 !s.has(channel_state::receivers | channel_state::closed | channel_state::bubbled);
        },
        [&](channel_state s) {
          element_traits<T>::move_to_slot(slot(s.count(), element_traits<T>::stride), std::addressof(source));
          return s.bits + channel_state::one_element;
        });
  }

  template <class T>
  [[nodiscard]] bool receive_quickly(std::optional<T>& destination) noexcept {
    return change_quickly(
        [](channel_state s) { return s.count() != 0 && !s.has(channel_state::senders | channel_state::bubbled); },
        [&](channel_state s) {
          void* const oldest = slot(0, element_traits<T>::stride);
          element_traits<T>::move_to_optional(&destination, oldest);
          element_traits<T>::destroy(oldest);
          advance_head();
          return s.bits - channel_state::one_element;
        });
  }

  /// Has a wait of another kind end when the channel is closed. False, with nothing done, if it is closed already.
  /// Only for a channel that nothing is sent on.
  [[nodiscard]] bool watch_close(wait_node& node) noexcept;
  void unwatch(wait_node& node) noexcept;

 protected:
  channel(const element_type& type, std::size_t capacity, void* buffer, std::uint64_t flags = 0) noexcept
      : bubble_(own_bubble()),
        state_(flags | (bubble_ != 0 ? channel_state::bubbled : 0)),
        capacity_(capacity),
        buffer_(static_cast<std::byte*>(buffer)),
        type_(type),
        order_(capacity) {}
  ~channel() override;

  /// False if it was closed already. Given `held_back`, it leaves the waiters there, won, for the caller to wake.
  bool shut(wait_queue* held_back = nullptr) noexcept;

  /// Publishes the state, with this many elements in the buffer.
  void publish(std::size_t count) noexcept;

  /// Under the lock, which it releases: gives `source` to the first receiver. False, still locked, if none waits.
  [[nodiscard]] bool give_to_receiver(void* source);

  /// For a clocked channel, under the lock or before it is shared.
  void note_timer_set() noexcept { order_.set_timer(); }

  // Hidden from ThreadSanitizer, like all that they guard.
  spin_lock lock_;
  const bubble_id bubble_;  ///< Where it was made.
  wait_queue receivers_;

 private:
  friend class selection;
  friend struct channel_layout;
  template <bool Sends>
  class transfer;

  /// What every operation does first, for `synctest`.
  static void begin(const channel* self, const char* complaint) noexcept;
  // `try_send` and `try_receive` without that.
  [[nodiscard]] static bool poll_send(channel* self, void* source);
  [[nodiscard]] static attempt poll_receive(channel* self, void* destination);

  // For a clocked channel, under the lock: fill the buffer if the time has come; learn that `receivers_` has changed.
  virtual void consult_clock() noexcept {}
  virtual void receivers_changed() noexcept {}

  // Under the lock, which they release unless they return `blocked`.
  [[nodiscard]] bool send_locked(void* source);
  [[nodiscard]] attempt receive_locked(void* destination);
  void receive_from_buffer(void* destination, std::size_t count);

  // Under the lock.
  void enqueue(wait_queue& queue, wait_node& node) noexcept;
  void dequeue(wait_queue& queue, wait_node& node) noexcept;

  template <std::predicate<channel_state> Applies, std::invocable<channel_state> Change>
  [[gnu::always_inline]] bool change_quickly(Applies applies, Change change) noexcept {
    if (race_detector || !applies(channel_state{state_.load(std::memory_order_relaxed)})) {
      return false;
    }
    lock_.lock();
    const channel_state present{state_.load(std::memory_order_relaxed)};
    const bool applied = applies(present);
    if (applied) [[likely]] {
      state_.store(change(present) + channel_state::one_change, std::memory_order_release);
    }
    lock_.unlock();
    return applied;
  }

  [[nodiscard]] const void* close_token() const noexcept { return &head_; }

  /// The slot that is `offset` after the oldest.
  [[nodiscard]] void* slot(std::size_t offset, std::size_t stride) const noexcept {
    const std::size_t index = head_ + offset;
    return buffer_ + (index < capacity_ ? index : index - capacity_) * stride;
  }

  void advance_head() noexcept { head_ = head_ + 1 == capacity_ ? 0 : head_ + 1; }

  wait_queue senders_;
  std::atomic<std::uint64_t> state_;
  std::size_t head_ = 0;
  const std::size_t capacity_;
  std::byte* const buffer_;
  const element_type& type_;
  [[no_unique_address]] channel_order order_;
};

template <class T>
[[nodiscard, gnu::always_inline]] inline bool try_send_quickly(channel* core, T& source) noexcept {
  if constexpr (std::is_nothrow_move_constructible_v<T>) {
    return core != nullptr && core->send_quickly(source);
  }
  return false;
}

template <class T>
[[nodiscard, gnu::always_inline]] inline bool try_receive_quickly(channel* core,
                                                                  std::optional<T>& destination) noexcept {
  if constexpr (std::is_nothrow_move_constructible_v<T>) {
    return core != nullptr && core->receive_quickly(destination);
  }
  return false;
}

template <class T>
[[gnu::always_inline]] inline void send_to(channel* core, T& source) {
  if (!try_send_quickly(core, source)) {
    channel::send(core, std::addressof(source));
  }
}

template <class T>
[[gnu::always_inline]] inline void receive_from(channel* core, std::optional<T>& destination) {
  if (!try_receive_quickly(core, destination)) {
    channel::receive(core, &destination);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
