#include "malloc_profile/sampler.hpp"

#include <bit>
#include <cstdlib>
#include <limits>
#include <new>
#include <utility>

#include "diag/registry.hpp"
#include "unwind/call_stack.hpp"
#include "unwind/interval_map.hpp"

namespace weft::detail::allocation_sampler {
namespace {

struct live_sample {
  stack_table::entry* site;
  std::int64_t size;
};

/// Maps the address of a block to its `live_sample`.
constinit interval_map live_samples;

/// It is never destroyed, since static destructors release memory too.
stack_table& get_allocation_sites() noexcept {
  alignas(stack_table) constinit static std::array<std::byte, sizeof(stack_table)> storage{};
  static auto* const table = ::new (storage.data()) stack_table;
  return *table;
}

/// A counter that has reached its maximum stays there.
void add_to_sample_count(const void* block, int change) noexcept {
  std::atomic<std::uint8_t>& count = get_sample_count(block);
  for (std::uint8_t seen = count.load();
       seen != std::numeric_limits<std::uint8_t>::max() &&
       !count.compare_exchange_weak(seen, static_cast<std::uint8_t>(seen + change));) {
  }
}

void record_sample(const void* block, std::size_t size) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  auto* const sample = static_cast<live_sample*>(std::malloc(sizeof(live_sample)));
  if (sample == nullptr || !live_samples.insert({address, address + 1}, reinterpret_cast<std::uintptr_t>(sample))) {
    std::free(sample);
    return;
  }
  call_stack stack;
  capture_stack(stack, stack_extent::innermost);
  // A profile scales an entry by the mean size of its samples, so only those of similar size share one.
  const auto size_class = static_cast<std::uint64_t>(std::bit_width(size));
  *sample = {&get_allocation_sites().find(stack.frames(), "new", size_class), static_cast<std::int64_t>(size)};
  sample->site->add(allocated_objects, 1);
  sample->site->add(allocated_bytes, sample->size);
  add_to_sample_count(block, 1);
}

template <heap_view View>
profile_data collect_allocations() {
  return heap_profile_of(get_allocation_sites(), get_heap_sampling_rate(), View, "allocator");
}

constinit profile_source in_use_source{"heap", "Where the memory in use was allocated.",
                                       collect_allocations<heap_view::in_use>};
constinit profile_source allocated_source{"allocs", "Where all memory was allocated, in use or freed.",
                                          collect_allocations<heap_view::allocated>};

/// Runs before the program's own static constructors, so no later allocation waits for a static's guard.
[[gnu::constructor(101)]] void register_allocation_profiles() {
  static_cast<void>(get_allocation_sites());
  static_cast<void>(get_heap_sampling_rate());
  register_source(in_use_source);
  register_source(allocated_source);
}

}  // namespace

void count_allocation(const void* block, std::size_t size) noexcept {
  [[gnu::tls_model("initial-exec")]] constinit thread_local bool has_drawn_distance = false;
  if (!std::exchange(has_drawn_distance, true)) {
    bytes_until_sample = draw_sampling_distance();
  }
  if (!try_skip_allocation(size)) {
    bytes_until_sample = draw_sampling_distance();
    record_sample(block, size);
  }
}

void count_release(const void* block) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  if (const std::optional<std::uintptr_t> value = live_samples.find(address)) {
    live_samples.erase({address, address + 1}, *value);
    add_to_sample_count(block, -1);
    auto* const sample = reinterpret_cast<live_sample*>(*value);
    sample->site->add(freed_objects, 1);
    sample->site->add(freed_bytes, sample->size);
    std::free(sample);
  }
}

}  // namespace weft::detail::allocation_sampler
