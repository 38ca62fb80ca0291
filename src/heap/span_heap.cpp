#include "heap/span_heap.hpp"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

#include "base/check.hpp"
#include "platform/memory.hpp"

namespace weft::detail::managed {

bool span_heap::start(std::size_t max_bytes, dying_hook on_dying) noexcept {
  if (!pages_.start(max_bytes)) {
    return false;
  }
  on_dying_ = on_dying;
  // Both tables start as zeros, and cost only the pages that are used.
  std::byte* const table = platform::map_memory(pages_.capacity() / page_bytes * sizeof(std::atomic<span*>));
  finder_ = {reinterpret_cast<std::uintptr_t>(pages_.base()), pages_.capacity(),
             reinterpret_cast<std::atomic<span*>*>(table)};
  centrals_ = reinterpret_cast<central*>(platform::map_memory(max_kinds * sizeof(central)));
  return table != nullptr && centrals_ != nullptr && cards_.start(finder_.base, finder_.size);
}

kind_index span_heap::new_kind() noexcept {
  std::size_t kind = kinds_.load();
  while (kind != max_kinds && !kinds_.compare_exchange_weak(kind, kind + 1)) {
  }
  return kind != max_kinds ? static_cast<kind_index>(kind) : no_kind;
}

span* span_heap::take(kind_index kind, const layout& shape) noexcept {
  constexpr int max_sweeps = 32;  // A long stretch of full spans must not hold up one allocation.
  central& lists = centrals_[kind];
  for (int sweeps = 0; sweeps < max_sweeps; ++sweeps) {
    std::unique_lock lock_guard(lists.lock);
    if (span* const ready = lists.partial.pop_front()) {
      return ready;
    }
    span* const candidate = take_unswept(lists);
    lock_guard.unlock();
    if (candidate == nullptr) {
      break;
    }
    if (finish_sweep(*candidate, true)) {
      return candidate;
    }
  }
  // Sweeping other kinds may free pages, which keeps the heap from growing.
  const std::size_t count = span::pages_for(shape);
  sweep_some(16 * count);
  std::byte* const memory = pages_.take(count).start;
  return memory != nullptr ? create(kind, memory, shape) : nullptr;
}

span* span_heap::adopt(std::byte* memory, const layout& shape) noexcept { return create(large_kind, memory, shape); }

void span_heap::give(span& held) noexcept {
  central& lists = centrals_[held.kind];
  const std::scoped_lock lock_guard(lists.lock);
  list<span>& swept_list = held.free_count != 0 ? lists.partial : lists.full;
  (held.swept < lists.cycle ? lists.unswept[0] : swept_list).push_front(held);
}

bool span_heap::resweep(span& held, bool may_free) noexcept {
  central& lists = centrals_[held.kind];
  while (held.dying_count == 0) {
    if (may_free && held.free_count == held.count) {
      destroy(held);
      return true;
    }
    std::unique_lock lock_guard(lists.lock);
    if (held.swept >= lists.cycle) {
      (held.free_count != 0 ? lists.partial : lists.full).push_front(held);
      return true;
    }
    const cycle_number cycle = lists.cycle;
    const unsigned old_index = lists.old_index;
    lock_guard.unlock();
    held.sweep(cycle, old_index);
  }
  return false;
}

void span_heap::begin_sweep(cycle_number cycle, unsigned old_index) noexcept {
  // First, so that a kind that the loop misses starts with spans of this cycle. They hold nothing white.
  cycle_.store(cycle);
  for (central& lists : std::span(centrals_, kinds_.load())) {
    const std::scoped_lock lock_guard(lists.lock);
    check(lists.unswept[0].empty() && lists.unswept[1].empty());
    lists.cycle = cycle;
    lists.old_index = old_index;
    lists.unswept = {std::exchange(lists.partial, {}), std::exchange(lists.full, {})};
  }
}

bool span_heap::sweep_some(std::size_t page_count) noexcept {
  for (std::size_t kind = sweep_cursor_.load(); kind != no_kind; kind = sweep_cursor_.load()) {
    if (page_count == 0) {
      return true;
    }
    std::size_t next = kind;
    span* found = nullptr;
    for (const std::size_t end = kinds_.load(); found == nullptr && next != end; next += found == nullptr ? 1 : 0) {
      const std::scoped_lock lock_guard(centrals_[next].lock);
      found = take_unswept(centrals_[next]);
    }
    if (next != kind) {
      sweep_cursor_.compare_exchange_strong(kind, found != nullptr ? next : no_kind);
    }
    if (found != nullptr) {
      page_count -= std::min(page_count, found->pages);
      static_cast<void>(finish_sweep(*found, false));
    }
  }
  return false;
}

span* span_heap::create(kind_index kind, std::byte* memory, const layout& shape) noexcept {
  span* const created = records_.take();
  if (created == nullptr) {
    pages_.give(memory, span::pages_for(shape));
    return nullptr;
  }
  created->format(memory, shape);
  cards_.reset(memory, created->pages * page_bytes, shape.scanned, shape.destroy != nullptr);
  created->kind = kind;
  created->swept = cycle_.load();
  enter_in_table(*created, created);
  return created;
}

void span_heap::destroy(span& empty) noexcept {
  enter_in_table(empty, nullptr);
  pages_.give(empty.first_page, empty.pages);
  records_.give(empty);
}

void span_heap::enter_in_table(const span& target, span* entry) noexcept {
  const auto first = static_cast<std::size_t>(target.first_page - pages_.base()) / page_bytes;
  for (std::atomic<span*>& page : std::span(finder_.by_page + first, target.pages)) {
    page.store(entry, std::memory_order_release);
  }
}

/// Under the lock. The caller must pass the span to `finish_sweep`.
span* span_heap::take_unswept(central& lists) noexcept {
  span* const taken = lists.unswept[lists.unswept[0].empty() ? 1 : 0].pop_front();
  if (taken != nullptr) {
    sweepers_.fetch_add(1);
    taken->swept = lists.cycle;
  }
  return taken;
}

/// True if the caller keeps the span: `keep_if_partial` is set, and it has a free slot.
bool span_heap::finish_sweep(span& held, bool keep_if_partial) noexcept {
  held.sweep(held.swept, centrals_[held.kind].old_index);  // It is constant while there are sweepers.
  const bool kept = keep_if_partial && held.dying_count == 0 && held.free_count != 0;
  if (held.dying_count != 0) {
    on_dying_(held);
  } else if (!kept && held.free_count == held.count) {
    destroy(held);
  } else if (!kept) {
    give(held);
  }
  sweepers_.fetch_sub(1);
  return kept;
}

}  // namespace weft::detail::managed
