#include "timers/timer_heap.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::detail {
namespace {

std::uint64_t bits_of(time_point time) noexcept { return static_cast<std::uint64_t>(time.time_since_epoch().count()); }

}  // namespace

void timer_heap::set(heap_entry& entry, time_point when) noexcept {
  entry.due_at = when;
  if (entry.linked()) {
    if (when >= slots_[entry.slot].earliest) {
      return;
    }
    erase(entry);
  }
  insert(entry);
}

void timer_heap::insert(heap_entry& entry) noexcept {
  const time_point key = std::max(entry.due_at, base_);
  const unsigned level =
      static_cast<unsigned>(63 - std::countl_zero((bits_of(key) ^ bits_of(base_)) | 1U)) / digit_bits;
  const auto digit = static_cast<unsigned>(bits_of(key) >> (level * digit_bits)) % digits;
  entry.slot = static_cast<std::uint16_t>(level * digits + digit);
  bucket& home = slots_[entry.slot];
  home.earliest = home.entries.empty() ? key : std::min(home.earliest, key);
  home.entries.push_back(entry);
  occupied_slots_[level] |= std::uint64_t{1} << digit;
  occupied_levels_ |= 1U << level;
}

void timer_heap::erase(heap_entry& entry) noexcept {
  list<heap_entry>& entries = slots_[entry.slot].entries;
  entries.erase(entry);
  if (entries.empty()) {
    vacate(entry.slot);
  }
}

void timer_heap::vacate(unsigned slot) noexcept {
  const unsigned level = slot / digits;
  occupied_slots_[level] &= ~(std::uint64_t{1} << (slot % digits));
  if (occupied_slots_[level] == 0) {
    occupied_levels_ &= ~(1U << level);
  }
}

unsigned timer_heap::lowest_slot() const noexcept {
  const auto level = static_cast<unsigned>(std::countr_zero(occupied_levels_));
  return level * digits + static_cast<unsigned>(std::countr_zero(occupied_slots_[level]));
}

std::size_t timer_heap::count() const noexcept {
  std::size_t found = 0;
  for (const bucket& slot : slots_) {
    for (const heap_entry* entry = slot.entries.front(); entry != nullptr; entry = entry->next) {
      ++found;
    }
  }
  return found;
}

time_point timer_heap::earliest() const noexcept {
  return occupied_levels_ == 0 ? never : slots_[lowest_slot()].earliest;
}

heap_entry* timer_heap::pop_due(time_point now) noexcept {
  while (occupied_levels_ != 0) {
    const unsigned slot = lowest_slot();
    bucket& lowest = slots_[slot];
    if (lowest.earliest > now) {
      break;
    }
    if (heap_entry& first = *lowest.entries.front(); first.due_at <= lowest.earliest) {
      erase(first);
      return &first;
    }
    base_ = lowest.earliest;
    list<heap_entry> spread = std::exchange(lowest.entries, {});
    vacate(slot);
    // Each step misses the cache, so a second walk from the end fetches half of the entries meanwhile.
    const heap_entry* from_end = spread.back();
    for (heap_entry* entry = spread.front(); entry != nullptr;) {
      if (from_end != nullptr) {
        from_end = from_end == entry || from_end->previous == entry ? nullptr : from_end->previous;
        __builtin_prefetch(from_end, 1);
      }
      insert(*std::exchange(entry, entry->next));
    }
  }
  return nullptr;
}

}  // namespace weft::detail
