#include "gc/profile.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "gc/shade.hpp"
#include "unwind/call_stack.hpp"

namespace weft::detail::managed {
namespace {

struct sample {
  sample* next;
  const std::byte* object;
  std::size_t size;
  cycle_number born;
  stack_table::entry* site;
};

struct sample_set {
  record_pool<sample> records;
  spin_lock lock;  // Guards all that follows. No object on the list is swept while it is held.
  sample* alive = nullptr;
  cycle_number settled = 0;
};

constinit sample_set samples;

/// It counts only the samples that have died. It is never destroyed, and takes nothing from `malloc`.
stack_table& allocation_sites() noexcept {
  alignas(stack_table) constinit static std::array<std::byte, sizeof(stack_table)> storage{};
  static auto* const table = ::new (storage.data()) stack_table;
  return *table;
}

void count_sample(stack_table::entry& site, heap_value objects, heap_value bytes, std::size_t size) noexcept {
  site.add(objects, 1);
  site.add(bytes, static_cast<std::int64_t>(size));
}

/// Whether an address outside the heap is that of a root, or of something small with a root in it.
bool leads_to_root(word address) noexcept {
  constexpr word max_offset = 64;  // Enough for the node of a std::map with a short key.
  const word distance = address <= address_mask && address % sizeof(word) == 0 ? get_shadow_offset(address) : 0;
  const word end = std::min(address + max_offset, (address | (region_bytes - 1)) + 1);
  for (; distance != 0 && address != end; address += sizeof(word)) {
    if (load_word(reinterpret_cast<const word*>(address + distance)) != 0) {
      return true;
    }
  }
  return false;
}

/// Whether the object appears to own a root, as through a std container of `ptr`s. It is a heuristic, because a raw
/// pointer does not imply ownership.
bool holds_roots(const sample& entry) noexcept {
  constexpr std::size_t max_bytes = 4096;
  const grey words = get_words(entry.object, std::min(entry.size, max_bytes));
  return heap.finder().locate(reinterpret_cast<word>(entry.object)).owner->scanned &&
         std::any_of(words.begin, words.end, [](const word& each) { return leads_to_root(load_word(&each)); });
}

}  // namespace

void record_sample(const void* object, std::size_t size) noexcept {
  sample* const created = samples.records.take();
  if (created == nullptr) {
    return;
  }
  call_stack stack;
  capture_stack(stack, stack_extent::innermost);
  // A profile scales an entry by the mean size of its samples, so only those of like size may share one.
  stack_table::entry& site =
      allocation_sites().find(stack.frames(), {}, static_cast<std::uint64_t>(std::bit_width(size)));
  const std::scoped_lock lock_guard(samples.lock);
  *created = {samples.alive, static_cast<const std::byte*>(object), size, view::current().cycle(), &site};
  samples.alive = created;
}

void settle_samples(view marked) noexcept {
  const colour_set colours = marked.get_colours();
  const std::scoped_lock lock_guard(samples.lock);
  samples.settled = marked.cycle();
  for (sample** link = &samples.alive; *link != nullptr;) {
    sample& entry = **link;
    if (!colours.is_white(heap.finder().locate(reinterpret_cast<word>(entry.object)).state())) {
      link = &entry.next;
      continue;
    }
    count_sample(*entry.site, allocated_objects, allocated_bytes, entry.size);
    count_sample(*entry.site, freed_objects, freed_bytes, entry.size);
    *link = entry.next;
    samples.records.give(entry);
  }
}

profile_data heap_profile(heap_view view) {
  const stack_table& sites = allocation_sites();
  stack_table snapshot;
  std::unique_lock lock_guard(samples.lock);
  sites.for_each([&](const stack_table::entry& site) {
    stack_table::entry& copy = snapshot.find(site.stack, {}, site.kind);
    for (std::size_t value = 0; value < stack_table::value_count; ++value) {
      copy.add(value, site.read(value));
    }
  });
  for (const sample* entry = samples.alive; entry != nullptr; entry = entry->next) {
    if (entry->born < samples.settled || samples.settled == 0) {
      stack_table::entry& site =
          snapshot.find(entry->site->stack, holds_roots(*entry) ? "roots" : "", entry->site->kind);
      count_sample(site, allocated_objects, allocated_bytes, entry->size);
    }
  }
  lock_guard.unlock();
  return heap_profile_of(snapshot, get_heap_sampling_rate(), view, "holds");
}

}  // namespace weft::detail::managed
