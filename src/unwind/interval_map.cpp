#include "unwind/interval_map.hpp"

#include <algorithm>
#include <new>

namespace weft::detail {
namespace {

constexpr std::size_t bucket_count = std::size_t{1} << 15U;
constexpr unsigned page_shift = 10;

/// A node's version modulo `state_count`. The version only increases.
enum node_state : std::uint8_t { is_free, is_claimed, is_live, state_count };

std::size_t get_bucket_index(std::uintptr_t address) noexcept { return (address >> page_shift) % bucket_count; }

template <std::invocable<std::size_t> Visit>
void for_each_bucket_index(address_interval interval, Visit visit) noexcept {
  const std::size_t page_count =
      interval.begin < interval.end ? ((interval.end - 1) >> page_shift) - (interval.begin >> page_shift) + 1 : 0;
  for (std::size_t page = 0; page < std::min(page_count, bucket_count); ++page) {
    visit(get_bucket_index(interval.begin + (page << page_shift)));
  }
}

}  // namespace

/// Every access is sequentially consistent: a reader that sees a new field also sees the new version.
struct interval_map::node {
  std::atomic<std::uint64_t> version{is_claimed};
  std::atomic<std::uintptr_t> begin{0};
  std::atomic<std::uintptr_t> end{0};
  std::atomic<std::uintptr_t> value{0};
  node* next = nullptr;
};

interval_map::node* interval_map::claim_node(bucket& head) noexcept {
  for (node* candidate = head.load(); candidate != nullptr; candidate = candidate->next) {
    std::uint64_t version = candidate->version.load();
    if (version % state_count == is_free && candidate->version.compare_exchange_strong(version, version + 1)) {
      return candidate;
    }
  }
  const std::span<node> storage = get_permanent_memory().take<node>(1);
  if (storage.empty()) {
    return nullptr;
  }
  node* const added = ::new (storage.data()) node{.next = head.load()};
  while (!head.compare_exchange_weak(added->next, added)) {
  }
  return added;
}

bool interval_map::insert(address_interval interval, std::uintptr_t value) noexcept {
  if (bucket* none = nullptr; buckets_.load() == nullptr) {
    buckets_.compare_exchange_strong(none, get_permanent_memory().take<bucket>(bucket_count).data());
  }
  bucket* const buckets = buckets_.load();
  bool has_memory = buckets != nullptr;
  for_each_bucket_index(interval, [&](std::size_t index) {
    node* const claimed = has_memory ? claim_node(buckets[index]) : nullptr;
    has_memory = claimed != nullptr;
    if (has_memory) {
      claimed->begin = interval.begin;
      claimed->end = interval.end;
      claimed->value = value;
      ++claimed->version;
    }
  });
  return has_memory;
}

void interval_map::erase(address_interval interval, std::uintptr_t value) noexcept {
  for_each_bucket_index(interval, [&](std::size_t index) {
    for (node* candidate = buckets_.load()[index]; candidate != nullptr; candidate = candidate->next) {
      std::uint64_t version = candidate->version;
      if (version % state_count == is_live && candidate->begin == interval.begin && candidate->value == value &&
          candidate->version.compare_exchange_strong(version, version + 1)) {
        return;
      }
    }
  });
}

std::optional<std::uintptr_t> interval_map::find(std::uintptr_t address) const noexcept {
  const bucket* const buckets = buckets_.load();
  for (const node* candidate = buckets != nullptr ? buckets[get_bucket_index(address)].load() : nullptr;
       candidate != nullptr; candidate = candidate->next) {
    const std::uint64_t version = candidate->version;
    if (version % state_count == is_live && address_interval{candidate->begin, candidate->end}.contains(address)) {
      if (const std::uintptr_t value = candidate->value; candidate->version == version) {
        return value;
      }
    }
  }
  return std::nullopt;
}

}  // namespace weft::detail
