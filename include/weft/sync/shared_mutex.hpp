#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/sched/detail/shard.hpp"
#include "weft/sync/mutex.hpp"

#pragma GCC visibility push(default)

namespace weft {

/// Go's `sync.RWMutex`. A waiting writer keeps new readers out, so read locks do not nest, and an `unlock` admits all
/// parked readers before the next writer. Once readers overlap often, each core counts its own, and they stop
/// sharing a cache line.
class shared_mutex : detail::immovable {
 public:
  constexpr shared_mutex() noexcept = default;
  ~shared_mutex();

  void lock() noexcept;
  [[nodiscard]] bool try_lock() noexcept;
  void unlock() noexcept;

  void lock_shared() noexcept {
    if (!try_lock_shared()) [[unlikely]] {
      wait_for_writer();
    }
  }

  [[nodiscard]] bool try_lock_shared() noexcept {
    detail::scheduling_point();
    const detail::race_disable_scope hidden;
    counter& own = own_counter();
    const std::int64_t before = own.fetch_add(one_reader, std::memory_order_acquire);
    if (before != 0 && &own == &first_) [[unlikely]] {
      note_overlap(before);
    }
    return detail::race_acquire_if((before & closed) == 0, writers_token());
  }

  void unlock_shared() noexcept {
    detail::scheduling_point();
    detail::race_release(readers_token());
    const detail::race_disable_scope hidden;
    counter& own = own_counter();
    const std::int64_t before = own.fetch_sub(one_reader, std::memory_order_release);
    if ((before & closed) != 0 || (before <= 0 && &own == &first_)) [[unlikely]] {
      depart(before);
    }
  }

 private:
  friend detail::task_access;
  class reader_wait;
  class writer_wait;

  using counter = std::atomic<std::int64_t>;
  static constexpr std::int64_t closed = 1;
  static constexpr std::int64_t one_reader = 2;

  struct alignas(detail::cache_line) shard {
    counter readers{0};
  };

  enum class phase : std::uint8_t {
    reading,
    draining,  ///< A writer spins until the readers have left,
    stalled,   ///< or has parked, and has yet to run again. It ends this phase itself, without the guard.
    writing,
  };

  [[nodiscard]] counter& own_counter() noexcept {
    shard* const all = shards_.load(std::memory_order_acquire);  // Pairs with the store in `note_overlap`.
    return all == nullptr ? first_ : all[detail::shard_hint() & shard_mask_].readers;
  }

  // What each kind releases to. Readers do not acquire their own, so a write under a read lock is a reported race.
  [[nodiscard]] const void* readers_token() const noexcept { return &readers_; }
  [[nodiscard]] const void* writers_token() const noexcept { return &writer_; }

  void note_overlap(std::int64_t before) noexcept;
  void wait_for_writer() noexcept;
  [[nodiscard]] bool outlast_writer() noexcept;
  /// These two return true with the guard held. A writer calls the first once it has `writers_`.
  [[nodiscard]] bool must_wait_for_readers() noexcept;
  [[nodiscard]] bool must_wait_for_writer() noexcept;
  [[nodiscard]] bool poll_drain(detail::queue_room& room, detail::wait_stage stage) noexcept;
  [[nodiscard]] bool poll_lock_shared(detail::queue_room& room, detail::wait_stage stage) noexcept;
  void depart(std::int64_t before) noexcept;
  void close_counters() noexcept;
  void open_counters() noexcept;

  counter first_{0};
  std::atomic<shard*> shards_{nullptr};
  std::uint8_t shard_mask_ = 0;
  std::atomic<std::uint8_t> overlaps_{0};  ///< Since the last writer. A hint, so updates may be lost.
  std::atomic<phase> phase_{phase::reading};
  detail::spin_lock guard_;  ///< Guards changes to `shards_`, to what follows, and all but one to `phase_`.
  std::int64_t collected_ = 0;
  detail::wait_queue readers_;
  detail::wait_queue writer_;
  mutex writers_;
};

}  // namespace weft

#pragma GCC visibility pop
