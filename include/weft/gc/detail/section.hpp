// What a thread does in one step, as far as the collector can tell.
//
// A thread opens a *section* by raising a flag, and then compares its own view of the collector's phase with the true
// one. The collector changes the phase, issues a heavy fence, and then reads the flags. So either it sees the section
// and waits, or the thread sees the change and catches up first. A section runs none of the program's code and never
// waits in weft, so it stays on its thread.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "weft/gc/detail/barrier.hpp"
#include "weft/heap/detail/size_class.hpp"
#include "weft/platform/detail/cpu.hpp"

#pragma GCC visibility push(default)

namespace weft::detail::managed {

struct span;

/// Slots of one kind that a thread has claimed. It starts as zeros.
struct alignas(32) slot_run {
  std::uint64_t unused;  ///< A bit for each slot from `first` on.
  std::byte* first;
  span* source;
  std::uint32_t group;    ///< The index of `first` in the span.
  std::uint32_t sampled;  ///< Zero, or one more than the index from `first` of a slot that is withheld from `unused`.

  [[nodiscard]] std::uint64_t withheld() const noexcept { return sampled != 0 ? std::uint64_t{1} << (sampled - 1) : 0; }

  [[nodiscard]] std::byte* take(std::size_t slot_size) noexcept {
    const auto index = static_cast<std::size_t>(std::countr_zero(unused));
    unused &= unused - 1;
    return first + index * slot_size;
  }
};

/// For its thread inside a section, or for the collector while it keeps the thread out of one.
struct thread_cache : heap_user {
  std::atomic<std::uint64_t> view{0};
  std::array<slot_run, max_kinds> runs;
};

/// The release pairs with the collector's look at the flag, and hands over the cache.
inline void close_section(thread_cache& cache) noexcept { cache.in_section.store(false, std::memory_order_release); }

/// Null, with no section open, unless the thread is known and its view is up to date.
[[nodiscard, gnu::always_inline]] inline thread_cache* try_open_section() noexcept {
  auto* const cache = static_cast<thread_cache*>(this_thread_state().heap);
  if (cache == nullptr) [[unlikely]] {
    return nullptr;
  }
  cache->in_section.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // The acquire pairs with the collector, when it has brought the view up to date on the thread's behalf.
  if (cache->view.load(std::memory_order_acquire) != shared.view.load(std::memory_order_relaxed)) [[unlikely]] {
    close_section(*cache);
    return nullptr;
  }
  return cache;
}

/// These put a pointer to a new object in `slot`, and return the object: zeros, if it is to be scanned. They throw
/// `std::bad_alloc`. The first is for a small layout whose size is that of the kind's slots.
void* allocate_of_kind(word& slot, kind_index kind, const layout& shape);
void* allocate_of_type(word& slot, std::atomic<kind_index>& own_kind, const layout& shape);
/// For any layout but a small one with a destructor of its own.
void* allocate(word& slot, const layout& shape);

inline constexpr std::size_t allocation_prefetch_bytes = 1024;

/// As those, but null if it is not the simplest case. The object is born black, so it needs no shading.
template <std::size_t SlotSize, bool Scanned>
[[nodiscard, gnu::always_inline]] inline void* try_allocate(word& slot, kind_index kind) noexcept {
  const race_disable_scope hidden;
  thread_cache* const cache = try_open_section();
  if (cache == nullptr) [[unlikely]] {
    return nullptr;
  }
  slot_run& run = cache->runs[kind];
  if (run.unused == 0) [[unlikely]] {
    close_section(*cache);
    return nullptr;
  }
  std::byte* const object = run.take(SlotSize);
  if (object == nullptr) {
    std::unreachable();
  }
  // Free slots were last accessed in the previous cycle, so they are probably not in the cache.
  __builtin_prefetch(object + allocation_prefetch_bytes, 1);
  if constexpr (Scanned) {
    std::memset(object, 0, SlotSize);
  }
  expose(slot, reinterpret_cast<word>(object) | pointer_tag);
  close_section(*cache);
  acquire_dead_objects();
  return object;
}

/// The object's constructor threw, so its destructor must not run.
void skip_destruction(void* object) noexcept;

void swap_slots(word& a, word& b) noexcept;
void move_slow(word& to, word& from) noexcept;

/// Moves a pointer that is not null to another slot. `to` may be all that keeps `from` alive, so this takes a section,
/// and must not touch `from` after it.
[[gnu::always_inline]] inline void move_slot(word& to, word& from) noexcept {
  before_dropping_pointer();
  race_note_write(to);
  race_note_write(from);
  const race_disable_scope hidden;
  thread_cache* const cache = try_open_section();
  if (cache != nullptr && (cache->view.load(std::memory_order_relaxed) & view_shades) == 0) [[likely]] {
    expose(to, from);
    clear(from);
    close_section(*cache);
  } else {
    move_slow(to, from);  // It takes over the section, if one is open.
  }
}

/// The operations of an `atomic_ptr`. `result` starts null.
void load_atomically(const word& atom, word& result) noexcept;
void exchange_atomically(word& atom, word desired, word& result) noexcept;
[[nodiscard]] bool compare_exchange_atomically(word& atom, word& expected, word desired) noexcept;

/// Panics unless the address lies in a managed object that is alive.
void require_managed(const volatile void* address, const char* message);

}  // namespace weft::detail::managed

#pragma GCC visibility pop
