// All spans: which one an address lies in, and for each kind the central lists of those that no thread caches.
//
// When marking ends, every listed span becomes *unswept*. It is then swept by the first thread that needs a span of
// its kind, or by one that calls `sweep_some`. A sweep that finds dying objects passes the span to the hook,
// and it comes back through `resweep` and `give`.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/card_table.hpp"
#include "heap/page_heap.hpp"
#include "heap/record_pool.hpp"
#include "heap/span.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::managed {

struct object_location {
  span* owner = nullptr;  ///< Null if there is no object.
  std::size_t index = 0;

  [[nodiscard]] std::byte* start() const noexcept { return owner->slot(index); }
  [[nodiscard]] slot_state state() const noexcept { return owner->state(index); }
};

/// Finds the slot that an address lies in. It is a small value, for a hot loop to keep in registers.
struct span_finder {
  std::uintptr_t base = 0;
  std::size_t size = 0;
  std::atomic<span*>* by_page = nullptr;

  /// The acquire pairs with the release that enters a formatted span in the table.
  [[nodiscard]] object_location find(std::uintptr_t address) const noexcept {
    span* const owner =
        address - base < size ? by_page[(address - base) / page_bytes].load(std::memory_order_acquire) : nullptr;
    if (owner == nullptr) {
      return {};
    }
    const std::size_t index = owner->get_index(address);
    return index < owner->count ? object_location{owner, index} : object_location{};
  }

  /// For an address in an object that is known to exist.
  [[nodiscard]] object_location locate(std::uintptr_t address) const noexcept {
    span* const owner = by_page[(address - base) / page_bytes].load(std::memory_order_acquire);
    return {owner, owner->get_index(address)};
  }
};

class span_heap {
 public:
  using dying_hook = void (*)(span&) noexcept;

  /// Call it first. False if the system has no addresses.
  [[nodiscard]] bool start(std::size_t max_bytes, dying_hook on_dying) noexcept;

  [[nodiscard]] page_heap& pages() noexcept { return pages_; }
  [[nodiscard]] const card_table& cards() const noexcept { return cards_; }
  [[nodiscard]] const span_finder& finder() const noexcept { return finder_; }

  /// Returns an unused kind, or `no_kind` if all `max_kinds` are assigned.
  [[nodiscard]] kind_index new_kind() noexcept;

  /// A swept span of a small kind, with a free slot. Null if memory has run out.
  [[nodiscard]] span* take(kind_index kind, const layout& shape) noexcept;
  /// A span for a layout that is not small, on pages that the caller took. Null if memory has run out.
  [[nodiscard]] span* adopt(std::byte* memory, const layout& shape) noexcept;
  /// Lists a span, unswept if a sweep has begun since it was taken.
  void give(span& held) noexcept;

  /// For a span with a destructor, which may have been unlisted during any number of cycles. Lists it, or frees it if
  /// it is empty and `may_free`. False if it has more dying objects instead.
  [[nodiscard]] bool resweep(span& held, bool may_free) noexcept;

  /// Makes every listed span unswept. The last sweep must be complete.
  void begin_sweep(cycle_number cycle, unsigned old_index) noexcept;
  /// Says that every span taken before `begin_sweep` has been given back, or is with the hook.
  void enable_shared_sweep() noexcept { sweep_cursor_.store(large_kind); }
  /// Sweeps spans of any kind, of about so many pages. False if none is left to take.
  bool sweep_some(std::size_t page_count) noexcept;
  /// After `enable_shared_sweep`.
  [[nodiscard]] bool is_swept() const noexcept { return sweep_cursor_.load() == no_kind && sweepers_.load() == 0; }

 private:
  struct alignas(cache_line) central {
    spin_lock lock;  // Guards all that follows.
    unsigned old_index = 0;
    cycle_number cycle = 0;
    list<span> partial;
    list<span> full;
    std::array<list<span>, 2> unswept;  // The previously partial spans come first.
  };

  [[nodiscard]] span* create(kind_index kind, std::byte* memory, const layout& shape) noexcept;
  void destroy(span& empty) noexcept;
  void enter_in_table(const span& target, span* entry) noexcept;
  [[nodiscard]] span* take_unswept(central& lists) noexcept;
  [[nodiscard]] bool finish_sweep(span& held, bool keep_if_partial) noexcept;

  span_finder finder_;
  card_table cards_;
  dying_hook on_dying_ = nullptr;
  std::atomic<std::size_t> kinds_{first_own_kind};
  std::atomic<cycle_number> cycle_{0};
  alignas(cache_line) std::atomic<std::size_t> sweep_cursor_{no_kind};  // No kind below it has unswept spans.
  std::atomic<int> sweepers_{0};
  alignas(cache_line) page_heap pages_;
  record_pool<span> records_;
  central* centrals_ = nullptr;
};

}  // namespace weft::detail::managed
