// Deferred reclamation by hazard eras.
//
// A domain has a clock, the era. Each object records the eras of its creation and of its removal. An operation claims a
// record of its core, publishes the current era in it, and checks that the era is unchanged after it loads a pointer.
// The object was then reachable during that era, and is not destroyed while a record names an era of its lifetime.
// Unlike with epochs, a stopped reader retains only the objects that existed when it stopped.
//
// All accesses to the era, the records and the protected pointers are sequentially consistent: either the reclaimer
// sees the reader's record, or the reader sees that the object is unlinked. A record belongs to an operation rather
// than to a thread, so the operation may wait, change thread or reenter.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "weft/sync/pool.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

struct era_object : immovable {
  virtual ~era_object() = default;

  std::uint64_t birth_era = 0;
};

/// Both ends are included.
struct era_interval {
  std::uint64_t first;
  std::uint64_t last;
};

struct retired_object {
  era_object* object;
  era_interval lifetime;
};

struct alignas(cache_line) era_record {
  static constexpr std::uint64_t unclaimed = 0;
  /// Claimed, and later than the lifetime of any object.
  static constexpr std::uint64_t reclaiming = UINT64_MAX;

  [[nodiscard]] bool try_claim(std::uint64_t era) noexcept {
    std::uint64_t expected = unclaimed;
    return first_era.load(std::memory_order_relaxed) == unclaimed && first_era.compare_exchange_strong(expected, era);
  }

  std::atomic<std::uint64_t> first_era{unclaimed};
  std::atomic<std::uint64_t> last_era{0};  ///< If it is past `first_era`, the record protects that whole interval.
  std::atomic<era_record*> next{nullptr};  ///< For operations that find this record claimed.
  // For the owner of the claim.
  /// The first `unprotected_count` are waiting only to be destroyed, one for each later write. Freeing a whole batch
  /// would overflow the allocator's per-thread cache.
  std::vector<retired_object> retired;
  std::size_t unprotected_count = 0;
  /// The size of `retired` that starts a scan. It is at least twice what the last one kept, so the cost for each
  /// object stays constant behind a stopped reader.
  std::size_t reclaim_threshold = 0;
};

/// Retired objects are destroyed by later writes, and periodically while any are left.
class era_domain final : public aging {
 public:
  era_domain();

  /// Destroys the retired objects that no operation protects, apart from those in claimed records. True if any is left.
  bool reclaim_all() noexcept;

 private:
  friend class era_guard;

  ~era_domain() override;
  bool age() noexcept override { return reclaim_all(); }

  [[nodiscard]] era_record& claim_record(std::uint64_t era) {
    era_record* const record = records_[shard_hint() & record_mask_].load();
    return record != nullptr && record->try_claim(era) ? *record : claim_record_slow(era);
  }
  [[nodiscard]] era_record& claim_record_slow(std::uint64_t era);
  // For these the caller has claimed `record`.
  void reclaim_incrementally(era_record& record) noexcept;
  void find_unprotected(era_record& record) noexcept;

  alignas(cache_line) std::atomic<std::uint64_t> era_{1};
  const std::size_t record_mask_;
  const std::size_t batch_size_;
  const std::unique_ptr<std::atomic<era_record*>[]> records_;
};

/// One operation. Its destructor may run those of retired objects.
class era_guard : immovable {
 public:
  explicit era_guard(era_domain& domain)
      : domain_(domain), era_(domain.era_.load()), record_(domain.claim_record(era_)) {}

  ~era_guard() {
    if (has_retired_) {
      domain_.reclaim_incrementally(record_);
    }
    record_.first_era.store(era_record::unclaimed, std::memory_order_release);
  }

  [[nodiscard]] std::uint64_t get_era() const noexcept { return era_; }

  /// True if the pointers loaded so far are protected. After false, none is, and the traversal must restart.
  [[nodiscard]] bool validate() noexcept {
    const std::uint64_t current = domain_.era_.load();
    if (current == era_) [[likely]] {
      return true;
    }
    record_.first_era.store(era_ = current);
    return false;
  }

  /// Every pointer loaded between these two calls is protected without validation.
  void begin_interval() noexcept { record_.last_era.store(era_record::reclaiming); }
  void end_interval() noexcept { record_.last_era.store(domain_.era_.load()); }

  /// Must precede the unlinking of `count` objects, since `retire` cannot fail.
  void reserve_retired(std::size_t count) {
    if (std::vector<retired_object>& retired = record_.retired; retired.capacity() - retired.size() < count) {
      retired.reserve(2 * retired.size() + count);
    }
  }

  /// `object` has been unlinked.
  void retire(era_object& object) noexcept {
    record_.retired.push_back({&object, {object.birth_era, domain_.era_.load()}});
    has_retired_ = true;
    domain_.enlist();
  }

 private:
  era_domain& domain_;
  std::uint64_t era_;
  era_record& record_;
  bool has_retired_ = false;
};

}  // namespace weft::detail

#pragma GCC visibility pop
