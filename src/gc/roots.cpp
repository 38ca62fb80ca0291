#include "gc/roots.hpp"

#include <algorithm>
#include <concepts>
#include <mutex>

#include "gc/shade.hpp"
#include "gc/state.hpp"
#include "platform/barrier.hpp"
#include "platform/memory.hpp"
#include "weft/platform/detail/byte_group.hpp"

namespace weft::detail::managed {
namespace {

constexpr std::size_t max_regions = (address_mask + 1) / region_bytes;
constexpr std::size_t max_used_regions = std::size_t{1} << 20U;

constinit spin_lock roots_lock;  // Guards every change of a card, and the adding of a region.
constinit std::uint32_t* used_regions = nullptr;
constinit std::atomic<std::size_t> used_region_count{0};
constinit std::atomic<std::size_t> used_cards{0};

/// The state of a card that is in use.
card_state get_active_state() noexcept {
  return platform::heavy_fence_reaches_threads ? card_state::in_use : card_state::fenced;
}

word add_region(word address) noexcept {
  const std::size_t below = std::max<std::size_t>(region_cards, platform::page_size());
  const std::size_t count = used_region_count.load(std::memory_order_relaxed);
  std::byte* const memory = count != max_used_regions ? platform::map_memory(below + region_bytes) : nullptr;
  if (memory == nullptr) {
    fail_metadata_allocation();
  }
  const word region = address / region_bytes;
  const word offset = reinterpret_cast<word>(memory) + below - region * region_bytes;
  shared.shadow_offsets[region].store(offset, std::memory_order_release);
  used_regions[count] = static_cast<std::uint32_t>(region);
  used_region_count.store(count + 1);
  return offset;
}

bool is_all_zeros(const word* shadow_slots) noexcept {
  return std::all_of(shadow_slots, shadow_slots + card_bytes / sizeof(word),
                     [](const word& shadow) { return load_word(&shadow) == 0; });
}

/// Visits each card that is not unused, with its shadow slots.
template <std::invocable<std::atomic<card_state>&, const word*> Visit>
void for_each_card(Visit visit) noexcept {
  for (std::size_t region = 0; region < root_region_count(); ++region) {
    root_runs runs(region);
    for (grey run = runs.next(); run.begin != run.end; run = runs.next()) {
      for (const word* page = run.begin; page != run.end; page += card_bytes / sizeof(word)) {
        visit(get_card(runs.get_slot_address(page), get_shadow_offset(runs.get_slot_address(page))), page);
      }
    }
  }
}

}  // namespace

bool start_roots() noexcept {
  shared.shadow_offsets = reinterpret_cast<std::atomic<word>*>(platform::map_memory(max_regions * sizeof(word)));
  used_regions = reinterpret_cast<std::uint32_t*>(platform::map_memory(max_used_regions * sizeof *used_regions));
  return shared.shadow_offsets != nullptr && used_regions != nullptr;
}

std::size_t root_region_count() noexcept { return used_region_count.load(); }

root_runs::root_runs(std::size_t region) noexcept
    : start_(used_regions[region] * region_bytes), offset_(get_shadow_offset(start_)) {}

grey root_runs::next() noexcept {
  constexpr std::uint32_t whole_group = (1U << byte_group) - 1;
  const std::atomic<card_state>* const cards = &get_card(start_, offset_);
  const auto is_unused = [&] { return cards[card_].load(std::memory_order_relaxed) == card_state::unused; };
  while (card_ != region_cards && is_unused()) {
    const bool all_unused = card_ % byte_group == 0 &&
                            matching_bytes(cards + card_, static_cast<std::uint8_t>(card_state::unused)) == whole_group;
    card_ += all_unused ? byte_group : 1;
  }
  const auto shadow_slots = [&] { return reinterpret_cast<const word*>(start_ + offset_ + card_ * card_bytes); };
  const word* const begin = shadow_slots();
  if (card_ != region_cards) {
    do {
      ++card_;
    } while (card_ != region_cards && !is_unused());
  }
  return {begin, shadow_slots()};
}

std::size_t root_bytes() noexcept { return used_cards.load() * card_bytes; }

void trim_roots() noexcept {
  constinit static std::mutex trim_mutex;
  const std::unique_lock trimming(trim_mutex, std::try_to_lock);
  if (!trimming.owns_lock() || platform::page_size() != card_bytes) {
    return;
  }
  bool any = false;
  for_each_card([&](std::atomic<card_state>& card, const word* shadow_slots) {
    if (is_all_zeros(shadow_slots)) {
      const std::scoped_lock lock_guard(roots_lock);
      card.store(card_state::evicting);
      any = true;
    }
  });
  if (!any) {
    return;
  }
  platform::heavy_fence();
  for_each_card([](std::atomic<card_state>& card, const word* shadow_slots) {
    if (card.load() != card_state::evicting) {
      return;
    }
    const std::scoped_lock lock_guard(roots_lock);
    if (card.load() == card_state::evicting && is_all_zeros(shadow_slots)) {
      platform::discard_memory(reinterpret_cast<std::byte*>(const_cast<word*>(shadow_slots)), card_bytes);
      card.store(card_state::unused);
      used_cards.fetch_sub(1);
    } else {
      card.store(get_active_state());
    }
  });
}

void store_shadow(const word& slot, word pointer) noexcept {
  const race_disable_scope hidden;
  const word address = address_of(slot);
  word offset = get_shadow_offset(address);
  if (offset != 0) {
    store_visibly(address + offset, pointer);
    platform::light_fence();
  }
  if (pointer == 0 || (offset != 0 && get_card(address, offset).load() == get_active_state() &&
                       load_again(address + offset) == pointer)) {
    return;
  }
  const std::scoped_lock lock_guard(roots_lock);
  offset = get_shadow_offset(address);
  offset = offset != 0 ? offset : add_region(address);
  store_visibly(address + offset, pointer);
  if (get_card(address, offset).exchange(get_active_state()) == card_state::unused) {
    used_cards.fetch_add(1);
  }
}

}  // namespace weft::detail::managed
