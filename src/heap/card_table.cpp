#include "heap/card_table.hpp"

#include "platform/memory.hpp"

namespace weft::detail::managed {
namespace {

constexpr std::size_t card_group_bytes = sizeof(std::uint64_t) * heap_card_bytes;
static_assert(page_bytes % card_group_bytes == 0);

constexpr std::uint64_t repeat_byte(unsigned value) noexcept { return value * std::uint64_t{0x0101010101010101}; }

}  // namespace

bool card_table::start(std::uintptr_t heap_base, std::size_t heap_bytes) noexcept {
  heap_base_ = heap_base;
  cards_ = reinterpret_cast<std::atomic<std::uint8_t>*>(platform::map_memory(heap_bytes / heap_card_bytes));
  return cards_ != nullptr;
}

void card_table::reset(const std::byte* start, std::size_t bytes, bool scanned, bool tracked) const noexcept {
  // Dirty from the start, so that constructors stay on the barrier's fast path.
  const std::uint64_t cards = repeat_byte((scanned ? heap_card_dirty : 0U) | (tracked ? tracked_bit : 0U));
  for (std::size_t offset = 0; offset != bytes; offset += card_group_bytes) {
    get_group(reinterpret_cast<std::uintptr_t>(start + offset)).store(cards, std::memory_order_relaxed);
  }
}

void card_table::age(std::size_t from, std::size_t to) const noexcept {
  for (; from != to; from += card_group_bytes) {
    std::atomic<std::uint64_t>& group = get_group(heap_base_ + from);
    for (std::uint64_t cards = group.load(std::memory_order_relaxed);;) {
      const std::uint64_t aged = (cards & repeat_byte(tracked_bit)) | (cards & repeat_byte(heap_card_dirty)) >> 1U;
      if (aged == cards || group.compare_exchange_weak(cards, aged, std::memory_order_relaxed)) {
        break;
      }
    }
  }
}

std::uintptr_t card_table::find(bool clean, std::uintptr_t from, std::uintptr_t to) const noexcept {
  constexpr unsigned age_bits = heap_card_dirty | aged_bit;
  const std::uint64_t skipped_group = clean ? repeat_byte(aged_bit) : 0;
  while (from < to) {
    if (from % card_group_bytes == 0 &&
        (get_group(from).load(std::memory_order_relaxed) & repeat_byte(age_bits)) == skipped_group) {
      from += card_group_bytes;
    } else if (((get_card(from).load(std::memory_order_relaxed) & age_bits) == 0) == clean) {
      return from;
    } else {
      from += heap_card_bytes;
    }
  }
  return to;
}

}  // namespace weft::detail::managed
