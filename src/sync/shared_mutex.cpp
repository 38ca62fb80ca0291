// With no writer about, the readers inside number the sum of the counters. A reader may leave through another counter
// than it came by, so once there are shards a single counter means nothing, and may be negative. The first stays at or
// above zero, unless somebody unlocks once too often.
//
// A writer closes each counter and gathers what they held in `collected_`. What is added to a closed counter is
// ignored: a reader that finds one closed on its way in waits, and on its way out takes itself off `collected_`. The
// flag is in the same word as the count, so a reader that finds its counter open never touches the mutex again, and
// whoever comes next may destroy it.
#include "weft/sync/shared_mutex.hpp"

#include <mutex>
#include <new>
#include <span>

#include "sched/stackless.hpp"
#include "sync/contention.hpp"
#include "sync/spin.hpp"
#include "weft/sched/go.hpp"

namespace weft {

using detail::wait_reason;

namespace {

constexpr int looks = 60;

}  // namespace

shared_mutex::~shared_mutex() {
  guard_.await_release();
  delete[] shards_.load(std::memory_order_relaxed);
}

void shared_mutex::note_overlap(std::int64_t before) noexcept {
  constexpr std::uint8_t often = 32;
  const auto seen = static_cast<std::uint8_t>(overlaps_.load(std::memory_order_relaxed) + 1);
  overlaps_.store(seen, std::memory_order_relaxed);
  if (seen != often || (before & closed) != 0 || detail::shard_count() == 1) {
    return;
  }
  auto* made = new (std::nothrow) shard[detail::shard_count()];
  {
    const std::scoped_lock hold(guard_);
    if (made != nullptr && phase_.load(std::memory_order_relaxed) == phase::reading &&
        shards_.load(std::memory_order_relaxed) == nullptr) {
      shard_mask_ = static_cast<std::uint8_t>(detail::shard_count() - 1);
      shards_.store(std::exchange(made, nullptr), std::memory_order_release);
    }
  }
  delete[] made;
}

void shared_mutex::close_counters() noexcept {
  std::int64_t total = first_.exchange(closed, std::memory_order_acquire);
  if (shard* const all = shards_.load(std::memory_order_relaxed)) {
    for (shard& one : std::span(all, shard_mask_ + 1U)) {
      total += one.readers.exchange(closed, std::memory_order_acquire);
    }
  }
  collected_ = total / one_reader;
  if (total < 0) {
    detail::fatal("sync: RUnlock of unlocked RWMutex");
  }
  phase_.store(total == 0 ? phase::writing : phase::draining, std::memory_order_relaxed);
  overlaps_.store(0, std::memory_order_relaxed);
}

void shared_mutex::open_counters() noexcept {
  first_.store(collected_ * one_reader, std::memory_order_release);
  if (shard* const all = shards_.load(std::memory_order_relaxed)) {
    for (shard& one : std::span(all, shard_mask_ + 1U)) {
      one.readers.store(0, std::memory_order_release);
    }
  }
  phase_.store(phase::reading, std::memory_order_relaxed);
}

bool shared_mutex::must_wait_for_readers() noexcept {
  guard_.lock();
  close_counters();
  if (phase_.load(std::memory_order_relaxed) == phase::draining) {
    guard_.unlock();
    detail::spin_briefly(looks, [this] { return phase_.load(std::memory_order_relaxed) == phase::writing; });
    guard_.lock();
  }
  if (phase_.load(std::memory_order_relaxed) == phase::draining) {
    phase_.store(phase::stalled, std::memory_order_relaxed);
    return true;
  }
  guard_.unlock();
  return false;
}

class shared_mutex::writer_wait {
 public:
  using parked = detail::queued<>;

  explicit writer_wait(shared_mutex& target) noexcept : mutex_(target) {}

  [[nodiscard]] detail::parking start(detail::wait_slot<parked>& slot) const noexcept {
    if (mutex_.must_wait_for_readers()) {
      return park_in_queue(slot, mutex_.writer_, mutex_.guard_, wait_reason::shared_mutex_lock,
                           detail::lock_wait_stamp());
    }
    return {};
  }

  [[nodiscard]] bool finish(const parked& /*own*/) const noexcept {
    mutex_.phase_.store(phase::writing, std::memory_order_relaxed);
    return true;
  }

 private:
  shared_mutex& mutex_;
};

void shared_mutex::lock() noexcept {
  writers_.lock();
  const detail::race_disable_scope hidden;
  detail::complete(writer_wait(*this));
  detail::race_acquire(readers_token());
}

bool shared_mutex::poll_drain(detail::queue_room& room, detail::wait_stage stage) noexcept {
  const detail::race_disable_scope hidden;
  return detail::race_acquire_if(detail::poll_wait<writer_wait>(room, stage, *this), readers_token());
}

bool shared_mutex::try_lock() noexcept {
  const detail::race_disable_scope hidden;
  if (!writers_.try_lock()) {
    return false;
  }
  const std::scoped_lock hold(guard_);
  close_counters();
  if (phase_.load(std::memory_order_relaxed) == phase::writing) {
    detail::race_acquire(readers_token());
    return true;
  }
  open_counters();
  writers_.unlock();
  return false;
}

void shared_mutex::unlock() noexcept {
  detail::scheduling_point();
  detail::race_release(writers_token());
  const detail::race_disable_scope hidden;
  guard_.lock();
  if (phase_.load(std::memory_order_relaxed) != phase::writing) {
    detail::fatal("sync: Unlock of unlocked RWMutex");
  }
  const detail::wait_queue admitted = std::exchange(readers_, {});
  for (const detail::wait_node* node = admitted.front(); node != nullptr; node = node->next) {
    ++collected_;
  }
  open_counters();
  writers_.unlock();
  guard_.unlock();
  detail::admit_all(admitted);
}

// A reader that is admitted while parked keeps the next writer waiting until it runs, and then parks behind that writer
// in its turn. Such a convoy would never end by itself. So a reader queues only as a last resort: it spins for a brief
// writer, and yields, a limited number of times, to one that has yet to get in and to the readers that it is waiting
// for.
bool shared_mutex::outlast_writer() noexcept {
  constexpr int most_yields = 32;
  const auto is_open = [this] { return (own_counter().load(std::memory_order_relaxed) & closed) == 0; };
  for (int yields = 0; yields < most_yields && !is_open(); ++yields) {
    if (!detail::has_other_work() || phase_.load(std::memory_order_relaxed) != phase::stalled) {
      if (detail::spin_briefly(looks, is_open) || phase_.load(std::memory_order_relaxed) == phase::writing) {
        break;
      }
    }
    yield();
  }
  return is_open() && try_lock_shared();
}

bool shared_mutex::must_wait_for_writer() noexcept {
  if (max_procs() > 1 && !detail::in_seeded_bubble() && outlast_writer()) {
    return false;
  }
  do {
    guard_.lock();
    if (phase_.load(std::memory_order_relaxed) != phase::reading) {
      return true;
    }
    guard_.unlock();
  } while (!try_lock_shared());
  return false;
}

class shared_mutex::reader_wait {
 public:
  using parked = detail::queued<>;

  explicit reader_wait(shared_mutex& target) noexcept : mutex_(target) {}

  [[nodiscard]] detail::parking start(detail::wait_slot<parked>& slot) const noexcept {
    if (mutex_.must_wait_for_writer()) {
      return park_in_queue(slot, mutex_.readers_, mutex_.guard_, wait_reason::shared_mutex_lock_shared,
                           detail::lock_wait_stamp());
    }
    return {};
  }
  [[nodiscard]] static bool finish(const parked& /*own*/) noexcept { return true; }

 private:
  shared_mutex& mutex_;
};

void shared_mutex::wait_for_writer() noexcept {
  const detail::race_disable_scope hidden;
  detail::complete(reader_wait(*this));
  detail::race_acquire(writers_token());
}

bool shared_mutex::poll_lock_shared(detail::queue_room& room, detail::wait_stage stage) noexcept {
  const detail::race_disable_scope hidden;
  return detail::race_acquire_if(detail::poll_wait<reader_wait>(room, stage, *this), writers_token());
}

void shared_mutex::depart(std::int64_t before) noexcept {
  if ((before & closed) == 0) {
    detail::fatal("sync: RUnlock of unlocked RWMutex");
  }
  std::unique_lock hold(guard_);
  const phase present = phase_.load(std::memory_order_relaxed);
  if (present == phase::reading) {  // A `try_lock` had it closed for a moment.
    shard* const all = shards_.load(std::memory_order_relaxed);
    (all != nullptr ? all->readers : first_).fetch_sub(one_reader, std::memory_order_release);
  } else if (--collected_ < 0) {
    detail::fatal("sync: RUnlock of unlocked RWMutex");
  } else if (collected_ == 0 && present == phase::draining) {
    phase_.store(phase::writing, std::memory_order_relaxed);
  } else if (collected_ == 0) {
    const detail::wait_queue writer = std::exchange(writer_, {});
    hold.unlock();
    detail::admit_all(writer);
  }
}

}  // namespace weft
