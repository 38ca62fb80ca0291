// How a pointer is kept where the collector can see it.
//
// A pointer is one word in memory, its *slot*: zero, or an address under a tag that no text, no ordinary number and
// no raw pointer has. So the collector finds the pointers in an object without knowing its type.
//
// A slot outside the managed heap is a root. The collector never reads one, since its memory may be a running stack,
// or be freed at any time. Instead each has a *shadow slot*, a word at a fixed distance in memory of weft's own, and
// every store goes to both. A *card* for each page of shadow slots tells the collector to scan it.
// A store to a slot inside the heap dirties the *heap card* of its 512 bytes, so that a minor cycle finds the pointers
// from old objects to young ones (heap/card_table.hpp). In an object with a destructor it also records that the word is
// a pointer, since exactly those words are nulled before the destructor runs.
//
// While the collector marks, a store also *shades* its target, in any slot. The order is: store, test the phase, shade,
// and only then release the source. gc/cycle.hpp says why that is enough.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/detail/race.hpp"
#include "weft/heap/detail/size_class.hpp"
#include "weft/platform/detail/cpu.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::managed {

using word = std::uintptr_t;

/// As a `double` it is a signalling NaN, and it is not UTF-8.
inline constexpr word pointer_tag = word{0xfff5} << 48U;
inline constexpr word address_mask = (word{1} << 48U) - 1;

[[nodiscard]] inline word encode(const volatile void* address) noexcept {
  return address != nullptr ? reinterpret_cast<word>(address) | pointer_tag : 0;
}
[[nodiscard]] inline void* decode(word pointer) noexcept { return reinterpret_cast<void*>(pointer & address_mask); }

/// The address space is shadowed a region at a time. A region's cards lie just below its shadow slots.
inline constexpr word region_bytes = word{1} << 24U;
inline constexpr word card_bytes = 4096;
inline constexpr word region_cards = region_bytes / card_bytes;

enum class card_state : std::uint8_t {
  unused,    ///< Its shadow slots are all zero.
  in_use,    ///< The only state in which a store needs nothing more.
  fenced,    ///< In use, on a system where each store needs a fence of its own.
  evicting,  ///< In use, but about to be released unless a store intervenes.
};

/// Bits of `shared_state::view`. No thread's own view has the second, so it closes the inline paths: during an audit,
/// and on a system with no heavy fence.
inline constexpr std::uint64_t view_shades = 1;
inline constexpr std::uint64_t view_is_slow = 2;

/// All but the first are set before the first object is made, and so before any pointer is not null.
struct alignas(cache_line) shared_state {
  std::atomic<std::uint64_t> view{0};  ///< The collector's phase. It changes a few times in a cycle.
  word heap_base = 0;
  word heap_size = 0;
  std::atomic<std::uint8_t>* heap_cards = nullptr;
  std::atomic<word>* shadow_offsets = nullptr;  ///< From a slot to its shadow slot, by region; zero if there is none.
};
extern constinit shared_state shared;

/// Writes the shadow slot of a slot outside the heap, whatever the state of its card.
void store_shadow(const word& slot, word pointer) noexcept;
/// The rest of a store to a slot in the heap, unless its card is exactly `heap_card_dirty`.
void record_heap_store(word address) noexcept;
/// Records that a slot in the heap no longer holds a pointer.
void record_heap_clear(word address) noexcept;
/// The rest of a store, while the collector marks.
void shade_slow(word pointer) noexcept;

// The collector is hidden from ThreadSanitizer. Each pointer that is dropped releases to the first of these tokens. The
// end of marking passes that on to the second, which destructors, finalizers and the memory's next users acquire.
inline constinit char dropped_pointers = 0;
inline constinit char dead_objects = 0;

inline void before_dropping_pointer() noexcept { race_release(&dropped_pointers); }
inline void acquire_dead_objects() noexcept { race_acquire(&dead_objects); }
inline void forward_dropped_pointers() noexcept {
  race_acquire(&dropped_pointers);
  race_release(&dead_objects);
}

[[nodiscard]] inline word address_of(const word& slot) noexcept { return reinterpret_cast<word>(&slot); }

[[nodiscard]] inline bool is_in_heap(word address) noexcept { return address - shared.heap_base < shared.heap_size; }

/// The acquire pairs with the store that publishes a region's shadow slots.
[[nodiscard]] inline word get_shadow_offset(word address) noexcept {
  return shared.shadow_offsets[address / region_bytes].load(std::memory_order_acquire);
}

[[nodiscard]] inline std::atomic<card_state>& get_card(word address, word offset) noexcept {
  const word cards = (address & ~(region_bytes - 1)) + offset - region_cards;
  return reinterpret_cast<std::atomic<card_state>*>(cards)[address / card_bytes % region_cards];
}

/// A store that the compiler can neither drop nor move past the next one. The collector's heavy fence does the rest.
inline void store_visibly(word address, word value) noexcept {
  __atomic_store_n(reinterpret_cast<volatile word*>(address), value, __ATOMIC_RELAXED);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

[[nodiscard]] inline word load_again(word address) noexcept {
  return __atomic_load_n(reinterpret_cast<const word*>(address), __ATOMIC_RELAXED);
}

/// Stores a pointer that is not null, with no shading.
[[gnu::always_inline]] inline void expose(word& slot, word pointer) noexcept {
  const word address = address_of(slot);
  if (is_in_heap(address)) {
    store_visibly(address, pointer);
    const word card = (address - shared.heap_base) / heap_card_bytes;
    if (shared.heap_cards[card].load(std::memory_order_relaxed) != heap_card_dirty) [[unlikely]] {
      record_heap_store(address);
    }
  } else {
    const word offset = get_shadow_offset(address);
    store_visibly(address + offset, pointer);
    // The page may have been given back with the store in it, and be in use again: so read the card, then the shadow
    // slot.
    if (offset == 0 || get_card(address, offset).load(std::memory_order_acquire) != card_state::in_use ||
        load_again(address + offset) != pointer) [[unlikely]] {
      store_shadow(slot, pointer);
    }
  }
  slot = pointer;
}

/// Stores a pointer that is not null. Its source must keep it until this returns.
[[gnu::always_inline]] inline void store(word& slot, word pointer) noexcept {
  expose(slot, pointer);
  if ((shared.view.load(std::memory_order_relaxed) & (view_shades | view_is_slow)) != 0) [[unlikely]] {
    shade_slow(pointer);
  }
}

/// For a slot that is not null.
[[gnu::always_inline]] inline void clear(word& slot) noexcept {
  before_dropping_pointer();
  const word address = address_of(slot);
  const word offset = get_shadow_offset(address);
  store_visibly(address + offset, 0);
  if (offset == 0) [[unlikely]] {
    record_heap_clear(address);
  }
  slot = 0;
}

[[gnu::always_inline]] inline void assign(word& slot, word pointer) noexcept {
  if (pointer != 0) {
    before_dropping_pointer();
    store(slot, pointer);
  } else if (slot != 0) {
    clear(slot);
  }
}

}  // namespace weft::detail::managed

#pragma GCC visibility pop
