#include "sched/global_run_queue.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <span>

namespace weft::detail {
namespace {

/// Under the lock of `queue`.
void move_share(locked_run_queue& queue, goroutine_list& taken, std::size_t max_count, std::size_t divisor) noexcept {
  constexpr std::size_t min_whole_size = 16;
  const std::size_t size = queue.items.size();
  // Taking a whole batch touches no descriptor under the lock, and others can steal from it afterwards.
  std::size_t count = std::min(max_count, size >= min_whole_size ? size : size / divisor + 1);
  if (count >= size) {
    taken.take_all_from(queue.items);
  } else {
    for (; count != 0; --count) {
      taken.push_back(*queue.items.pop_front());
    }
  }
  queue.take_count.increment();
}

}  // namespace

void locked_run_queue::append(goroutine_list& added) noexcept {
  if (!added.empty()) {
    const std::scoped_lock guard(lock);
    items.take_all_from(added);
  }
}

void locked_run_queue::take_share(goroutine_list& taken, std::size_t max_count, std::size_t divisor) noexcept {
  if (!items.empty()) {
    const std::scoped_lock guard(lock);
    move_share(*this, taken, max_count, divisor);
  }
}

void locked_run_queue::take_all(goroutine_list& taken) noexcept { take_share(taken, SIZE_MAX, 1); }

std::size_t global_run_queue::get_size(queue_class kind) const noexcept {
  std::size_t size = 0;
  for (unsigned shards = get_nonempty_shards(kind); shards != 0; shards &= shards - 1) {
    size += shards_[get_first_index(kind) + static_cast<std::size_t>(std::countr_zero(shards))].items.size();
  }
  return size;
}

std::size_t global_run_queue::get_size() const noexcept {
  using enum queue_class;
  return get_size(high) + get_size(woken) + get_size(normal) + get_size(low);
}

std::uint64_t global_run_queue::get_take_count(queue_class kind) const noexcept {
  std::uint64_t count = 0;
  for (const locked_run_queue& shard : std::span(shards_).subspan(get_first_index(kind), shards_per_class)) {
    count += shard.take_count.read();
  }
  return count;
}

bool global_run_queue::add(queue_class kind, std::size_t hint, goroutine_list& added, queue_end end) noexcept {
  if (added.empty()) {
    return false;
  }
  const std::size_t index = get_first_index(kind) + hint % shards_per_class;
  locked_run_queue& shard = shards_[index];
  const std::scoped_lock guard(shard.lock);
  const bool was_empty = shard.items.empty();
  if (end == queue_end::front) {
    added.take_all_from(shard.items);
  }
  shard.items.take_all_from(added);
  if (was_empty) {
    nonempty_shards_.fetch_or(std::uint64_t{1} << index);
  }
  return was_empty;
}

void global_run_queue::take_share(queue_class kind, std::uint8_t& cursor, goroutine_list& taken, std::size_t max_count,
                                  std::size_t divisor) noexcept {
  const shard_set shards = get_nonempty_shards(kind);
  if (shards == 0) {
    return;
  }
  const std::size_t offset =
      (cursor + static_cast<std::size_t>(std::countr_zero(std::rotr(shards, cursor)))) % shards_per_class;
  cursor = static_cast<std::uint8_t>(offset + 1);
  const std::size_t index = get_first_index(kind) + offset;
  locked_run_queue& shard = shards_[index];
  const std::scoped_lock guard(shard.lock);
  if (!shard.items.empty()) {
    move_share(shard, taken, max_count, divisor);
    if (shard.items.empty()) {
      nonempty_shards_.fetch_and(~(std::uint64_t{1} << index));
    }
  }
}

}  // namespace weft::detail
