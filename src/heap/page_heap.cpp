#include "heap/page_heap.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "heap/bitmap.hpp"
#include "platform/memory.hpp"

namespace weft::detail::managed {
namespace {

/// The first page from `page` on whose bit is `value`, or `end`.
std::size_t next_with(bool value, const std::uint64_t* bits, std::size_t page, std::size_t end) noexcept {
  for (; page < end; page = (page | 63U) + 1) {
    if (const std::uint64_t remaining = (value ? bits[page / 64] : ~bits[page / 64]) >> (page % 64); remaining != 0) {
      return std::min(end, page + static_cast<std::size_t>(std::countr_zero(remaining)));
    }
  }
  return end;
}

}  // namespace

bool page_heap::start(std::size_t max_bytes) noexcept {
  if (!range_.choose(max_bytes)) {
    return false;
  }
  const std::size_t words = capacity() / page_bytes / 64;
  used_ = reinterpret_cast<std::uint64_t*>(platform::map_memory(2 * words * sizeof *used_));
  if (used_ == nullptr) {
    return false;
  }
  dirty_ = used_ + words;
  return true;
}

page_run page_heap::take(std::size_t count) noexcept {
  const std::scoped_lock lock_guard(lock_);
  const std::size_t first = find_free(count);
  if (!grow_to((first + count) * page_bytes)) {
    return {};
  }
  std::size_t dirty_end = first;
  std::size_t fresh = 0;
  for_each_word(first, count, [&](std::size_t index, std::uint64_t bits) {
    if (const std::uint64_t dirty = dirty_[index] & bits; dirty != 0) {
      dirty_end = index * 64 + static_cast<std::size_t>(std::bit_width(dirty));
    }
    fresh += static_cast<std::size_t>(std::popcount(bits & ~dirty_[index]));
    used_[index] |= bits;
    dirty_[index] |= bits;
  });
  used_count_ += count;
  if (fresh != 0) {
    dirty_count_ += fresh;
    // While much of the heap is given back, the system would fill its holes again to make huge pages.
    set_huge_pages(resident_bytes() > mapped_bytes() / 2);
  }
  return {base() + first * page_bytes, (dirty_end - first) * page_bytes};
}

void page_heap::give(std::byte* start, std::size_t count) noexcept {
  const std::scoped_lock lock_guard(lock_);
  mark_free(static_cast<std::size_t>(start - base()) / page_bytes, count);
  used_count_ -= count;
}

void page_heap::release(std::size_t keep, std::size_t max_bytes) noexcept {
  // The system's pages may be larger than ours, and only whole ones go back.
  const std::size_t system_page = platform::page_size();
  for (std::size_t index = mapped_bytes() / page_bytes / 64; index != 0 && max_bytes != 0 && resident_bytes() > keep;) {
    std::unique_lock lock_guard(lock_);
    const std::uint64_t idle = dirty_[index - 1] & ~used_[index - 1];
    if (idle == 0 || (system_page > page_bytes && used_[index - 1] != 0)) {
      --index;
      continue;
    }
    const int skipped = system_page > page_bytes ? 0 : std::countr_zero(idle);
    const auto count = static_cast<std::size_t>(system_page > page_bytes ? 64 : std::countr_one(idle >> skipped));
    const std::size_t first = (index - 1) * 64 + static_cast<std::size_t>(skipped);
    const std::uint64_t bits = all_bits >> (64 - count) << skipped;
    used_[index - 1] |= bits;  // Reserves the pages while the lock is released.
    dirty_[index - 1] &= ~bits;
    dirty_count_ -= static_cast<std::size_t>(std::popcount(idle & bits));
    set_huge_pages(false);
    lock_guard.unlock();
    platform::discard_memory(base() + first * page_bytes, count * page_bytes);
    max_bytes -= std::min(max_bytes, count * page_bytes);
    lock_guard.lock();
    mark_free(first, count);
  }
}

/// All that lies above the usable part is free, so the run may reach past it, or past the range.
std::size_t page_heap::find_free(std::size_t count) noexcept {
  const std::size_t end = range_.usable() / page_bytes;
  const std::size_t hinted = std::min(count, no_run_below_.size());
  std::size_t& hint = no_run_below_[hinted - 1];
  bool hint_moves = true;
  for (std::size_t first = hint;;) {
    first = next_with(false, used_, first, end);
    hint = hint_moves ? first : hint;
    const std::size_t limit = std::min(end, first + count);
    const std::size_t used_page = next_with(true, used_, first, limit);
    if (used_page == limit) {
      return first;
    }
    hint_moves = hint_moves && used_page - first < hinted;
    first = used_page;
  }
}

bool page_heap::grow_to(std::size_t bytes) noexcept {
  constexpr std::size_t granule = platform::address_range::granule;
  const std::size_t before = range_.usable();
  if (bytes <= before) {
    return true;
  }
  if (!range_.extend_to((bytes + granule - 1) / granule * granule)) {
    return false;
  }
  // The first touch of a huge page stalls for as long as a millisecond or more. So unless one object needs that much,
  // new memory comes in small pages, which the system may join later.
  huge_pages_to_ = bytes - before > granule ? range_.usable() : before;
  range_.prefer_huge_pages(before, range_.usable(), false);
  range_.prefer_huge_pages(huge_pages_from, huge_pages_to_, huge_pages_);
  mapped_.store(range_.usable());
  return true;
}

void page_heap::set_huge_pages(bool enabled) noexcept {
  if (std::exchange(huge_pages_, enabled) != enabled) {
    range_.prefer_huge_pages(huge_pages_from, huge_pages_to_, enabled);
  }
}

void page_heap::mark_free(std::size_t first, std::size_t count) noexcept {
  for_each_word(first, count, [this](std::size_t index, std::uint64_t bits) { used_[index] &= ~bits; });
  // A run that is new, or newly long enough, starts less than its length before these pages.
  for (std::size_t i = 0; i < no_run_below_.size(); ++i) {
    no_run_below_[i] = std::min(no_run_below_[i], first - std::min(first, i));
  }
}

}  // namespace weft::detail::managed
