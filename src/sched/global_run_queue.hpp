// The runnable goroutines that belong to no P: those that a thread without a P has started or woken, those of high or
// low priority, and those that a P had queued when it was preempted or made idle.
//
// Each class of goroutines has several shards with a lock each, so that producers on different cores do not contend.
// Only a shard is a FIFO. One word has a bit for each shard that is not empty, which changes under that shard's lock.
// It is sequentially consistent: locked_scheduler.hpp relies on that to lose no wake-up.
//
// A worker calls these only inside a non-preemptible section, so sysmon never waits for a thread that it has stopped.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sched/goroutine.hpp"
#include "sched/single_writer_counter.hpp"
#include "weft/platform/detail/spin_lock.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// A FIFO with its own lock. Anyone may read the size, as a hint.
struct alignas(cache_line) locked_run_queue {
  void append(goroutine_list& added) noexcept;
  /// Moves up to `max_count` of the oldest goroutines to `taken`; of a short queue, only `size / divisor + 1`.
  void take_share(goroutine_list& taken, std::size_t max_count, std::size_t divisor) noexcept;
  void take_all(goroutine_list& taken) noexcept;

  spin_lock lock;  ///< Guards the rest.
  single_writer_counter take_count;
  goroutine_list items;
};

/// In the order in which they are served.
enum class queue_class : std::uint8_t {
  high,
  woken,   ///< Of normal priority, and their wait has ended. sysmon takes a P from a computing thread for them.
  normal,  ///< New, or yielding.
  low,
};

/// `kind` applies if `g` has normal priority.
[[nodiscard]] inline queue_class get_queue_class(const goroutine& g, queue_class kind) noexcept {
  const priority level = g.get_priority();
  return level == priority::high ? queue_class::high : level == priority::low ? queue_class::low : kind;
}

enum class queue_end : bool { front, back };

class global_run_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return nonempty_shards_.load() == 0; }
  [[nodiscard]] bool has(queue_class kind) const noexcept { return get_nonempty_shards(kind) != 0; }

  /// These are hints.
  [[nodiscard]] std::size_t get_size(queue_class kind) const noexcept;
  [[nodiscard]] std::size_t get_size() const noexcept;
  /// Changes whenever goroutines of that class are taken.
  [[nodiscard]] std::uint64_t get_take_count(queue_class kind) const noexcept;

  /// Moves `added` to the shard that `hint` selects. True if that was empty: the caller must then announce the work.
  bool add(queue_class kind, std::size_t hint, goroutine_list& added, queue_end end = queue_end::back) noexcept;

  /// `locked_run_queue::take_share` for the first shard from `cursor` on that is not empty. It advances `cursor` past
  /// that shard, so that a caller which keeps it serves every shard in turn.
  void take_share(queue_class kind, std::uint8_t& cursor, goroutine_list& taken, std::size_t max_count,
                  std::size_t divisor) noexcept;

 private:
  using shard_set = std::uint16_t;
  static constexpr std::size_t shards_per_class = 16;
  static constexpr std::size_t class_count = 4;

  [[nodiscard]] static std::size_t get_first_index(queue_class kind) noexcept {
    return static_cast<std::size_t>(kind) * shards_per_class;
  }
  [[nodiscard]] shard_set get_nonempty_shards(queue_class kind) const noexcept {
    return static_cast<shard_set>(nonempty_shards_.load() >> get_first_index(kind));
  }

  alignas(cache_line) std::atomic<std::uint64_t> nonempty_shards_{0};
  std::array<locked_run_queue, class_count * shards_per_class> shards_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
