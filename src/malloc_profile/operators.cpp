// Replaces every form of `operator new` and `operator delete`, over `malloc` and `free`. The standard library's other
// forms would call the two basic ones, but those of jemalloc and tcmalloc do not.
#include <algorithm>
#include <cstdlib>
#include <new>

#include "malloc_profile/sampler.hpp"
#include "weft/base/detail/race.hpp"

/// The link flags require this symbol, so this object is linked even if an earlier library defines the operators.
extern "C" [[gnu::used]] void weft_link_malloc_profile() {}

#if !WEFT_RACE_DETECTOR  // ThreadSanitizer's runtime defines the operators, and they cannot be overridden.

namespace weft::detail::allocation_sampler {
namespace {

/// An `alignment` of zero is `malloc`'s.
[[gnu::noinline]] void* allocate_slow(std::size_t size, std::size_t alignment) {
  for (const std::size_t nonzero_size = std::max<std::size_t>(size, 1);;) {
    void* block = nullptr;
    if (alignment == 0) {
      block = std::malloc(nonzero_size);
    } else if (::posix_memalign(&block, std::max(alignment, sizeof block), nonzero_size) != 0) {
      block = nullptr;
    }
    if (block != nullptr) {
      count_allocation(block, nonzero_size);
      return block;
    }
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) {
      throw std::bad_alloc();
    }
    handler();
  }
}

[[gnu::always_inline]] inline void* allocate(std::size_t size) {
  void* const block = try_skip_allocation(size) ? std::malloc(size) : nullptr;
  return block != nullptr ? block : allocate_slow(size, 0);
}

void* allocate_or_null(std::size_t size, std::size_t alignment) noexcept {
  try {
    return alignment == 0 ? allocate(size) : allocate_slow(size, alignment);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

[[gnu::noinline]] void release_slow(void* block) noexcept {
  count_release(block);
  std::free(block);
}

[[gnu::always_inline]] inline void release(void* block) noexcept {
  if (may_be_sampled(block)) [[unlikely]] {
    release_slow(block);
  } else {
    std::free(block);
  }
}

}  // namespace
}  // namespace weft::detail::allocation_sampler

namespace sampler = weft::detail::allocation_sampler;

// `noinline` keeps link-time optimisation from caching a thread-local address in a caller that changes thread.
[[gnu::noinline]] void* operator new(std::size_t size) { return sampler::allocate(size); }
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return sampler::allocate_or_null(size, 0);
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return sampler::allocate_slow(size, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return sampler::allocate_or_null(size, static_cast<std::size_t>(alignment));
}
[[gnu::noinline]] void* operator new[](std::size_t size) { return sampler::allocate(size); }
[[gnu::noinline]] void* operator new[](std::size_t size, const std::nothrow_t&) noexcept {
  return sampler::allocate_or_null(size, 0);
}
void* operator new[](std::size_t size, std::align_val_t alignment) {
  return sampler::allocate_slow(size, static_cast<std::size_t>(alignment));
}
void* operator new[](std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return sampler::allocate_or_null(size, static_cast<std::size_t>(alignment));
}

void operator delete(void* block) noexcept { sampler::release(block); }
void operator delete(void* block, std::size_t) noexcept { sampler::release(block); }
void operator delete(void* block, const std::nothrow_t&) noexcept { sampler::release(block); }
void operator delete(void* block, std::align_val_t) noexcept { sampler::release(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { sampler::release(block); }
void operator delete(void* block, std::align_val_t, const std::nothrow_t&) noexcept { sampler::release(block); }
void operator delete[](void* block) noexcept { sampler::release(block); }
void operator delete[](void* block, std::size_t) noexcept { sampler::release(block); }
void operator delete[](void* block, const std::nothrow_t&) noexcept { sampler::release(block); }
void operator delete[](void* block, std::align_val_t) noexcept { sampler::release(block); }
void operator delete[](void* block, std::size_t, std::align_val_t) noexcept { sampler::release(block); }
void operator delete[](void* block, std::align_val_t, const std::nothrow_t&) noexcept { sampler::release(block); }

#endif
