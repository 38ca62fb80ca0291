// Pools are aged from the housekeeper's chores rather than from a timer, which would rule out deadlock reports. The
// objects' destructors are the program's code, so they run on a goroutine.
#include "weft/sync/pool.hpp"

#include "sched/notify.hpp"
#include "sched/scheduler.hpp"
#include "sched/spawn.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {

class ager {
 public:
  static void add(aging& contents) noexcept {
    [[maybe_unused]] static const bool installed = (add_periodic_task(periodic_task), true);
    ensure_started();
    {
      const std::scoped_lock hold(lock);
      waiting.push_back(contents);
    }
    request_periodic_tasks();
  }

 private:
  static bool periodic_task() noexcept {
    constinit static bool rested = false;
    rested = !rested;
    bool any = false;
    {
      const std::scoped_lock hold(lock);
      any = !waiting.empty();
    }
    if (any && !rested) {
      start_goroutine(age_all, nullptr);
    }
    return any;
  }

  static void age_all(closure_storage& /*unused*/) {
    lock.lock();
    list<aging> all = std::exchange(waiting, {});
    lock.unlock();
    while (aging* const contents = all.pop_front()) {
      start_goroutine(age_pool, contents);  // One each, since a destructor may block.
    }
  }

  static void age_pool(closure_storage& storage) {
    const ref contents(started_with<aging>(storage));
    contents->enlisted_.store(false);  // First: the shards' locks then show this to whoever adds after the aging.
    if (contents->take_turn_at_aging()) {
      contents->enlist();
    }
  }

  static inline constinit spin_lock lock;
  static inline constinit list<aging> waiting;
};

bool aging::take_turn_at_aging() noexcept {
  const std::unique_lock hold(turn_, std::try_to_lock);
  if (!hold) {
    return true;  // A destructor is taking long, which must not hold up the other pools.
  }
  turn_holder_.store(goroutine_id(), std::memory_order_relaxed);
  const bool any_left = age();
  turn_holder_.store(0, std::memory_order_relaxed);
  return any_left;
}

void aging::clear() noexcept {
  std::unique_lock hold(turn_, std::defer_lock);
  if (const std::uint64_t self = goroutine_id(); self == 0 || turn_holder_.load(std::memory_order_relaxed) != self) {
    hold.lock();
  }
  age();
  age();
}

void aging::enlist_slowly() noexcept {
  if (!enlisted_.exchange(true)) {
    retain();
    ager::add(*this);
  }
}

}  // namespace weft::detail
