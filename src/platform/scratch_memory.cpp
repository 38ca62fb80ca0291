#include "platform/scratch_memory.hpp"

#include <algorithm>
#include <new>

#include "platform/memory.hpp"

namespace weft::detail {
namespace {

constinit union permanent_scratch_memory {
  constexpr permanent_scratch_memory() noexcept : memory() {}
  ~permanent_scratch_memory() {}  // NOLINT(modernize-use-equals-default): the default would be deleted.
  scratch_memory memory;
} permanent;

}  // namespace

struct alignas(16) scratch_memory::block {
  block* older;
  std::size_t size;
  std::atomic<std::size_t> used;
};

scratch_memory::~scratch_memory() {
  for (block* next = newest_.load(std::memory_order_acquire); next != nullptr;) {
    block* const freed = next;
    next = freed->older;
    static_cast<void>(platform::unmap_memory(reinterpret_cast<std::byte*>(freed), freed->size));
  }
}

void* scratch_memory::take_bytes(std::size_t size) noexcept {
  constexpr std::size_t grain = std::size_t{1} << 20U;
  size = (size + alignof(block) - 1) & ~(alignof(block) - 1);
  block* newest = newest_.load(std::memory_order_acquire);
  if (newest != nullptr) {
    if (const std::size_t at = newest->used.fetch_add(size, std::memory_order_relaxed); at + size <= newest->size) {
      return reinterpret_cast<std::byte*>(newest) + at;
    }
  }
  const std::size_t block_size = (sizeof(block) + size + grain - 1) & ~(grain - 1);
  std::byte* const memory = platform::map_memory(block_size);
  if (memory == nullptr) {
    return nullptr;
  }
  auto* const made = ::new (memory) block{newest, block_size, sizeof(block) + size};
  while (!newest_.compare_exchange_weak(made->older, made, std::memory_order_acq_rel)) {
  }
  return made + 1;
}

std::string_view scratch_memory::copy(std::string_view text) noexcept {
  const std::span<char> room = take<char>(text.size());
  std::copy_n(text.begin(), room.size(), room.begin());
  return {room.data(), room.size()};
}

scratch_memory& get_permanent_memory() noexcept { return permanent.memory; }

}  // namespace weft::detail
