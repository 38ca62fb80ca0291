#include "gc/specials.hpp"

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "gc/finalizer_queue.hpp"
#include "gc/shade.hpp"
#include "weft/gc/finalizer.hpp"
#include "weft/gc/make.hpp"
#include "weft/gc/weak.hpp"

namespace weft::detail::managed {
namespace {

struct special {
  weak_cell* cell = nullptr;
  std::unique_ptr<finalizer_call> finalizer;
  list<finalizer_call> cleanups;  // It owns them.

  [[nodiscard]] bool empty() const noexcept { return cell == nullptr && !finalizer && cleanups.empty(); }
};

constinit std::atomic<std::size_t> occupied_shards{0};

struct alignas(cache_line) special_shard {
  using table = std::unordered_map<word, special>;

  spin_lock lock;            // Guards all that follows.
  table* entries = nullptr;  // Null while there are none.
  std::uint64_t last_cleanup_id = 0;

  special& entry_for(word object) {
    if (entries == nullptr) {
      entries = new table;
      occupied_shards.fetch_add(1);
    }
    return (*entries)[object];
  }

  [[nodiscard]] special* find(word object) const noexcept {
    if (entries == nullptr) {
      return nullptr;
    }
    const auto found = entries->find(object);
    return found != entries->end() ? &found->second : nullptr;
  }
};

constinit std::array<special_shard, special_shards> shards;

/// Neighbours share a shard, so that going through one reads the states of few spans.
special_shard& get_shard(word object) noexcept { return shards[object / page_bytes % special_shards]; }

word get_object_start(word pointer) noexcept {
  return reinterpret_cast<word>(heap.finder().locate(pointer & address_mask).start());
}

/// Returns whether the entry is now empty.
bool queue_specials(mutator& self, object_location location, special& entry) noexcept {
  if (entry.cell != nullptr) {
    std::exchange(entry.cell, nullptr)->object.store(0);
  }
  if (finalizer_call* const finalizer = entry.finalizer.release()) {
    location.owner->set_state(location.index, self.colours.old);
    self.marked_bytes += static_cast<std::int64_t>(location.owner->size);
    queue_finalizer(*finalizer, self.seen().cycle());
    return entry.empty();
  }
  while (finalizer_call* const cleanup = entry.cleanups.pop_front()) {
    queue_cleanup(*cleanup, self.seen().cycle());
  }
  return true;
}

}  // namespace

bool has_specials() noexcept { return occupied_shards.load() != 0; }

void grey_specials(mutator& self, std::size_t shard) noexcept {
  const std::scoped_lock lock_guard(shards[shard].lock);
  if (shards[shard].entries == nullptr) {
    return;
  }
  for (const auto& [object, entry] : *shards[shard].entries) {
    if (entry.cell != nullptr) {
      shade(self, reinterpret_cast<word>(entry.cell));
    }
    if (const object_location location = entry.finalizer ? heap.finder().find(object) : object_location();
        location.owner != nullptr && location.owner->scanned) {
      push_grey(self, get_words(location.start(), location.owner->size));
    }
  }
}

std::size_t clear_specials(mutator& self, std::size_t shard) noexcept {
  special_shard& own = shards[shard];
  const std::scoped_lock lock_guard(own.lock);
  if (own.entries == nullptr) {
    return 0;
  }
  const std::size_t count = own.entries->size();
  for (auto entry = own.entries->begin(); entry != own.entries->end();) {
    const object_location location = heap.finder().locate(entry->first);
    const bool gone =
        self.colours.is_white(location.state()) ? queue_specials(self, location, entry->second) : entry->second.empty();
    entry = gone ? own.entries->erase(entry) : std::next(entry);
  }
  if (own.entries->empty()) {
    delete std::exchange(own.entries, nullptr);
    occupied_shards.fetch_sub(1);
  }
  return count;
}

gc::ptr<weak_cell> get_weak_cell(word pointer) {
  const word object = get_object_start(pointer);
  special_shard& shard = get_shard(object);
  gc::ptr<weak_cell> cell;
  std::unique_lock lock_guard(shard.lock);
  const special* const known = shard.find(object);
  weak_cell* chosen = known != nullptr ? known->cell : nullptr;
  if (chosen == nullptr) {
    lock_guard.unlock();
    cell = gc::make<weak_cell>(object);
    lock_guard.lock();
    weak_cell*& entered = shard.entry_for(object).cell;
    chosen = entered = entered != nullptr ? entered : cell.get();
  }
  lock_guard.unlock();
  // The table keeps the cell for as long as the caller keeps the object. If the table has been scanned, this shades it.
  assign(access::slot(cell), encode(chosen));
  return cell;
}

void lock_weak_cell(const weak_cell& cell, word pointer, word& result) noexcept {
  const section open;
  const word object = cell.object.load();
  if (object == 0) {
    return;
  }
  const auto is_white = [&] { return open.self.colours.is_white(heap.finder().locate(object).state()); };
  if (open.self.seen().shades()) {
    // Once the round is sealed no colour changes, but one may have changed since the first look.
    if (is_white() && !work.invalidate_round() && is_white()) {
      return;
    }
    shade(open.self, object);
  } else if (open.self.seen().now() == phase::clearing) {
    const std::scoped_lock lock_guard(get_shard(object).lock);
    if (cell.object.load() == 0 || is_white()) {
      return;
    }
  }
  expose(result, pointer);
}

void attach_finalizer(word pointer, std::unique_ptr<finalizer_call> finalizer) {
  if (pointer == 0) {
    throw_panic("runtime.SetFinalizer: first argument is nil");
  }
  const word object = get_object_start(pointer);
  before_dropping_pointer();  // For what the finalizer has captured.
  special_shard& shard = get_shard(object);
  {
    const std::scoped_lock lock_guard(shard.lock);
    special* const entry = finalizer ? &shard.entry_for(object) : shard.find(object);
    if (entry == nullptr) {
      return;
    }
    if (finalizer) {
      if (entry->finalizer) {
        fatal("runtime.SetFinalizer: finalizer already set");
      }
      finalizer->address = pointer & address_mask;
    }
    entry->finalizer.swap(finalizer);  // One that is removed is destroyed with no lock held.
  }
  shade_slow(pointer);  // The table may have been scanned.
}

cleanup_handle attach_cleanup(word pointer, std::unique_ptr<finalizer_call> cleanup) {
  if (pointer == 0) {
    throw_panic("runtime.AddCleanup: ptr is nil");
  }
  const word object = get_object_start(pointer);
  special_shard& shard = get_shard(object);
  before_dropping_pointer();
  const std::scoped_lock lock_guard(shard.lock);
  list<finalizer_call>& cleanups = shard.entry_for(object).cleanups;
  cleanup->id = ++shard.last_cleanup_id;
  cleanups.push_front(*cleanup.release());
  return {object, shard.last_cleanup_id};
}

void detach_cleanup(cleanup_handle attached) noexcept {
  std::unique_ptr<finalizer_call> detached;  // Destroyed with no lock held.
  special_shard& shard = get_shard(attached.object);
  const std::scoped_lock lock_guard(shard.lock);
  special* const entry = shard.find(attached.object);
  for (finalizer_call* call = entry != nullptr ? entry->cleanups.front() : nullptr; call != nullptr;
       call = call->next) {
    if (call->id == attached.id) {
      entry->cleanups.erase(*call);
      detached.reset(call);
      return;
    }
  }
}

}  // namespace weft::detail::managed
