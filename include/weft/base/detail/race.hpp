// What ThreadSanitizer is told. In any other build all of this is empty.
//
// Each goroutine is a fiber of its own, and a switch orders nothing. Code is in one of two states:
//   - *Seen*, like the program's. Its accesses are checked, its locks and atomics order goroutines, and so does a wake.
//     That is always sound, but the more it orders, the more of the program's races go unreported.
//   - *Hidden*: neither accesses nor synchronisation count. The scheduler is hidden, and so is a primitive whose lock
//     orders more than Go's memory model does. That then states its edges with `race_release` and `race_acquire`.
//
// Hidden code may touch anything. But seen code cannot rely on an order that only hidden code has made: the waker of a
// hidden wait must be hidden too, and what a timer or the poller starts is ordered after nothing.
#pragma once

#include <cstddef>
#include <utility>

#include "weft/base/detail/ref.hpp"

#pragma GCC visibility push(default)

// Not `__has_feature`: the model checks use ThreadSanitizer's instrumentation without its runtime, and undefine this.
#ifdef __SANITIZE_THREAD__
#define WEFT_RACE_DETECTOR 1
#else
#define WEFT_RACE_DETECTOR 0
#endif

namespace weft::detail {

inline constexpr bool race_detector = WEFT_RACE_DETECTOR != 0;

/// In a weft that was built without ThreadSanitizer, each of these is a fatal error that says so.
namespace tsan {

void hide() noexcept;
void unhide() noexcept;
/// Ends all of the caller's hiding, and returns what `restore` needs to bring it back.
[[nodiscard]] int lift(bool accesses_too) noexcept;
void restore(int depth, bool accesses_too) noexcept;
void release(const void* token, bool even_if_hidden) noexcept;
void acquire(const void* token, bool even_if_hidden) noexcept;
void note_write(void* memory, std::size_t size) noexcept;

}  // namespace tsan

/// These nest. For a span that is not a scope.
[[gnu::always_inline]] inline void race_disable() noexcept {
  if constexpr (race_detector) {
    tsan::hide();
  }
}
[[gnu::always_inline]] inline void race_enable() noexcept {
  if constexpr (race_detector) {
    tsan::unhide();
  }
}

/// What the caller has done happens before what follows any later `race_acquire` of the token, which is any address.
/// Both work in hidden code.
[[gnu::always_inline]] inline void race_release([[maybe_unused]] const void* token) noexcept {
  if constexpr (race_detector) {
    tsan::release(token, true);
  }
}
[[gnu::always_inline]] inline void race_acquire([[maybe_unused]] const void* token) noexcept {
  if constexpr (race_detector) {
    tsan::acquire(token, true);
  }
}

/// For code that the scheduler may also run, on the stack of a goroutine that has nothing to do with it.
[[gnu::always_inline]] inline void race_release_if_seen([[maybe_unused]] const void* token) noexcept {
  if constexpr (race_detector) {
    tsan::release(token, false);
  }
}
[[gnu::always_inline]] inline void race_acquire_if_seen([[maybe_unused]] const void* token) noexcept {
  if constexpr (race_detector) {
    tsan::acquire(token, false);
  }
}

/// `race_acquire` if an attempt has succeeded. Returns whether it has.
[[nodiscard, gnu::always_inline]] inline bool race_acquire_if(bool succeeded, const void* token) noexcept {
  if (succeeded) {
    race_acquire(token);
  }
  return succeeded;
}

/// Shows a write to the program's memory that hidden code is about to make.
template <class T>
[[gnu::always_inline]] inline void race_note_write([[maybe_unused]] T& variable) noexcept {
  if constexpr (race_detector) {
    tsan::note_write(&variable, sizeof variable);
  }
}

#if WEFT_RACE_DETECTOR

/// The caller is hidden while it lives. It may span a wait.
class race_disable_scope {
 public:
  [[gnu::always_inline]] race_disable_scope() noexcept { tsan::hide(); }
  race_disable_scope(const race_disable_scope&) = delete;
  race_disable_scope& operator=(const race_disable_scope&) = delete;
  [[gnu::always_inline]] ~race_disable_scope() { tsan::unhide(); }
};

template <bool AccessesToo>
class race_exposed : immovable {
 public:
  race_exposed() noexcept : depth_(tsan::lift(AccessesToo)) {}
  ~race_exposed() { tsan::restore(depth_, AccessesToo); }

 private:
  int depth_;
};

/// Around the program's code, where hidden code calls it.
using race_enable_scope = race_exposed<true>;

/// Around a move of the program's value, which may lie in another goroutine's memory: its synchronisation counts, but
/// its accesses stay hidden.
using race_enable_sync_scope = race_exposed<false>;

/// What one goroutine had done at one moment, as a value that others can pass on without being ordered by it.
/// Only for hidden code.
class race_stamp {
 public:
  [[nodiscard]] static race_stamp take() {
    race_stamp taken;
    taken.token_ = ref<token>(new token);
    race_release(taken.token_.get());
    return taken;
  }

  /// Orders the caller after that moment, and leaves the stamp empty.
  void redeem() noexcept {
    if (const ref<token> spent = std::move(token_)) {
      race_acquire(spent.get());
    }
  }

 private:
  struct token final : counted {};

  ref<token> token_;
};

#else

struct [[maybe_unused]] race_disable_scope {};

using race_enable_scope = race_disable_scope;
using race_enable_sync_scope = race_disable_scope;

struct race_stamp {
  [[nodiscard]] static race_stamp take() noexcept { return {}; }
  void redeem() noexcept {}
};

#endif

}  // namespace weft::detail

#pragma GCC visibility pop
