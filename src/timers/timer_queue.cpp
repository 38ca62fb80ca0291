#include "timers/timer_queue.hpp"

#include <algorithm>
#include <array>

#include "weft/base/detail/race.hpp"

namespace weft::detail {

timer_queue* timer_entry::lock_home() noexcept {
  for (;;) {
    timer_queue* const home = home_.load(std::memory_order_acquire);  // Pairs with the move in `arm`.
    if (home == nullptr) {
      return nullptr;
    }
    home->lock_.lock();
    if (home_.load(std::memory_order_acquire) == home) [[likely]] {
      return home;
    }
    home->lock_.unlock();
  }
}

timer_entry::arming timer_entry::arm(timer_queue& preferred, time_point deadline) noexcept {
  timer_queue* home = lock_home();
  if (home == nullptr) {  // The first arming is the creator's, so it has no rival.
    home_.store(&preferred, std::memory_order_release);
    home = lock_home();
  } else if (home != &preferred && !linked()) {
    home_.store(&preferred, std::memory_order_release);
    home->lock_.unlock();
    home = lock_home();
  }
  deadline = std::min(deadline, latest);  // A queue that holds an alarm never looks empty.
  const arming outcome{.was_pending = linked(), .advanced = deadline < home->earliest() ? home : nullptr};
  if (!outcome.was_pending) {
    became_pending();
  }
  home->heap_.set(*this, deadline);
  home->next_batch_ = std::min(home->next_batch_, deadline);
  home->publish_and_unlock();
  return outcome;
}

bool timer_entry::disarm() noexcept {
  const race_disable_scope hidden;
  timer_queue* const home = lock_home();
  if (home == nullptr) {
    return false;
  }
  const bool was_pending = linked();
  if (was_pending) {
    home->heap_.erase(*this);
  }
  home->publish_and_unlock();
  return was_pending;
}

inline bool timer_queue::fire(heap_entry& due, time_point now) noexcept {
  const time_point again = static_cast<timer_entry&>(due).fire(now);
  if (again != never) {
    heap_.set(due, again);
  }
  return again > now;
}

void timer_queue::run(time_point now) noexcept {
  constexpr int batch = 128;
  lock_.lock();
  int fired = 0;
  for (; fired < batch; ++fired) {
    heap_entry* const due = heap_.pop_due(now);
    if (due == nullptr || !fire(*due, now)) {
      break;
    }
  }
  if (precision_ == timer_precision::batched) {
    plan_next_batch(now, fired);
  }
  publish_and_unlock();
}

void timer_queue::run_one(time_point now, std::uint64_t choice) noexcept {
  std::array<heap_entry*, 8> due{};
  std::size_t count = 0;
  lock_.lock();
  while (count < due.size() && (due[count] = heap_.pop_due(now)) != nullptr) {
    ++count;
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (i == choice % count) {
      fire(*due[i], now);
    } else {
      heap_.set(*due[i], due[i]->due_at);
    }
  }
  publish_and_unlock();
}

void timer_queue::empty_into(timer_queue& other) noexcept {
  const race_disable_scope hidden;
  lock_.lock();
  other.lock_.lock();
  while (heap_entry* const entry = heap_.pop_due(never)) {
    other.heap_.set(*entry, entry->due_at);
    static_cast<timer_entry*>(entry)->home_.store(&other, std::memory_order_release);
  }
  heap_ = {};
  other.publish_and_unlock();
  publish_and_unlock();
}

void timer_queue::plan_next_batch(time_point now, int fired) noexcept {
  constexpr duration grid = std::chrono::microseconds(250);
  constexpr duration window = 4 * grid;
  constexpr int many = 16;
  if (now - counting_from_ > window) {
    counting_from_ = now;
    fired_lately_ = 0;
  }
  fired_lately_ = std::min(fired_lately_ + fired, many);
  const time_point next = heap_.earliest();
  const time_point point = now + (grid - now.time_since_epoch() % grid);
  next_batch_ = fired_lately_ == many && next > now && next < point ? point : time_point();
}

void timer_queue::publish_and_unlock() noexcept {
  earliest_.store(std::max(heap_.earliest(), next_batch_), std::memory_order_relaxed);
  lock_.unlock();
}

}  // namespace weft::detail
