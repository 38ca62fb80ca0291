#include "heap/span.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/sanitizer.hpp"
#include "heap/bitmap.hpp"
#include "weft/platform/detail/byte_group.hpp"

namespace weft::detail::managed {
namespace {

constexpr std::size_t round_up(std::size_t value, std::size_t step) noexcept {
  return (value + step - 1) / step * step;
}

constexpr std::size_t word_bytes = sizeof(std::uintptr_t);

/// The size of a bitmap, in whole cache lines.
constexpr std::size_t get_bitmap_bytes(std::size_t bit_count) noexcept { return round_up(bit_count, 512) / 8; }

/// The states; then, for a kind with a destructor, a skip bit for each slot and a pointer bit for each word.
std::size_t trailer_bytes(std::size_t count, const layout& shape) noexcept {
  const std::size_t bitmaps = get_bitmap_bytes(count) + get_bitmap_bytes(count * shape.size / word_bytes);
  return round_up(count, group_slots) + (shape.destroy != nullptr ? bitmaps : 0);
}

void poison(const std::byte* memory, std::size_t size) noexcept {
  if (under_asan()) {
    __asan_poison_memory_region(memory, size);
  }
}

void unpoison(const std::byte* memory, std::size_t size) noexcept {
  if (under_asan()) {
    __asan_unpoison_memory_region(memory, size);
  }
}

/// Reads the states of live objects too, which markers may be changing from one colour to another.
std::uint64_t free_in_group(const std::atomic<slot_state>* states) noexcept {
  std::uint64_t found = 0;
  for (std::size_t i = 0; i < group_slots; i += byte_group) {
    found |= std::uint64_t{matching_bytes(states + i, static_cast<std::uint8_t>(slot_state::free))} << i;
  }
  return found;
}

/// Returns how many are free afterwards. It rewrites the states of live objects too, so no marker may be running.
[[gnu::no_sanitize_thread]] std::uint32_t free_all_but(std::uint8_t young, std::uint8_t old, std::uint8_t* states,
                                                       std::size_t count) noexcept {
  using group [[gnu::vector_size(byte_group), gnu::may_alias]] = std::uint8_t;
  constexpr auto padding = std::to_underlying(slot_state::padding);
  std::uint32_t free_count = 0;
  for (std::size_t first = 0; first < count; first += group_slots) {
    for (std::size_t offset = first; offset != first + group_slots; offset += byte_group) {
      group& found = *reinterpret_cast<group*>(states + offset);
      found &= reinterpret_cast<group>((found == young) | (found == old) | (found == padding));
    }
    free_count += static_cast<std::uint32_t>(
        std::popcount(free_in_group(reinterpret_cast<std::atomic<slot_state>*>(states + first))));
  }
  return free_count;
}

}  // namespace

std::size_t span::pages_for(const layout& shape) noexcept {
  constexpr std::size_t min_pages = 4;
  constexpr std::size_t min_slots = 8;
  const std::size_t slack = shape.alignment > page_bytes ? shape.alignment - page_bytes : 0;
  const std::size_t slot_count = shape.is_small() ? min_slots : 1;
  const std::size_t bytes = slack + slot_count * shape.size + trailer_bytes(slot_count, shape);
  return std::max(min_pages, round_up(bytes, page_bytes) / page_bytes);
}

void span::format(std::byte* memory, const layout& shape) noexcept {
  first_page = memory;
  pages = pages_for(shape);
  const std::size_t bytes = pages * page_bytes;
  std::size_t fitting = 1;
  if (shape.is_small()) {
    fitting = (shape.destroy != nullptr ? bytes - bytes / 65 : bytes) / (shape.size + 1);
    while (fitting * shape.size + trailer_bytes(fitting, shape) > bytes) {
      --fitting;
    }
  }
  slots = memory + (0 - reinterpret_cast<std::uintptr_t>(memory)) % shape.alignment;
  size = shape.size;
  reciprocal = shape.is_small() ? (std::uint64_t{1} << reciprocal_bits) / size + 1 : 0;
  free_count = count = static_cast<std::uint32_t>(fitting);
  dying_count = 0;
  scanned = shape.scanned;
  destroy = shape.destroy;

  const std::size_t trailer_size = trailer_bytes(count, shape);
  std::byte* const trailer = memory + bytes - trailer_size;
  poison(memory, bytes);
  unpoison(trailer, trailer_size);
  std::memset(trailer, 0, trailer_size);
  std::memset(trailer + count, static_cast<int>(slot_state::padding), round_up(count, group_slots) - count);
  states = reinterpret_cast<std::atomic<slot_state>*>(trailer);
}

std::uint64_t span::claim(std::size_t first, std::size_t max_count, slot_state colour) noexcept {
  const std::uint64_t found = free_in_group(states + first);
  if (found == ~std::uint64_t{0} && max_count >= group_slots && !under_asan() && !under_tsan()) [[likely]] {
    std::memset(static_cast<void*>(states + first), static_cast<int>(colour), group_slots);
    free_count -= std::uint32_t{group_slots};
    return found;
  }
  std::uint64_t left = found;
  std::size_t taken = 0;
  std::atomic<slot_state>* const group = states + first;
  for (; left != 0 && taken != max_count; left &= left - 1, ++taken) {
    group[std::countr_zero(left)].store(colour, std::memory_order_relaxed);
  }
  free_count -= static_cast<std::uint32_t>(taken);
  for (std::uint64_t bits = under_asan() ? found ^ left : 0; bits != 0; bits &= bits - 1) {
    unpoison(slot(first + static_cast<std::size_t>(std::countr_zero(bits))), size);
  }
  return found ^ left;
}

void span::unclaim(std::size_t first, std::uint64_t claimed) noexcept {
  for (; claimed != 0; claimed &= claimed - 1) {
    free_slot(first + static_cast<std::size_t>(std::countr_zero(claimed)));
  }
}

void span::sweep(cycle_number cycle, unsigned old_index) noexcept {
  const slot_state young = get_young_colour(cycle);
  const slot_state old = get_old_colour(old_index);
  swept = cycle;
  if (destroy == nullptr && !under_asan()) {
    free_count = free_all_but(std::to_underlying(young), std::to_underlying(old),
                              reinterpret_cast<std::uint8_t*>(states), count);
    return;
  }
  const slot_state next_young = get_young_colour(cycle + 1);
  const slot_state next_old = get_old_colour(old_index + 1);
  for (std::size_t index = 0; index < count; ++index) {
    const slot_state found = states[index].load(std::memory_order_acquire);  // Pairs with the store of `destroyed`.
    const bool is_dead =
        found >= slot_state::first_colour && found != young && found != old && found != next_young && found != next_old;
    if (is_dead && destroy != nullptr) {
      set_state(index, slot_state::dying);
      ++dying_count;
    } else if (is_dead || found == slot_state::destroyed) {
      free_slot(index);
    }
  }
}

void span::set_pointer_bit(std::uintptr_t address, bool is_pointer) const noexcept {
  const std::size_t word_index = (address - reinterpret_cast<std::uintptr_t>(slots)) / word_bytes;
  const std::uint64_t bit = std::uint64_t{1} << word_index % 64;
  // Only the writer of a word changes its bit, so the test cannot race.
  if (std::atomic<std::uint64_t>& bits = get_pointer_bits()[word_index / 64];
      ((bits.load(std::memory_order_relaxed) & bit) != 0) != is_pointer) {
    bits.fetch_xor(bit, std::memory_order_relaxed);
  }
}

void span::take_pointer_bits(std::size_t index, void (*visit)(std::uintptr_t& word) noexcept) const noexcept {
  auto* const words = reinterpret_cast<std::uintptr_t*>(slots);
  for_each_word(index * size / word_bytes, size / word_bytes, [&](std::size_t group, std::uint64_t mask) {
    std::uint64_t found = get_pointer_bits()[group].load(std::memory_order_relaxed) & mask;
    if (found != 0) {
      get_pointer_bits()[group].fetch_and(~found, std::memory_order_relaxed);
    }
    for (; found != 0; found &= found - 1) {
      visit(words[group * 64 + static_cast<std::size_t>(std::countr_zero(found))]);
    }
  });
}

void span::skip_destruction(std::size_t index) const noexcept {
  get_skip_bits(index).fetch_or(std::uint64_t{1} << index % 64);
}

bool span::take_skip_flag(std::size_t index) const noexcept {
  const std::uint64_t bit = std::uint64_t{1} << index % 64;
  return (get_skip_bits(index).load() & bit) != 0 && (get_skip_bits(index).fetch_and(~bit) & bit) != 0;
}

void span::free_dying(std::size_t index) noexcept {
  --dying_count;
  free_slot(index);
}

std::atomic<std::uint64_t>& span::get_skip_bits(std::size_t index) const noexcept {
  return reinterpret_cast<std::atomic<std::uint64_t>*>(states + round_up(count, group_slots))[index / 64];
}

std::atomic<std::uint64_t>* span::get_pointer_bits() const noexcept {
  return &get_skip_bits(0) + get_bitmap_bytes(count) / sizeof(std::uint64_t);
}

void span::free_slot(std::size_t index) noexcept {
  poison(slot(index), size);
  set_state(index, slot_state::free);
  ++free_count;
}

}  // namespace weft::detail::managed
