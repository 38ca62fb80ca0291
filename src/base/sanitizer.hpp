// The sanitizers' interfaces. The symbols are weak, so an ordinary build of weft serves a program that is built with
// AddressSanitizer or LeakSanitizer too. For ThreadSanitizer, see weft/base/detail/race.hpp.
#pragma once

#include <cstddef>

#pragma GCC visibility push(default)

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* address, std::size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
[[gnu::weak]] void* __asan_get_current_fake_stack();
[[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin, void** end);
[[gnu::weak]] void __lsan_register_root_region(const void* address, std::size_t size);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_write_range(void* address, std::size_t size);
[[gnu::weak]] void __tsan_set_fiber_name(void* fiber, const char* name);
[[gnu::weak]] void __tsan_mutex_destroy(void* address, unsigned flags);
[[gnu::weak]] void __tsan_mutex_pre_signal(void* address, unsigned flags);
[[gnu::weak]] void __tsan_mutex_post_signal(void* address, unsigned flags);
[[gnu::weak]] void AnnotateBenignRaceSized(const char* file, int line, const void* address, std::size_t size,
                                           const char* description);
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreReadsEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace weft::detail {

[[nodiscard]] inline bool under_asan() noexcept { return __asan_unpoison_memory_region != nullptr; }
[[nodiscard]] inline bool under_lsan() noexcept { return __lsan_register_root_region != nullptr; }
[[nodiscard]] inline bool under_tsan() noexcept { return __tsan_create_fiber != nullptr; }

/// Reads what another thread may be writing. The caller is `race_blind`, and copes with any value that was ever there.
template <class T>
[[nodiscard]] T peek(const T& field) noexcept {
  return *static_cast<const volatile T*>(&field);
}

/// While it lives, ThreadSanitizer sees neither the caller's accesses nor its synchronisation.
class race_blind {
 public:
  race_blind() noexcept { begin(); }
  race_blind(const race_blind&) = delete;
  race_blind& operator=(const race_blind&) = delete;
  ~race_blind() { end(); }

  static void begin() noexcept {
    if (under_tsan()) {
      AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // Writes too.
      AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    }
  }
  static void end() noexcept {
    if (under_tsan()) {
      AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
      AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    }
  }
};

}  // namespace weft::detail

#pragma GCC visibility pop
