#include "gc/wakeup.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "platform/futex.hpp"
#include "sched/notify.hpp"
#include "weft/platform/detail/cpu.hpp"

namespace weft::detail::managed {
namespace {

using namespace std::chrono_literals;

/// After 20 ms, a thread that waits for this event counts as blocked for the deadlock detector, even with a deadline.
class alignas(cache_line) service_event {
 public:
  void notify() noexcept {
    const std::uint32_t before = state_.exchange(notified);
    if (before == counted) {
      note_thread_woken();
    }
    if (before == asleep || before == counted) {
      platform::futex_wake(&state_);
    }
  }

  void wait(time_point deadline) noexcept {
    const time_point count_at = real_now() + 20ms;
    if (transition(idle, asleep) && !sleep(asleep, std::min(deadline, count_at)) && deadline > count_at &&
        transition(asleep, counted)) {
      note_thread_waiting();
      sleep(counted, deadline);
    }
    if (state_.exchange(idle) == counted) {
      note_thread_woken();
    }
  }

 private:
  static constexpr std::uint32_t idle = 0;
  static constexpr std::uint32_t asleep = 1;
  static constexpr std::uint32_t counted = 2;
  static constexpr std::uint32_t notified = 3;

  bool transition(std::uint32_t from, std::uint32_t to) noexcept { return state_.compare_exchange_strong(from, to); }

  /// False if the deadline passed.
  bool sleep(std::uint32_t state, time_point deadline) noexcept {
    while (state_.load() == state) {
      if (!platform::futex_wait(state_, state, deadline)) {
        return false;
      }
    }
    return true;
  }

  platform::futex state_{idle};
};

constinit std::array<service_event, max_markers> marker_events;
constinit std::atomic<bool> leader_polling{false};

}  // namespace

void wait_for_wakeup(int rank, time_point deadline) noexcept {
  marker_events[static_cast<std::size_t>(rank)].wait(deadline);
}

void wake_marker(int rank) noexcept { marker_events[static_cast<std::size_t>(rank)].notify(); }

bool set_leader_polling(bool polling) noexcept { return leader_polling.exchange(polling); }

bool is_leader_polling() noexcept { return leader_polling.load(); }

}  // namespace weft::detail::managed
