// A slab is one mapping: a header with the descriptors, then a guard and a stack, again and again. A free stack is
// *used* if it may have pages, and *clean* if it has none. A slab whose stacks are all clean is unmapped, which also
// frees its page tables.
#include "stack/stack_pool.hpp"

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>

#include "platform/memory.hpp"
#include "stack/default_size.hpp"
#include "stack/guards.hpp"
#include "weft/base/detail/list.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail {

struct slab : list_link<slab> {
  static constexpr std::size_t most_stacks = 64;

  std::size_t bytes = 0;
  std::size_t count = 0;
  stack* clean = nullptr;  // This and its count are under the pool's lock.
  std::size_t clean_count = 0;
  std::array<stack, most_stacks> stacks;
};

namespace {

struct chain {
  stack* first = nullptr;
  stack* last = nullptr;
  std::size_t count = 0;
};

/// Cuts up to `most` stacks off the front of a list.
chain cut(stack*& from, std::size_t most) noexcept {
  chain taken{.first = from};
  for (; taken.count < most && from != nullptr; ++taken.count) {
    taken.last = from;
    from = from->next;
  }
  if (taken.last == nullptr) {
    return {};
  }
  taken.last->next = nullptr;
  return taken;
}

/// The number of stacks in a new slab, for a pool that has `mapped_count`. Slabs of large stacks start small, and grow
/// with the pool to spread the cost of the mapping and its header.
std::size_t choose_slab_capacity(stack_class kind, std::size_t mapped_count) noexcept {
  constexpr std::size_t min_slab_size = std::size_t{16} << 20U;
  constexpr std::size_t max_slab_size = std::size_t{256} << 20U;
  const std::size_t count = std::clamp(mapped_count / 8, min_slab_size / size_of(kind), max_slab_size / size_of(kind));
  return std::clamp<std::size_t>(count, 1, slab::most_stacks);
}

slab* map_slab(stack_class kind, std::size_t count) noexcept {
  constexpr std::size_t colours = 16;
  const std::size_t stride = guard_size + size_of(kind);
  static_assert(sizeof(slab) <= 4096);
  const std::size_t header = platform::page_size();
  std::byte* const memory = platform::map_memory(header + count * stride);
  if (memory == nullptr) {
    return nullptr;
  }
  // Writing the header before any mprotect also matters to the kernel: pieces of a mapping that get their first
  // pages after a split can never merge again.
  slab* const made = std::construct_at(reinterpret_cast<slab*>(memory));
  made->bytes = header + count * stride;
  made->count = made->clean_count = count;
  for (std::size_t i = 0; i < count; ++i) {
    stack& one = made->stacks[i];
    one.bottom = memory + header + i * stride + guard_size;
    one.home = made;
    one.kind = kind;
    one.colour = static_cast<std::uint8_t>(i * 5 % colours);
    one.next = made->clean;
    made->clean = &one;
  }
  return made;
}

enum class stack_reuse : bool { allowed, after_discard };

class alignas(cache_line) stack_pool {
 public:
  /// Up to `most` used stacks, or else a few clean ones. Empty at the limit of the class, or if mapping fails.
  chain take(stack_class kind, std::size_t most) noexcept {
    constexpr std::size_t clean_batch = 8;
    if (is_exhausted_.load(std::memory_order_relaxed)) {
      return {};
    }
    std::unique_lock hold(lock_);
    if (used_ != nullptr) {
      const chain taken = take_used(most);
      taken_count_ += taken.count;
      return taken;
    }
    if (kind == adaptive_stack_class && taken_count_ >= max_adaptive_stack_count) {
      is_exhausted_.store(true, std::memory_order_relaxed);
      return {};
    }
    if (with_clean_.empty()) {
      const std::size_t count = choose_slab_capacity(kind, mapped_count_);
      hold.unlock();
      slab* const fresh = map_slab(kind, count);
      hold.lock();
      if (fresh == nullptr) {
        is_exhausted_.store(kind == adaptive_stack_class, std::memory_order_relaxed);
        return {};
      }
      mapped_count_ += count;
      with_clean_.push_front(*fresh);
    }
    slab& source = *with_clean_.front();
    const chain taken = cut(source.clean, std::min(most, clean_batch));
    taken_count_ += taken.count;
    source.clean_count -= taken.count;
    if (source.clean_count == 0) {
      with_clean_.erase(source);
    }
    hold.unlock();
    for (stack* one = taken.first; one != nullptr && !guards_are_scarce; one = one->next) {
      install_guard(*one);
    }
    return taken;
  }

  void give(const chain& freed, stack_reuse reuse = stack_reuse::allowed) noexcept {
    if (freed.last == nullptr) {
      return;
    }
    const std::scoped_lock hold(lock_);
    if (reuse == stack_reuse::allowed) {
      freed.last->next = std::exchange(used_, freed.first);
      used_count_ += freed.count;
    } else {
      freed.last->next = std::exchange(expired_, freed.first);
    }
    taken_count_ -= freed.count;
    is_exhausted_.store(false, std::memory_order_relaxed);
  }

  bool age() noexcept {
    const std::scoped_lock hold(lock_);
    surplus_ = fewest_used_;
    fewest_used_ = used_count_;
    is_exhausted_.store(false, std::memory_order_relaxed);  // A mapping that failed may succeed now.
    return used_count_ != 0;
  }

  bool discard_surplus() noexcept {
    constexpr std::size_t batch = 64;
    std::unique_lock hold(lock_);
    chain taken = cut(expired_, batch);
    if (taken.count == 0) {
      taken = take_used(std::min(surplus_, batch));
      surplus_ -= taken.count;
    }
    hold.unlock();

    // Neighbours go back in one call, guards between them included.
    std::array<stack*, batch> sorted{};
    std::size_t count = 0;
    for (stack* one = taken.first; one != nullptr; one = one->next) {
      sorted[count++] = one;
    }
    std::ranges::sort(std::span(sorted).first(count));
    for (std::size_t first = 0, last = 0; first < count; first = ++last) {
      while (last + 1 < count && sorted[last + 1] == sorted[last] + 1) {
        ++last;
      }
      const std::byte* const end = sorted[last]->bottom + size_of(sorted[last]->kind);
      platform::discard_memory(sorted[first]->bottom, static_cast<std::size_t>(end - sorted[first]->bottom));
    }
    for (stack* const one : std::span(sorted).first(count)) {
      add_clean(*one);
    }
    return count != 0;
  }

 private:
  chain take_used(std::size_t most) noexcept {
    const chain taken = cut(used_, most);
    used_count_ -= taken.count;
    fewest_used_ = std::min(fewest_used_, used_count_);
    return taken;
  }

  void add_clean(stack& one) noexcept {
    slab& home = *one.home;
    std::unique_lock hold(lock_);
    one.next = home.clean;
    home.clean = &one;
    if (home.clean_count++ == 0) {
      with_clean_.push_back(home);
    }
    if (home.clean_count < home.count) {
      return;
    }
    with_clean_.erase(home);
    mapped_count_ -= home.count;
    hold.unlock();
    std::ranges::for_each(std::span(home.stacks).first(home.count), forget_guard);
    if (!platform::unmap_memory(reinterpret_cast<std::byte*>(&home), home.bytes)) {
      hold.lock();
      mapped_count_ += home.count;
      with_clean_.push_back(home);
    }
  }

  // Written under the lock. Keeps requests that will get a dense stack off that lock; a stale value costs one retry.
  std::atomic<bool> is_exhausted_{false};
  spin_lock lock_;  // Guards all that follows.
  stack* used_ = nullptr;
  std::size_t used_count_ = 0;
  std::size_t fewest_used_ = 0;  // Since the last aging.
  std::size_t surplus_ = 0;
  stack* expired_ = nullptr;     // Used stacks that wait to be discarded.
  std::size_t taken_count_ = 0;  // In use, or in a cache.
  std::size_t mapped_count_ = 0;
  list<slab> with_clean_;
};

constinit std::array<stack_pool, stack_class_count> pools;

}  // namespace

stack* take_shared_stack(stack_class kind) noexcept { return pools[index_of(kind)].take(kind, 1).first; }

void give_shared_stack(stack& freed) noexcept { pools[index_of(freed.kind)].give({&freed, &freed, 1}); }

bool age_free_stacks() noexcept {
  constexpr std::uint32_t calls_per_epoch = 4;
  constinit static std::uint32_t call_count = 0;
  stack_cache_epoch.store(++call_count / calls_per_epoch, std::memory_order_relaxed);
  return std::count_if(pools.begin(), pools.end(), std::mem_fn(&stack_pool::age)) != 0;
}

bool discard_surplus_stacks() noexcept {
  return std::any_of(pools.begin(), pools.end(), std::mem_fn(&stack_pool::discard_surplus));
}

stack* stack_cache::refill(stack_class kind) noexcept {
  const chain taken = pools[index_of(kind)].take(kind, batch_of(kind));
  if (taken.first == nullptr) {
    return kind == adaptive_stack_class ? take(dense_stack_class) : nullptr;
  }
  shelves_[index_of(kind)] = {std::exchange(taken.first->next, nullptr), taken.count - 1};
  return taken.first;
}

void stack_cache::spill(stack_class kind, std::size_t keep) noexcept {
  shelf& own = shelves_[index_of(kind)];
  stack* older = own.first;
  const chain kept = cut(older, keep);
  if (older != nullptr) {
    pools[index_of(kind)].give(cut(older, own.count));
  }
  own = {kept.first, kept.count};
}

void stack_cache::discard_all() noexcept {
  epoch_ = stack_cache_epoch.load(std::memory_order_relaxed);
  for (std::size_t index = 0; index < stack_class_count; ++index) {
    auto [first, count] = std::exchange(shelves_[index], {});
    pools[index].give(cut(first, count), stack_reuse::after_discard);
  }
}

void stack_cache::flush() noexcept {
  for (std::size_t i = 0; i < stack_class_count; ++i) {
    spill(static_cast<stack_class>(i), 0);
  }
}

}  // namespace weft::detail
