#include "gc/mutator.hpp"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>
#include <utility>

#include "diag/registry.hpp"
#include "gc/state.hpp"
#include "platform/barrier.hpp"
#include "platform/memory.hpp"

namespace weft::detail::managed {
namespace {

constinit std::atomic<mutator*> all_mutators{nullptr};

/// The destructor of a key comes after those of `thread_local`s, and comes again if a later one uses the heap.
void unregister_thread(void* record) noexcept {
  const race_disable_scope hidden;
  section(purpose::collect).self.flush();
  this_thread_state().heap = nullptr;
  static_cast<mutator*>(record)->owned.store(false);
}

mutator& take_record() noexcept {
  for (mutator* old = all_mutators.load(); old != nullptr; old = old->next) {
    if (!old->owned.load() && !old->owned.exchange(true)) {
      return *old;
    }
  }
  std::byte* const memory = platform::map_memory(sizeof(mutator));
  if (memory == nullptr) {
    fail_metadata_allocation();
  }
  auto* const created = ::new (memory) mutator;  // The runs are zeros already, and most are never touched.
  created->until_sample = draw_sampling_distance();
  created->next = all_mutators.load();
  while (!all_mutators.compare_exchange_weak(created->next, created)) {
  }
  return *created;
}

/// Under the record's lock.
void adopt_current_view(mutator& record) noexcept {
  const view present = view::current();
  if (record.seen() != present) {
    record.flush();
    record.colours = present.get_colours();
    record.view.store(present.bits(), std::memory_order_release);
  }
}

}  // namespace

std::int64_t mutator::report() noexcept {
  if (unreported_bytes != 0) {
    pace.add_allocated(seen().cycle(), unreported_bytes);
    total_bytes.fetch_add(unreported_bytes, std::memory_order_relaxed);
    total_objects.fetch_add(std::exchange(unreported_objects, 0), std::memory_order_relaxed);
  }
  return std::exchange(unreported_bytes, 0);
}

void mutator::flush() noexcept {
  while (span* const source = held.pop_front()) {
    const slot_run run = std::exchange(runs[source->kind], {});
    const std::uint64_t claimed = run.unused | run.withheld();
    source->unclaim(run.group, claimed);
    unreported_objects -= std::popcount(claimed);
    unreported_bytes -= std::popcount(claimed) * static_cast<std::int64_t>(source->size);
    if (source->destroy != nullptr) {
      total_owners.fetch_sub(std::popcount(claimed), std::memory_order_relaxed);
    }
    heap.give(*source);
  }
  report();
  shade_buffered();
  publish_greys();
}

void mutator::share_greys(std::size_t count) noexcept {
  work.publish(std::span(greys).first(count));
  std::copy(greys.data() + count, greys.data() + grey_count, greys.data());
  grey_count -= count;
}

void mutator::shade_all(std::span<const word> pointers) noexcept {
  if (grey_count + pointers.size() > greys.size()) [[unlikely]] {
    share_greys(mark_work::batch);
  }
  // Two passes, so that the cache misses on the states overlap, and then those on the objects.
  const span_finder finder = heap.finder();
  std::array<const span*, max_shade_batch> owners;
  std::array<std::size_t, max_shade_batch> indices;
  std::size_t count = 0;
  for (const word pointer : pointers) {
    if (const auto [owner, index] = finder.find(pointer - pointer_tag); owner != nullptr) [[likely]] {
      __builtin_prefetch(owner->states + index);
      owners[count] = owner;
      indices[count++] = index;
    }
  }
  const colour_set current = colours;
  grey* top = greys.data() + grey_count;
  std::size_t marked = 0;
  std::size_t promoted = 0;
  for (std::size_t i = 0; i != count; ++i) {
    const span& owner = *owners[i];
    const slot_state state = owner.state(indices[i]);
    if (!current.is_white(state)) {
      continue;
    }
    const std::size_t size = owner.size;
    const auto* const words = reinterpret_cast<const word*>(owner.slot(indices[i]));
    if (owner.scanned) {
      __builtin_prefetch(words);
      *top++ = {words, words + size / sizeof(word)};
    }
    owner.set_state(indices[i], current.old);
    marked += size;
    promoted += state == current.white_young ? size : 0;
  }
  grey_count = static_cast<std::size_t>(top - greys.data());
  marked_bytes += static_cast<std::int64_t>(marked);
  promoted_bytes += static_cast<std::int64_t>(promoted);
}

void mutator::publish_greys() noexcept {
  work.publish(std::span(greys).first(std::exchange(grey_count, 0)));
  if (marked_bytes != 0) {
    pace.add_marked(std::exchange(marked_bytes, 0), std::exchange(promoted_bytes, 0));
  }
}

mutator& register_thread() noexcept {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (::pthread_key_create(&created, unregister_thread) != 0) {
      fatal("cannot start the managed heap: the process has used up its thread-specific keys");
    }
    return created;
  }();
  mutator& record = take_record();
  if (::pthread_setspecific(key, &record) != 0) {
    fail_metadata_allocation();
  }
  this_thread_state().heap = &record;
  return record;
}

mutator* first_mutator() noexcept { return all_mutators.load(); }

void update_view(mutator& self) noexcept {
  const std::scoped_lock lock_guard(self.lock);
  adopt_current_view(self);
}

bool poll_handshake(bool& fenced) noexcept {
  const view present = view::current();
  bool complete = true;
  for (mutator* other = first_mutator(); other != nullptr; other = other->next) {
    if (view(other->view.load(std::memory_order_acquire)) == present) {
      continue;
    }
    if (!std::exchange(fenced, true)) {
      platform::heavy_fence();
    }
    if (other->in_section.load(std::memory_order_acquire) || !other->lock.try_lock()) {
      complete = false;
      continue;
    }
    adopt_current_view(*other);
    other->lock.unlock();
  }
  return complete;
}

void section::open_slow(purpose why) noexcept {
  for (backoff pause;; pause.wait()) {
    self.in_section.store(true, std::memory_order_relaxed);
    platform::light_fence();
    if (view(self.view.load(std::memory_order_acquire)) != view::current()) {
      update_view(self);
    }
    if (why == purpose::collect || self.seen().now() != phase::auditing) {
      return;
    }
    close_section(self);
  }
}

}  // namespace weft::detail::managed
