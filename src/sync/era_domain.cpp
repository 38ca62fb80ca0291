#include "weft/sync/detail/era_domain.hpp"

#include <algorithm>
#include <span>

namespace weft::detail {
namespace {

using record_list = std::atomic<era_record*>;

/// Calls `visit` for each record. The lists only grow.
template <std::invocable<era_record&> Visit>
void for_each_record(std::span<record_list> lists, Visit visit) {
  for (const record_list& list : lists) {
    for (era_record* record = list.load(); record != nullptr; record = record->next.load()) {
      visit(*record);
    }
  }
}

void destroy_next_unprotected(era_record& record) noexcept {
  const retired_object next = std::exchange(record.retired[--record.unprotected_count], record.retired.back());
  record.retired.pop_back();
  if (record.unprotected_count != 0) {
    __builtin_prefetch(record.retired[record.unprotected_count - 1].object, 1);
  }
  delete next.object;
}

}  // namespace

// Plain threads select a list by hash, so there are more lists than cores. A scan reads every core's record and
// restarts the operations in progress, so batches grow with the number of cores.
era_domain::era_domain()
    : record_mask_(std::clamp<std::size_t>(4 * shard_count(), 32, 256) - 1),
      batch_size_(64 * shard_count()),
      records_(std::make_unique<record_list[]>(record_mask_ + 1)) {}

era_domain::~era_domain() {
  for (const record_list& list : std::span(records_.get(), record_mask_ + 1)) {
    for (era_record* record = list.load(); record != nullptr;) {
      delete std::exchange(record, record->next.load());
    }
  }
}

era_record& era_domain::claim_record_slow(std::uint64_t era) {
  for (record_list* link = &records_[shard_hint() & record_mask_];;) {
    era_record* record = link->load();
    if (record == nullptr) {
      auto created = std::make_unique<era_record>();
      if (link->compare_exchange_strong(record, created.get())) {
        record = created.release();
      }
    }
    if (record->try_claim(era)) {
      return *record;
    }
    link = &record->next;
  }
}

void era_domain::find_unprotected(era_record& record) noexcept {
  record.first_era.store(era_record::reclaiming);
  era_.fetch_add(1);
  std::span<retired_object> unprotected = record.retired;
  era_interval last_checked{};
  for_each_record({records_.get(), record_mask_ + 1}, [&](const era_record& other) {
    const std::uint64_t first = other.first_era.load();
    const std::uint64_t last = std::max(first, other.last_era.load());
    if (first != era_record::unclaimed && first != era_record::reclaiming &&
        (first != last_checked.first || last != last_checked.last)) {
      last_checked = {first, last};
      const auto retained = std::ranges::partition(unprotected, [&](const retired_object& candidate) {
        return candidate.lifetime.first > last || candidate.lifetime.last < first;
      });
      unprotected = unprotected.first(unprotected.size() - retained.size());
    }
  });
  record.unprotected_count = unprotected.size();
  record.reclaim_threshold = 2 * (record.retired.size() - unprotected.size()) + batch_size_;
}

void era_domain::reclaim_incrementally(era_record& record) noexcept {
  if (record.unprotected_count == 0 && record.retired.size() >= record.reclaim_threshold) {
    find_unprotected(record);
  }
  // The second keeps up with a write that retires an array too, and shrinks a backlog.
  for (int count = 0; count < 2 && record.unprotected_count != 0; ++count) {
    destroy_next_unprotected(record);
    if (record.retired.size() < batch_size_) {
      break;
    }
  }
}

bool era_domain::reclaim_all() noexcept {
  bool has_garbage = false;
  for_each_record({records_.get(), record_mask_ + 1}, [&](era_record& record) {
    if (!record.try_claim(era_record::reclaiming)) {
      has_garbage = true;
      return;
    }
    if (!record.retired.empty()) {
      find_unprotected(record);
      while (record.unprotected_count != 0) {
        destroy_next_unprotected(record);
      }
      record.retired.shrink_to_fit();
      has_garbage = has_garbage || !record.retired.empty();
    }
    record.first_era.store(era_record::unclaimed, std::memory_order_release);
  });
  return has_garbage;
}

}  // namespace weft::detail
