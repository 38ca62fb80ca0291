// What the compiler calls for each access, and the library functions that must not be shared between virtual cores.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>
#include <new>
#include <utility>

#include "models/explorer/explorer.hpp"
#include "models/simulator/cores.hpp"

namespace weft::test::model {
namespace {

template <class T, class Change>
T update_word(volatile T* address, T operand, const void* pc, Change change) {
  charge_access(address, access_kind::locked_write, pc);
  const T before = *address;
  *address = static_cast<T>(change(before, operand));
  return before;
}

/// As glibc's `malloc`, each thread has its own cache and its own memory. With one heap for all, unrelated objects of
/// different cores would share cache lines.
class thread_heap {
 public:
  void* take(std::size_t size) {
    const std::size_t rounded = std::bit_ceil(std::max(size, std::size_t{16}));
    if (void*& first = get_free_list(rounded); first != nullptr) {
      return std::exchange(first, *static_cast<void**>(first));
    }
    if (next_ == 0) {
      next_ = reinterpret_cast<std::uintptr_t>(allocate(std::size_t{1} << 28U, 0));
    }
    const std::uintptr_t start = (next_ + rounded - 1) / rounded * rounded;
    next_ = start + rounded;
    return reinterpret_cast<void*>(start);
  }

  void give(void* memory, std::size_t size) {
    *static_cast<void**>(memory) = std::exchange(get_free_list(std::bit_ceil(std::max(size, std::size_t{16}))), memory);
  }

 private:
  void*& get_free_list(std::size_t size) { return free_lists_[static_cast<std::size_t>(std::countr_zero(size))]; }

  std::uintptr_t next_ = 0;
  std::array<void*, 32> free_lists_{};
};

/// The last is for the simulator itself.
constinit std::array<thread_heap, max_core_count + 1> heaps;

thread_heap& get_heap() { return is_simulating() ? heaps[static_cast<std::size_t>(this_thread())] : heaps.back(); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define CALLER __builtin_return_address(0)

#define PLAIN_HOOKS(size)                                                                            \
  void __tsan_read##size(const void* address) { charge_access(address, access_kind::read, CALLER); } \
  void __tsan_write##size(const void* address) { charge_access(address, access_kind::write, CALLER); }

#define UPDATE_HOOK(T, bits, name, change)                              \
  T __tsan_atomic##bits##_##name(volatile T* address, T operand, int) { \
    return update_word(address, operand, CALLER, change);               \
  }

#define SWAP_HOOK(T, bits, name)                                                                             \
  int __tsan_atomic##bits##_##name(volatile T* address, T* expected, T desired, int, int) {                  \
    const T found =                                                                                          \
        update_word(address, desired, CALLER, [&](T old, T next) { return old == *expected ? next : old; }); \
    return std::exchange(*expected, found) == found ? 1 : 0;                                                 \
  }

#define HOOKS(T, bits, size)                                                                                           \
  PLAIN_HOOKS(size)                                                                                                    \
  T __tsan_atomic##bits##_load(const volatile T* address, int) {                                                       \
    charge_access(address, access_kind::atomic_read, CALLER);                                                          \
    return *address;                                                                                                   \
  }                                                                                                                    \
  void __tsan_atomic##bits##_store(volatile T* address, T value, int order) {                                          \
    charge_access(address, order == __ATOMIC_SEQ_CST ? access_kind::locked_write : access_kind::atomic_write, CALLER); \
    *address = value;                                                                                                  \
  }                                                                                                                    \
  UPDATE_HOOK(T, bits, exchange, [](T, T value) { return value; })                                                     \
  UPDATE_HOOK(T, bits, fetch_add, std::plus())                                                                         \
  UPDATE_HOOK(T, bits, fetch_sub, std::minus())                                                                        \
  UPDATE_HOOK(T, bits, fetch_and, std::bit_and())                                                                      \
  UPDATE_HOOK(T, bits, fetch_or, std::bit_or())                                                                        \
  UPDATE_HOOK(T, bits, fetch_xor, std::bit_xor())                                                                      \
  SWAP_HOOK(T, bits, compare_exchange_strong)                                                                          \
  SWAP_HOOK(T, bits, compare_exchange_weak)

extern "C" {

HOOKS(std::uint8_t, 8, 1)
HOOKS(std::uint16_t, 16, 2)
HOOKS(std::uint32_t, 32, 4)
HOOKS(std::uint64_t, 64, 8)
PLAIN_HOOKS(16)

void __tsan_read_range(const void* address, std::size_t) { charge_access(address, access_kind::read, CALLER); }
void __tsan_write_range(const void* address, std::size_t) { charge_access(address, access_kind::write, CALLER); }
void __tsan_vptr_update(void** address, void*) { charge_access(address, access_kind::write, CALLER); }
void __tsan_atomic_thread_fence(int /*order*/) {}
void __tsan_atomic_signal_fence(int /*order*/) {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_init() {}

int clock_gettime(clockid_t clock, timespec* time) noexcept {  // NOLINT(readability-inconsistent-declaration-*)
  if (!is_simulating()) {
    return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  }
  const auto [seconds, nanoseconds] = std::lldiv(read_core_clock().time_since_epoch().count(), 1'000'000'000);
  *time = {.tv_sec = seconds, .tv_nsec = nanoseconds};
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

}  // namespace weft::test::model

// A block is aligned to its size. One whose size is not given back is not reused.
void* operator new(std::size_t size) { return weft::test::model::get_heap().take(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return operator new(std::max(size, static_cast<std::size_t>(alignment)));
}
void operator delete(void* /*memory*/) noexcept {}
void operator delete(void* /*memory*/, std::align_val_t /*alignment*/) noexcept {}
void operator delete(void* memory, std::size_t size) noexcept {
  if (memory != nullptr) {
    weft::test::model::get_heap().give(memory, size);
  }
}
