// The slow paths of allocation.
#include <algorithm>
#include <bit>
#include <concepts>
#include <cstring>
#include <new>
#include <utility>

#include "base/sanitizer.hpp"
#include "gc/assist.hpp"
#include "gc/diagnostics.hpp"
#include "gc/mutator.hpp"
#include "gc/profile.hpp"
#include "gc/startup.hpp"
#include "gc/state.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail::managed {
namespace {

/// It is here because every program that uses the heap links this file.
[[gnu::constructor]] void prepare_diagnostics() noexcept { register_diagnostics(); }

/// A thread reports its allocations to the pacer in batches of this many bytes.
constexpr std::int64_t report_after = std::int64_t{32} << 10U;

/// Each object with a destructor may own any amount of external memory, which is sampled only on the slow path. So a
/// thread claims such slots in batches that it uses up within microseconds.
std::size_t get_owner_batch(mutator& self) noexcept {
  constexpr duration max_batch_time = std::chrono::microseconds(50);
  constexpr std::size_t max_batch = 32;
  const time_point time = real_now();
  const bool was_fast = time - std::exchange(self.owner_claimed_at, time) < max_batch_time;
  self.owner_batch = was_fast ? std::min(2 * self.owner_batch, max_batch) : 1;
  return self.owner_batch;
}

/// True if the next sample lies in these slots.
[[nodiscard]] bool note_claimed(mutator& self, int count, const layout& shape) noexcept {
  const std::size_t bytes = static_cast<std::size_t>(count) * shape.size;
  if (shape.destroy != nullptr) {
    self.total_owners.fetch_add(count, std::memory_order_relaxed);
  }
  self.unreported_objects += count;
  self.unreported_bytes += static_cast<std::int64_t>(bytes);
  const bool sampled = bytes > self.until_sample;
  self.until_sample = sampled ? draw_sampling_distance() : self.until_sample - bytes;
  return sampled;
}

/// How many slots to claim at once. A sample may lie only in the last.
std::size_t slots_to_claim(const mutator& self, std::size_t size) noexcept {
  constexpr std::size_t max_bytes = std::size_t{16} << 10U;
  // AddressSanitizer sees a slot as usable from its claim on.
  const std::size_t bytes = under_asan() ? 0 : std::min(max_bytes, self.until_sample);
  return bytes >= group_slots * size ? group_slots : bytes / size + 1;
}

/// False if memory has run out.
bool refill(mutator& self, kind_index kind, const layout& shape) noexcept {
  slot_run& run = self.runs[kind];
  if (run.source == nullptr || run.source->free_count == 0) {
    if (run.source != nullptr) {
      self.held.erase(*run.source);
      heap.give(*run.source);
    }
    run = {.unused = 0, .first = nullptr, .source = heap.take(kind, shape), .group = 0, .sampled = 0};
    if (run.source == nullptr) {
      return false;
    }
    self.held.push_front(*run.source);
  }
  const std::size_t max_count =
      std::min(slots_to_claim(self, shape.size), shape.destroy != nullptr ? get_owner_batch(self) : group_slots);
  while ((run.unused = run.source->claim(run.group, max_count, self.colours.young)) == 0) {
    run.group += std::uint32_t{group_slots};
  }
  run.first = run.source->slot(run.group);
  if (note_claimed(self, std::popcount(run.unused), shape)) {
    run.sampled = static_cast<std::uint32_t>(std::bit_width(run.unused));
    run.unused ^= run.withheld();
  }
  return true;
}

struct allocation {
  void* object = nullptr;  // Null if memory has run out.
  std::int64_t reported = 0;
  bool sampled = false;
};

allocation publish_object(mutator& self, word& slot, std::byte* object, bool sampled) noexcept {
  expose(slot, encode(object));
  return {object, self.unreported_bytes >= report_after ? self.report() : 0, sampled};
}

allocation try_small(word& slot, kind_index kind, const layout& shape) noexcept {
  const section open;
  slot_run& run = open.self.runs[kind];
  if (run.unused == 0 && run.sampled == 0 && !refill(open.self, kind, shape)) {
    return {};
  }
  const bool sampled = run.unused == 0;
  if (sampled) {
    run.unused = run.withheld();
    run.sampled = 0;
  }
  std::byte* const object = run.take(shape.size);
  if (shape.scanned) {
    std::memset(object, 0, shape.size);
  }
  return publish_object(open.self, slot, object, sampled);
}

allocation try_large(word& slot, const layout& shape) noexcept {
  const std::size_t count = span::pages_for(shape);
  page_run pages;
  {
    const section open;
    heap.sweep_some(4 * count);
    pages = heap.pages().take(count);
  }
  if (pages.start == nullptr) {
    return {};
  }
  if (shape.scanned) {  // It may take long, so it is in no section.
    if (under_asan()) {
      __asan_unpoison_memory_region(pages.start, pages.dirty_bytes);
    }
    std::memset(pages.start, 0, pages.dirty_bytes);
  }
  const section open;
  span* const owner = heap.adopt(pages.start, shape);
  if (owner == nullptr) {
    return {};
  }
  static_cast<void>(owner->claim(0, 1, open.self.colours.young));
  std::byte* const object = owner->slots;
  heap.give(*owner);
  return publish_object(open.self, slot, object, note_claimed(open.self, 1, shape));
}

template <std::invocable Attempt>
void* allocate_by(const layout& shape, Attempt attempt) {
  // The second collection finds what only the destructors of the first one held.
  constexpr int max_collections = 2;
  const race_disable_scope hidden;
  ensure_collector();
  allocation created = attempt();
  for (int collections = 0; created.object == nullptr; ++collections) {
    if (collections == max_collections) {
      throw std::bad_alloc();
    }
    collect_for_allocation();
    created = attempt();
  }
  if (created.sampled) {
    record_sample(created.object, shape.size);
  }
  if (created.reported != 0) {
    pace_allocation(created.reported);
  }
  if (shape.destroy != nullptr) {
    pace_owner_allocation();
  }
  acquire_dead_objects();
  return created.object;
}

}  // namespace

void* allocate_of_kind(word& slot, kind_index kind, const layout& shape) {
  return allocate_by(shape, [&] { return try_small(slot, kind, shape); });
}

void* allocate_of_type(word& slot, std::atomic<kind_index>& own_kind, const layout& shape) {
  const race_disable_scope hidden;
  kind_index kind = own_kind.load();
  if (kind == no_kind) [[unlikely]] {
    const kind_index fresh = heap.new_kind();
    if (fresh == no_kind) {
      throw_panic("gc: the program has more than 65000 managed types with destructors");
    }
    kind = own_kind.compare_exchange_strong(kind, fresh) ? fresh : kind;
  }
  return allocate_of_kind(slot, kind, shape);
}

void* allocate(word& slot, const layout& shape) {
  const race_disable_scope hidden;
  if (shape.is_small()) {
    layout rounded = shape;
    rounded.size = slot_size_for(shape.size);
    return allocate_of_kind(slot, get_shared_kind(rounded), rounded);
  }
  ensure_collector();
  if (shape.size > heap.pages().capacity()) {
    throw std::bad_alloc();
  }
  return allocate_by(shape, [&] { return try_large(slot, shape); });
}

void skip_destruction(void* object) noexcept {
  const race_disable_scope hidden;
  const object_location location = heap.finder().locate(reinterpret_cast<word>(object));
  location.owner->skip_destruction(location.index);
}

}  // namespace weft::detail::managed
