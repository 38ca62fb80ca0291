// An arena is one mapping of 32 units, and then their origins. The first unit is its header, and each of the others is
// either *blank*, with no pages, or cut into descriptors. A unit whose descriptors are all free becomes blank again.
#include "sched/goroutine_pool.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>

#include "base/race.hpp"
#include "base/sanitizer.hpp"
#include "platform/memory.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t unit_bytes = std::size_t{64} << 10U;
constexpr std::size_t descriptors_per_unit = unit_bytes / sizeof(goroutine);
constexpr std::size_t arena_units = 32;
static_assert(arena_units * descriptors_per_unit == descriptors_per_arena);

struct arena {
  arena* next = nullptr;             // Constant.
  arena* next_with_blank = nullptr;  // This and `blank` are under the pool's lock.
  std::uint64_t blank = (std::uint64_t{1} << arena_units) - 2;
  std::array<std::uint16_t, arena_units> seen_free{};  // For the one thread that trims.

  [[nodiscard]] static arena& of(goroutine& g) noexcept { return *reinterpret_cast<arena*>(&g - g.get_arena_index()); }

  [[nodiscard]] std::span<goroutine> unit(std::size_t index) noexcept {
    return {reinterpret_cast<goroutine*>(this) + index * descriptors_per_unit, descriptors_per_unit};
  }
};

class descriptor_pool {
 public:
  /// Empty if there is no memory.
  descriptor_batch take() noexcept {
    std::unique_lock guard(lock_);
    return replenish(guard) ? pop() : descriptor_batch();
  }

  goroutine* take_one() noexcept {
    std::unique_lock guard(lock_);
    if (!replenish(guard)) {
      return nullptr;
    }
    descriptor_batch rest = pop();
    goroutine& taken = rest.pop();
    push(rest);
    return &taken;
  }

  void give(descriptor_batch batch) noexcept {
    const std::scoped_lock guard(lock_);
    push(batch);
  }

  void give_one(goroutine& freed) noexcept {
    const std::scoped_lock guard(lock_);
    descriptor_batch joined = top_.count < descriptor_batch::full ? pop() : descriptor_batch();
    joined.push(freed);
    push(joined);
  }

  bool trim() noexcept {
    constexpr std::size_t worthwhile = 8 * descriptors_per_unit;
    std::unique_lock guard(lock_);
    stranded_ = std::min(stranded_, fewest_free_);
    if (std::exchange(fewest_free_, free_) < stranded_ + worthwhile) {
      return free_ >= stranded_ + worthwhile;
    }
    const descriptor_batch all = std::exchange(top_, {});
    free_ = 0;
    arena* const arenas = arenas_;
    guard.unlock();

    for_each_free(all, [](goroutine& g) { ++arena::of(g).seen_free[g.get_arena_index() / descriptors_per_unit]; });
    descriptor_batch kept;
    std::size_t kept_count = 0;
    for_each_free(all, [&](goroutine& g) {
      if (arena::of(g).seen_free[g.get_arena_index() / descriptors_per_unit] != descriptors_per_unit) {
        ++kept_count;
        gather(kept, g);
      }
    });
    give(kept);
    for (arena* one = arenas; one != nullptr; one = one->next) {
      for (std::size_t index = 1; index < arena_units; ++index) {
        if (std::exchange(one->seen_free[index], 0) == descriptors_per_unit) {
          make_blank(*one, index);
        }
      }
    }
    guard.lock();
    fewest_free_ = stranded_ = kept_count;
    return false;
  }

  void for_each(void (*visit)(const goroutine&)) noexcept {
    const std::scoped_lock guard(lock_);
    for_each_unit([visit](std::span<const goroutine> unit) { std::ranges::for_each(unit, visit); });
  }

  [[nodiscard]] const void* get_arena_list_address() const noexcept { return &arenas_; }

  /// Arenas are never unmapped, and a blank unit reads as free descriptors, so a stale reading does no harm.
  void for_each_in_use(void (*visit)(std::span<const goroutine>, void*), void* argument) noexcept {
    for (arena* one = std::atomic_ref(arenas_).load(std::memory_order_acquire); one != nullptr; one = one->next) {
      for (std::size_t index = 1; index < arena_units; ++index) {
        if ((std::atomic_ref(one->blank).load(std::memory_order_relaxed) >> index & 1U) == 0) {
          visit(one->unit(index), argument);
        }
      }
    }
  }

 private:
  // The batches form a stack. The first descriptor of each holds the batch below it, where its closure would be.
  static descriptor_batch below(const descriptor_batch& batch) noexcept {
    descriptor_batch lower;
    std::memcpy(&lower, batch.first->bytes, sizeof lower);
    return lower;
  }

  void push(descriptor_batch batch) noexcept {
    if (batch.count != 0) {
      std::memcpy(batch.first->bytes, &top_, sizeof top_);
      top_ = batch;
      free_ += batch.count;
    }
  }

  descriptor_batch pop() noexcept {
    if (top_.count == 0) {
      return {};
    }
    free_ -= top_.count;
    fewest_free_ = std::min(fewest_free_, free_);
    return std::exchange(top_, below(top_));
  }

  template <std::invocable<goroutine&> Visit>
  static void for_each_free(descriptor_batch batch, Visit visit) noexcept {
    while (batch.count != 0) {
      for (descriptor_batch rest = std::exchange(batch, below(batch)); rest.count != 0;) {
        visit(rest.pop());
      }
    }
  }

  /// Adds a descriptor to a batch that goes to the pool whenever it is full.
  void gather(descriptor_batch& batch, goroutine& g) noexcept {
    batch.push(g);
    if (batch.count == descriptor_batch::full) {
      give(std::exchange(batch, {}));
    }
  }

  /// Makes sure that there is a batch. It drops the lock while the kernel supplies pages.
  bool replenish(std::unique_lock<spin_lock>& guard) noexcept {
    while (top_.count == 0) {
      if (with_blank_ == nullptr && !map_arena()) {
        return false;
      }
      arena& source = *with_blank_;
      const auto index = static_cast<std::size_t>(std::countr_zero(source.blank));
      source.blank &= source.blank - 1;
      if (source.blank == 0) {
        with_blank_ = source.next_with_blank;
      }
      guard.unlock();
      descriptor_batch batch;
      for (std::size_t i = descriptors_per_unit; i-- > 0;) {
        goroutine& g = *::new (&source.unit(index)[i]) goroutine;
        g.index_and_priority.store(static_cast<std::uint16_t>(index * descriptors_per_unit + i),
                                   std::memory_order_relaxed);
        gather(batch, g);
      }
      guard.lock();
    }
    return true;
  }

  bool map_arena() noexcept {
    std::byte* const memory =
        platform::map_memory(arena_units * unit_bytes + descriptors_per_arena * sizeof(goroutine_origin));
    if (memory == nullptr) {
      return false;
    }
    if (under_lsan()) {
      __lsan_register_root_region(memory, arena_units * unit_bytes);
    }
    race_excuse(memory,
                arena_units * unit_bytes);  // Descriptors pass from one goroutine to another through the scheduler.
    with_blank_ = ::new (memory) arena{.next = arenas_};
    std::atomic_ref(arenas_).store(with_blank_, std::memory_order_release);
    return true;
  }

  void make_blank(arena& home, std::size_t index) noexcept {
    // A larger page would hold the origins of other units too.
    if (constexpr std::size_t origins = descriptors_per_unit * sizeof(goroutine_origin);
        origins % platform::page_size() == 0) {
      platform::discard_memory(reinterpret_cast<std::byte*>(&origin_of(home.unit(index).front())), origins);
    }
    platform::discard_memory(reinterpret_cast<std::byte*>(home.unit(index).data()), unit_bytes);
    const std::scoped_lock guard(lock_);
    if (home.blank == 0) {
      home.next_with_blank = std::exchange(with_blank_, &home);
    }
    home.blank |= std::uint64_t{1} << index;
  }

  spin_lock lock_;  // Guards all that follows.
  descriptor_batch top_;
  std::size_t free_ = 0;
  std::size_t fewest_free_ = 0;  // Since the last trim.
  std::size_t stranded_ = 0;     // Free descriptors that the last trim found beside used ones.
  arena* arenas_ = nullptr;
  arena* with_blank_ = nullptr;
};

alignas(cache_line) constinit descriptor_pool shared_pool;

}  // namespace

goroutine* take_shared_descriptor() noexcept { return shared_pool.take_one(); }

void give_shared_descriptor(goroutine& freed) noexcept { shared_pool.give_one(freed); }

bool trim_descriptors() noexcept { return shared_pool.trim(); }

void for_each_descriptor(void (*visit)(const goroutine&)) noexcept { shared_pool.for_each(visit); }

void for_each_unit(void (*visit)(std::span<const goroutine>, void*), void* argument) noexcept {
  shared_pool.for_each_in_use(visit, argument);
}

std::array<debugger_fact, 6> get_descriptor_pool_facts() noexcept {
  return {{{"arenas", reinterpret_cast<std::uintptr_t>(shared_pool.get_arena_list_address())},
           {"arena.next", offsetof(arena, next)},
           {"arena.blank", offsetof(arena, blank)},
           {"arena.units", arena_units},
           {"arena.origins", arena_units * unit_bytes},
           {"unit.size", unit_bytes}}};
}

bool descriptor_cache::refill() noexcept {
  current_ = full_batch_count_ != 0 ? full_batches_[--full_batch_count_] : shared_pool.take();
  return current_.count != 0;
}

void descriptor_cache::rotate() noexcept {
  if (full_batch_count_ == full_batches_.size()) {
    shared_pool.give(full_batches_[--full_batch_count_]);
  }
  full_batches_[full_batch_count_++] = std::exchange(current_, {});
}

void descriptor_cache::flush() noexcept {
  shared_pool.give(std::exchange(current_, {}));
  while (full_batch_count_ != 0) {
    shared_pool.give(full_batches_[--full_batch_count_]);
  }
}

}  // namespace weft::detail
