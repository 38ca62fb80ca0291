// A descriptor that many goroutines use, with deadlines, and that may be closed under them.
//
// Each direction has one *turn*. An operation holds it from its first call to its last, so reads are serialised, and so
// are writes. The others queue for it in order, and only the holder waits for the poller.
//
// Events are edges, and a side's `ready` remembers one. The holder takes the flag *before* each call. If the call
// would block, an event that came since has set the flag again, and any later one finds the holder waiting. If the
// call went through, the holder puts the flag back when it leaves, unless it knows that it has drained the input.
// So an operation may wait before it has made any call. Its event may then be on the way when its time runs out, and
// it makes that call before it gives up.
//
// The number is released by whoever leaves last once the descriptor is closed, so no call ever reaches a later owner
// of that number. The slot's lock guards everything.
#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>

#include "io/poller.hpp"
#include "weft/base/detail/race.hpp"
#include "weft/base/panic.hpp"
#include "weft/context/context.hpp"
#include "weft/io/detail/stream.hpp"

namespace weft::detail {

/// Whether a call on a descriptor is sure to return soon.
enum class call_length : bool { bounded, unbounded };

/// As in Go, ThreadSanitizer takes each write to happen before every later read, since any two descriptors may be
/// connected. So does a close, which a reader sees as the end.
inline constinit char io_token = 0;

class descriptor final : event_listener, immovable {
 public:
  class turn;

  explicit descriptor(platform::owned_descriptor number);
  ~descriptor();

  /// Wakes the waiters, whose operations fail. If calls are bounded, the number is free by the time it returns.
  result<void> close(call_length calls = call_length::bounded);

  /// `never` clears it.
  result<void> set_deadline(direction way, time_point deadline);

  /// -1 once it is closed.
  [[nodiscard]] int native_handle() const noexcept;

  /// Calls `call` with the number, which stays open meanwhile. It takes no turn, and has no deadline.
  template <std::invocable<int> Call>
  std::invoke_result_t<Call, int> use(Call call) {
    if (!begin_use()) {
      return errc::closed;
    }
    const defer leave{[this] {
      slot_.lock.lock();
      end_use();
    }};
    return call(number_);
  }

  /// Takes a turn, and repeats `attempt` with the number until that does not fail with `would_block`.
  template <std::invocable<int> Attempt>
  std::invoke_result_t<Attempt, int> perform(const context& ctx, direction way, Attempt attempt);

  /// For a task: takes a turn, and repeats `step` with the turn and the number until that returns true or fails with
  /// another error than `would_block`. False if the task must park, and call this again.
  template <std::invocable<turn&, int> Step>
  [[nodiscard]] bool poll_steps(readiness_request& request, wait_stage stage, Step step);

  /// Waits until a call in this direction would not block.
  result<void> await_readiness(const context& ctx, direction way);
  /// The same for a task. False if that must park, and call this again.
  [[nodiscard]] bool poll_readiness(readiness_request& request, wait_stage stage);

  /// Whether the poller has reported an end, an error or urgent data.
  [[nodiscard]] bool has_irregular_event() const noexcept;

 private:
  class turn_operation;

  struct side {
    time_point deadline = never;
    wait_queue holder;  ///< While it waits for an event.
    wait_queue queued;  ///< For the turn. Each payload is a bool, which is set to hand the turn over.
    bool taken = false;
    bool ready = true;
  };

  wait_queue on_event(const platform::poll_event& event) noexcept override;

  [[nodiscard]] side& side_of(direction way) noexcept { return sides_[static_cast<std::size_t>(way)]; }
  [[nodiscard]] bool begin_use() noexcept;
  /// Under the lock, which it releases.
  void end_use() noexcept;
  /// Likewise. Closes the number, and wakes a `close` that waits for that.
  result<void> release_number() noexcept;

  descriptor_slot& slot_;
  const int number_;
  int users_ = 0;  ///< Turns that are taken, and calls of `use`.
  bool closed_ = false;
  bool irregular_ = false;
  poll_registration registration_;
  std::array<side, 2> sides_;
  wait_queue closer_;
};

/// One operation. It takes the turn with its first attempt, and keeps it until it goes.
class descriptor::turn : immovable {
 public:
  turn(descriptor& owner, const context& ctx, direction way) noexcept : owner_(owner), ctx_(ctx), way_(way) {}
  ~turn();

  /// Repeats `attempt` with the number until that does not fail with `would_block`. Before each, it fails if the
  /// descriptor is closed, the context is cancelled or the deadline has passed.
  template <std::invocable<int> Attempt>
  std::invoke_result_t<Attempt, int> retry(Attempt attempt) {
    for (;;) {
      if (error failure = await()) {
        return failure;
      }
      if (auto outcome = make_attempt(attempt); outcome || outcome.error() != platform::would_block) {
        return outcome;
      }
    }
  }

  /// The last call took all that there was, so the next operation should wait for an event before it tries.
  void note_drained() noexcept { ready_ = false; }

 private:
  friend descriptor;

  enum class progress : std::uint8_t { fresh, waited_untried, tried };

  /// Returns the queue to wait in, with the lock held. Or else null: it is time for an attempt, or it has failed.
  [[nodiscard]] wait_queue* advance(error& failure);
  [[nodiscard]] error await();
  [[nodiscard]] bool await_directly() noexcept;
  /// `await` for a task. False if that must park, and call this again.
  [[nodiscard]] bool poll_await(readiness_request& request, wait_stage stage);

  template <std::invocable<int> Attempt>
  std::invoke_result_t<Attempt, int> make_attempt(Attempt& attempt) {
    if (way_ == direction::write) {
      race_release(&io_token);
    }
    auto outcome = attempt(owner_.number_);
    if (!outcome && outcome.error() == platform::would_block) {
      ready_ = false;
    } else if (way_ == direction::read) {
      race_acquire(&io_token);
    }
    return outcome;
  }

  descriptor& owner_;
  const context& ctx_;
  const direction way_;
  bool held_ = false;
  bool ready_ = false;            ///< The side's flag, while this has it.
  bool waited_directly_ = false;  ///< Only once, since a descriptor may look ready and yet block.
  progress progress_ = progress::fresh;
  std::optional<awaiting_events> awaiting_;
  time_point deadline_ = never;  ///< The side's, when this last had the lock.
};

template <std::invocable<int> Attempt>
std::invoke_result_t<Attempt, int> descriptor::perform(const context& ctx, direction way, Attempt attempt) {
  return turn(*this, ctx, way).retry(attempt);
}

template <std::invocable<descriptor::turn&, int> Step>
bool descriptor::poll_steps(readiness_request& request, wait_stage stage, Step step) {
  static_assert(sizeof(turn) <= sizeof request.turn);
  void* const memory = request.turn.bytes;
  turn* const own = stage == wait_stage::begin ? ::new (memory) turn(*this, request.ctx, request.way)
                                               : std::launder(static_cast<turn*>(memory));
  bool parks = false;
  const defer leave{[&] {
    if (!parks) {
      std::destroy_at(own);
    }
  }};
  const auto attempt = [&](int number) -> result<bool> { return step(*own, number); };
  for (;; stage = wait_stage::begin) {
    parks = !own->poll_await(request, stage);
    if (parks || request.failure) {
      return !parks;
    }
    const result<bool> is_complete = own->make_attempt(attempt);
    if (is_complete ? *is_complete : is_complete.error() != platform::would_block) {
      request.failure = is_complete.error();
      return true;
    }
  }
}

[[nodiscard]] constexpr platform::readiness readiness_for(direction way) noexcept {
  return {.read = way == direction::read, .write = way == direction::write};
}

}  // namespace weft::detail
