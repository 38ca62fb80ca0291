#include "weft/sync/detail/concurrent_table.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <span>

#include "weft/base/panic.hpp"

namespace weft::detail {
namespace {

/// Empty if `array` is null.
template <class Array>
std::span<concurrent_table::slot> get_slots(const Array* array) noexcept {
  return array != nullptr ? std::span(array->slots.get(), array->mask + 1) : std::span<concurrent_table::slot>();
}

}  // namespace

concurrent_table::concurrent_table()
    : shard_mask_(std::min<std::size_t>(4 * shard_count(), 128) - 1),
      shards_(std::make_unique<shard[]>(shard_mask_ + 1)),
      domain_(new era_domain) {}

concurrent_table::~concurrent_table() {
  domain_->clear();
  for (const shard& owner : std::span(shards_.get(), get_shard_count())) {
    const std::unique_ptr<slot_array> array(owner.array.load());
    for (const slot& word : get_slots(array.get())) {
      delete decode_slot(word.load());
    }
  }
}

void concurrent_table::store_entry(shard& owner, slot_array& array, concurrent_entry& entry) noexcept {
  std::size_t index = entry.hash;
  while (decode_slot(array.slots[index & array.mask].load()) != nullptr) {
    ++index;
  }
  const std::uintptr_t previous = array.slots[index & array.mask].exchange(encode_slot(entry));
  owner.used_count += previous == empty_slot ? 1 : 0;
}

// A frozen entry cannot be retired until the new array is published, so it needs no protection here.
concurrent_table::slot_array* concurrent_table::resize(era_guard& guard, shard& owner) {
  constexpr std::size_t min_capacity = 8;
  slot_array* const old_array = owner.array.load();
  const auto entry_count = static_cast<std::size_t>(std::ranges::count_if(
      get_slots(old_array), [](const slot& word) { return decode_slot(word.load()) != nullptr; }));
  guard.reserve_retired(1);
  auto* const array = new slot_array(std::bit_ceil(std::max(3 * entry_count, min_capacity)));
  array->birth_era = guard.get_era();
  owner.used_count = 0;
  for (slot& word : get_slots(old_array)) {
    if (concurrent_entry* const entry = decode_slot(word.fetch_or(frozen_bit))) {
      store_entry(owner, *array, *entry);
    }
  }
  owner.array.store(array);
  if (old_array != nullptr) {
    guard.retire(*old_array);
  }
  return array;
}

void concurrent_table::insert(era_guard& guard, concurrent_entry& entry) {
  shard& owner = get_shard(entry.hash);
  slot_array* array = owner.array.load();
  if (array == nullptr || 2 * owner.used_count > array->mask) {
    array = resize(guard, owner);
  }
  entry.birth_era = guard.get_era();
  store_entry(owner, *array, entry);
}

std::vector<const concurrent_entry*> concurrent_table::list_entries(era_guard& guard, std::size_t shard_index) const {
  std::vector<const concurrent_entry*> entries;
  {
    guard.begin_interval();
    const defer end_interval{[&guard] { guard.end_interval(); }};
    for (const slot& word : get_slots(shards_[shard_index].array.load())) {
      if (const concurrent_entry* const entry = decode_slot(word.load())) {
        entries.push_back(entry);
      }
    }
  }
  std::ranges::sort(entries, {}, &concurrent_entry::hash);
  return entries;
}

void concurrent_table::clear() {
  for (shard& owner : std::span(shards_.get(), get_shard_count())) {
    era_guard guard(*domain_);
    const std::scoped_lock lock(owner.insert_mutex);
    slot_array* const array = owner.array.load();
    guard.reserve_retired(owner.used_count + 1);
    for (slot& word : get_slots(array)) {
      word.fetch_or(frozen_bit);
    }
    owner.array.store(nullptr);  // The entries are unlinked only now.
    owner.used_count = 0;
    for (const slot& word : get_slots(array)) {
      if (concurrent_entry* const entry = decode_slot(word.load())) {
        guard.retire(*entry);
      }
    }
    if (array != nullptr) {
      guard.retire(*array);
    }
  }
  domain_->reclaim_all();
}

}  // namespace weft::detail
