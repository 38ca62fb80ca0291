#include "sched/bubble.hpp"

#include <algorithm>
#include <mutex>

#include "events/observers.hpp"

namespace weft::detail {
namespace {

struct bubble_registry {
  spin_lock lock;
  list<bubble_registration> running;
  bubble_id last_id = 0;
};
constinit bubble_registry bubbles;

bool is_running(bubble_id id) noexcept {
  const std::scoped_lock guard(bubbles.lock);
  const bubble_registration* one = bubbles.running.front();
  while (one != nullptr && one->id() != id) {
    one = one->next;
  }
  return one != nullptr;
}

time_point callers_time() noexcept {
  const bubble_member* const member = find_own_member();
  return member != nullptr ? member->now() : real_now();
}

/// Under the registry's lock. Relaxed: only a bubble's goroutines need to see it, and whoever wakes one.
void set_bubble_hooks(bool on) noexcept {
  observer_state.read_bubble_clock.store(callers_time, std::memory_order_relaxed);
  observers.set(observer::bubble, on);
}

}  // namespace

bubble_registration::bubble_registration() noexcept {
  const std::scoped_lock guard(bubbles.lock);
  id_ = bubbles.last_id = std::max<bubble_id>(bubbles.last_id + 1, 1);
  bubbles.running.push_back(*this);
  set_bubble_hooks(true);
}

bubble_registration::~bubble_registration() {
  const std::scoped_lock guard(bubbles.lock);
  bubbles.running.erase(*this);
  set_bubble_hooks(!bubbles.running.empty());
}

bubble_member* find_own_member() noexcept {
  const machine* const m = this_machine();
  return m != nullptr && !m->ownership.is_nonpreemptible() && m->current != nullptr ? member_of(*m->current) : nullptr;
}

bubble_id find_own_bubble() noexcept {
  const bubble_member* const member = find_own_member();
  return member != nullptr ? member->bubble : 0;
}

bool try_yield_schedule_token(yield_reason offer) noexcept {
  bubble_member* const member = find_own_member();
  if (member == nullptr || !member->seeded || member->holds_schedule_token ||
      this_thread_state().holds_lock.load(std::memory_order_relaxed)) {
    return false;
  }
  member->yield_schedule_token(offer);
  return true;
}

void reach_scheduling_point() noexcept { begin_operation(true); }

void begin_operation(bool all_own) noexcept {
  if (bubble_member* const member = find_own_member()) {
    member->involves_outside = !all_own;
    try_yield_schedule_token(yield_reason::operation);
  }
}

bool check_ownership(bubble_id owner, const char* error_message) noexcept {
  const bool same_side = owner == find_own_bubble();
  if (!same_side && owner != 0 && is_running(owner)) {
    fatal(error_message);
  }
  return same_side;
}

void completion::goroutine_failed(const std::exception_ptr& exception) noexcept {
  if (bubble_member* const member = own_member()) {
    member->fail(exception);
  } else {
    die_of_panic(exception);
  }
}

}  // namespace weft::detail
