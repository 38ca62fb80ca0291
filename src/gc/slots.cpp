// The operations on pointers that take a section.
#include <array>
#include <concepts>
#include <mutex>

#include "gc/shade.hpp"
#include "gc/startup.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail::managed {
namespace {

struct alignas(cache_line) atomic_slot_lock : spin_lock {};
constinit std::array<atomic_slot_lock, 61> atomic_slot_locks;

/// Calls `change`, which returns whether it stored `desired`. A root has a shadow slot and a tracked slot has a
/// pointer bit, so a lock serialises the writers of those.
template <std::predicate Change>
bool change_atom(mutator& self, word& atom, word desired, Change change) noexcept {
  std::unique_lock<spin_lock> lock_guard;
  const word address = address_of(atom);
  if (!is_in_heap(address) || heap.cards().is_tracked(address)) {
    lock_guard = std::unique_lock<spin_lock>(atomic_slot_locks[address / sizeof(word) % atomic_slot_locks.size()]);
  }
  if (!change()) {
    return false;
  }
  if (!is_in_heap(address)) {
    store_shadow(atom, desired);
  } else if (desired != 0) {
    record_heap_store(address);
  } else {
    record_heap_clear(address);
  }
  shade_if_marking(self, desired);
  return true;
}

void assign_in_section(mutator& self, word& slot, word pointer) noexcept {
  if (pointer != 0) {
    expose(slot, pointer);
    shade_if_marking(self, pointer);
  } else if (slot != 0) {
    clear(slot);
  }
}

}  // namespace

void record_heap_store(word address) noexcept {
  const race_disable_scope hidden;
  if (heap.cards().mark_dirty(address)) {
    heap.finder().locate(address).owner->set_pointer_bit(address, true);
  }
}

void record_heap_clear(word address) noexcept {
  const race_disable_scope hidden;
  if (heap.cards().is_tracked(address)) {
    heap.finder().locate(address).owner->set_pointer_bit(address, false);
  }
}

void shade_slow(word pointer) noexcept {
  const section open;
  shade_if_marking(open.self, pointer);
}

void move_slow(word& to, word& from) noexcept {
  const section open;
  assign_in_section(open.self, to, from);
  clear(from);
}

void swap_slots(word& a, word& b) noexcept {
  const word first = a;
  const word second = b;
  if (first != second) {
    before_dropping_pointer();
    race_note_write(a);
    race_note_write(b);
    const section open;
    assign_in_section(open.self, a, second);
    assign_in_section(open.self, b, first);
  }
}

void load_atomically(const word& atom, word& result) noexcept {
  ensure_collector();
  const section open;
  assign_in_section(open.self, result, __atomic_load_n(&atom, __ATOMIC_SEQ_CST));
  race_acquire(&atom);
}

void exchange_atomically(word& atom, word desired, word& result) noexcept {
  ensure_collector();
  const section open;
  word previous = 0;
  race_release(&atom);
  change_atom(open.self, atom, desired, [&] {
    previous = __atomic_exchange_n(&atom, desired, __ATOMIC_SEQ_CST);
    return true;
  });
  race_acquire(&atom);
  assign_in_section(open.self, result, previous);
}

bool compare_exchange_atomically(word& atom, word& expected, word desired) noexcept {
  ensure_collector();
  const section open;
  word found = expected;
  race_release(&atom);
  const defer acquire{[&atom] { race_acquire(&atom); }};
  if (change_atom(open.self, atom, desired, [&] {
        return __atomic_compare_exchange_n(&atom, &found, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
      })) {
    return true;
  }
  assign_in_section(open.self, expected, found);
  return false;
}

void require_managed(const volatile void* address, const char* message) {
  const object_location location = heap.finder().find(reinterpret_cast<word>(address));
  if (location.owner == nullptr || location.state() < slot_state::first_colour) {
    throw_panic(message);
  }
}

}  // namespace weft::detail::managed
