// The untyped part of `concurrent_map`: shards of open-addressed tables, whose slots point to immutable entries.
//
// A lookup takes no lock. A replacement or an erasure is one compare-and-swap of a slot. An insertion holds the shard's
// mutex, so a key has at most one slot. To resize, the holder marks each slot as frozen, which makes that
// compare-and-swap fail, and then publishes a new table. Lookups ignore the mark.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "weft/sync/detail/era_domain.hpp"
#include "weft/sync/mutex.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

struct concurrent_entry : era_object {
  std::uint64_t hash = 0;
};

class concurrent_table : immovable {
 public:
  using slot = std::atomic<std::uintptr_t>;

  struct position {
    slot* address = nullptr;
    concurrent_entry* entry = nullptr;  ///< Null if the key is absent.
  };

  concurrent_table();
  ~concurrent_table();

  /// `std::hash` of an integer is the identity.
  [[nodiscard]] static std::uint64_t mix_hash(std::uint64_t hash) noexcept {
    hash = (hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32U);
  }

  [[nodiscard]] era_domain& get_domain() const noexcept { return *domain_; }
  [[nodiscard]] mutex& get_mutex(std::uint64_t hash) const noexcept { return get_shard(hash).insert_mutex; }
  [[nodiscard]] std::size_t get_shard_count() const noexcept { return shard_mask_ + 1; }

  template <std::predicate<const concurrent_entry&> Matches>
  [[nodiscard]] position find(era_guard& guard, std::uint64_t hash, Matches matches) const {
    for (;;) {
      const slot_array* const array = get_shard(hash).array.load();
      if (array == nullptr) {
        return {};
      }
      if (!guard.validate()) [[unlikely]] {
        continue;
      }
      for (std::size_t index = hash;; ++index) {
        slot& candidate = array->slots[index & array->mask];
        const std::uintptr_t word = candidate.load() & ~frozen_bit;
        if (word == empty_slot) {
          return {};
        }
        if ((word & (tag_mask | erased_slot)) != (hash & tag_mask)) {
          continue;
        }
        if (!guard.validate()) [[unlikely]] {
          break;
        }
        if (concurrent_entry* const entry = decode_slot(word); matches(*entry)) {
          return {&candidate, entry};
        }
      }
    }
  }

  /// Replaces the entry at `found`, or erases it if `replacement` is null. False if the slot has changed or is frozen.
  [[nodiscard]] static bool try_replace(era_guard& guard, position found, concurrent_entry* replacement) {
    guard.reserve_retired(1);
    if (replacement != nullptr) {
      replacement->birth_era = guard.get_era();
    }
    std::uintptr_t expected = encode_slot(*found.entry);
    if (!found.address->compare_exchange_strong(expected,
                                                replacement != nullptr ? encode_slot(*replacement) : erased_slot)) {
      return false;
    }
    guard.retire(*found.entry);
    return true;
  }

  /// The caller holds the shard's mutex, and the key is absent. It takes ownership unless it throws.
  void insert(era_guard& guard, concurrent_entry& entry);

  /// The entries of one shard, sorted by hash. A key that is erased and inserted meanwhile may appear twice.
  [[nodiscard]] std::vector<const concurrent_entry*> list_entries(era_guard& guard, std::size_t shard_index) const;

  void clear();

 private:
  static constexpr std::uintptr_t empty_slot = 0;
  static constexpr std::uintptr_t frozen_bit = 1;
  static constexpr std::uintptr_t erased_slot = 2;
  /// A slot has these bits of the hash, which no user-space address uses. So a probe seldom reads another key's entry.
  static constexpr std::uintptr_t tag_mask = std::uintptr_t{0xFF} << 48U;

  /// At least half of the slots are empty, so every probe sequence ends.
  struct slot_array final : era_object {
    explicit slot_array(std::size_t capacity) : mask(capacity - 1), slots(std::make_unique<slot[]>(capacity)) {}

    const std::size_t mask;
    const std::unique_ptr<slot[]> slots;
  };

  struct shard {
    std::atomic<slot_array*> array{nullptr};
    alignas(cache_line) mutex insert_mutex;
    std::size_t used_count = 0;  ///< The slots that are not empty. Under the mutex.
  };

  [[nodiscard]] static std::uintptr_t encode_slot(const concurrent_entry& entry) noexcept {
    return reinterpret_cast<std::uintptr_t>(&entry) | (entry.hash & tag_mask);
  }
  /// Null for an empty or an erased slot.
  [[nodiscard]] static concurrent_entry* decode_slot(std::uintptr_t word) noexcept {
    return reinterpret_cast<concurrent_entry*>(word & ~(frozen_bit | erased_slot | tag_mask));
  }
  [[nodiscard]] shard& get_shard(std::uint64_t hash) const noexcept { return shards_[(hash >> 56U) & shard_mask_]; }

  static void store_entry(shard& owner, slot_array& array, concurrent_entry& entry) noexcept;
  static slot_array* resize(era_guard& guard, shard& owner);

  const std::size_t shard_mask_;
  const std::unique_ptr<shard[]> shards_;
  const ref<era_domain> domain_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
