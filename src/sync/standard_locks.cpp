// Locks a goroutine to its thread while it holds a standard lock that records the owning thread.
//
// The linker redirects a program's calls of the functions in cmake/standard_locks.cmake to the `__wrap_` functions
// here, and their `__real_` calls to the C library. Shared libraries that were linked without those flags are not
// affected. This file is a translation unit of its own, so that a program without the flags has no `__real_` symbol to
// resolve.
#include <pthread.h>

#include <cerrno>
#include <cstdio>
#include <version>

#include "sched/machine.hpp"
#include "weft/base/panic.hpp"

namespace weft::detail {
namespace {

/// The standard locks that this thread's goroutine holds. It is separate from the machine's count, so that unlocking a
/// lock that unwrapped code acquired cannot end a `thread_lock`.
constinit thread_local int held_lock_count = 0;

// Neither function may be inlined into a caller that waits, which could then reuse the address of `held_lock_count`.
[[gnu::noinline]] void add_held_lock() noexcept {
  if (machine* const m = this_machine(); m != nullptr && held_lock_count++ == 0) {
    ++m->thread_lock_count;
  }
}

[[gnu::noinline]] void remove_held_lock() noexcept {
  if (machine* const m = this_machine(); m != nullptr && held_lock_count > 0 && --held_lock_count == 0) {
    --m->thread_lock_count;
  }
}

/// Both return `status`, the result of the wrapped call.
int count_lock(int status) noexcept {
  if (status == 0 || status == EOWNERDEAD) {
    add_held_lock();
  }
  return status;
}

int count_unlock(int status) noexcept {
  if (status == 0) {
    remove_held_lock();
  }
  return status;
}

/// False for the type behind `std::mutex`, which any thread may unlock. `__kind` is part of glibc's ABI, because the
/// static initialisers set it.
[[gnu::no_sanitize_thread]] bool records_owner(const pthread_mutex_t* mutex) noexcept {
  constexpr int recursive_or_error_checking = 0x03;
  constexpr int robust_or_priority_protocol = 0x70;
  return (mutex->__data.__kind & (recursive_or_error_checking | robust_or_priority_protocol)) != 0;
}

/// Out of line, so that the path of `std::mutex` is one test and a tail call, which `noexcept` would prevent.
template <auto Function, auto Count, class... Arguments>
[[gnu::noinline]] int call_and_count(Arguments... arguments) {
  return Count(Function(arguments...));
}

template <auto Function, auto Count = count_lock, class... Arguments>
int call_on_mutex(pthread_mutex_t* mutex, Arguments... arguments) {
  if (records_owner(mutex)) [[unlikely]] {
    return call_and_count<Function, Count>(mutex, arguments...);
  }
  return Function(mutex, arguments...);
}

}  // namespace

// Declares the real function and begins the definition of its wrapper. That is weak, so a program's own wrapper wins.
#define WEFT_WRAP(result, name, ...)            \
  extern "C" result __real_##name(__VA_ARGS__); \
  extern "C" [[gnu::weak, gnu::used, gnu::visibility("default")]] result __wrap_##name(__VA_ARGS__)

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

WEFT_WRAP(int, pthread_mutex_lock, pthread_mutex_t* mutex) { return call_on_mutex<__real_pthread_mutex_lock>(mutex); }
WEFT_WRAP(int, pthread_mutex_trylock, pthread_mutex_t* mutex) {
  return call_on_mutex<__real_pthread_mutex_trylock>(mutex);
}
WEFT_WRAP(int, pthread_mutex_timedlock, pthread_mutex_t* mutex, const timespec* deadline) {
  return call_on_mutex<__real_pthread_mutex_timedlock>(mutex, deadline);
}
WEFT_WRAP(int, pthread_mutex_clocklock, pthread_mutex_t* mutex, clockid_t clock, const timespec* deadline) {
  return call_on_mutex<__real_pthread_mutex_clocklock>(mutex, clock, deadline);
}
WEFT_WRAP(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  return call_on_mutex<__real_pthread_mutex_unlock, count_unlock>(mutex);
}

WEFT_WRAP(int, pthread_rwlock_rdlock, pthread_rwlock_t* lock) { return count_lock(__real_pthread_rwlock_rdlock(lock)); }
WEFT_WRAP(int, pthread_rwlock_wrlock, pthread_rwlock_t* lock) { return count_lock(__real_pthread_rwlock_wrlock(lock)); }
WEFT_WRAP(int, pthread_rwlock_tryrdlock, pthread_rwlock_t* lock) {
  return count_lock(__real_pthread_rwlock_tryrdlock(lock));
}
WEFT_WRAP(int, pthread_rwlock_trywrlock, pthread_rwlock_t* lock) {
  return count_lock(__real_pthread_rwlock_trywrlock(lock));
}
WEFT_WRAP(int, pthread_rwlock_timedrdlock, pthread_rwlock_t* lock, const timespec* deadline) {
  return count_lock(__real_pthread_rwlock_timedrdlock(lock, deadline));
}
WEFT_WRAP(int, pthread_rwlock_timedwrlock, pthread_rwlock_t* lock, const timespec* deadline) {
  return count_lock(__real_pthread_rwlock_timedwrlock(lock, deadline));
}
WEFT_WRAP(int, pthread_rwlock_clockrdlock, pthread_rwlock_t* lock, clockid_t clock, const timespec* deadline) {
  return count_lock(__real_pthread_rwlock_clockrdlock(lock, clock, deadline));
}
WEFT_WRAP(int, pthread_rwlock_clockwrlock, pthread_rwlock_t* lock, clockid_t clock, const timespec* deadline) {
  return count_lock(__real_pthread_rwlock_clockwrlock(lock, clock, deadline));
}
WEFT_WRAP(int, pthread_rwlock_unlock, pthread_rwlock_t* lock) {
  return count_unlock(__real_pthread_rwlock_unlock(lock));
}

// glibc links a cleanup handler into the calling thread's descriptor while `initialize` runs.
WEFT_WRAP(int, pthread_once, pthread_once_t* flag, void (*initialize)()) {
  add_held_lock();
  const defer unlock_thread{[] { remove_held_lock(); }};
  return __real_pthread_once(flag, initialize);
}

WEFT_WRAP(void, flockfile, std::FILE* file) {
  __real_flockfile(file);
  add_held_lock();
}
WEFT_WRAP(int, ftrylockfile, std::FILE* file) { return count_lock(__real_ftrylockfile(file)); }
WEFT_WRAP(void, funlockfile, std::FILE* file) {
  __real_funlockfile(file);
  remove_held_lock();
}

#ifdef _LIBCPP_VERSION  // Its `std::recursive_mutex` calls pthread from inside the shared library.
WEFT_WRAP(void, _ZNSt3__115recursive_mutex4lockEv, void* mutex) {
  __real__ZNSt3__115recursive_mutex4lockEv(mutex);
  add_held_lock();
}
WEFT_WRAP(bool, _ZNSt3__115recursive_mutex8try_lockEv, void* mutex) {
  return count_lock(__real__ZNSt3__115recursive_mutex8try_lockEv(mutex) ? 0 : EBUSY) == 0;
}
WEFT_WRAP(void, _ZNSt3__115recursive_mutex6unlockEv, void* mutex) {
  __real__ZNSt3__115recursive_mutex6unlockEv(mutex);
  remove_held_lock();
}
#endif

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace weft::detail
