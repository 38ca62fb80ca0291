// Lets a stress test widen the runtime's narrow windows. Only builds with WEFT_RACE_POINTS have any of it.
#pragma once

#pragma GCC visibility push(default)

namespace weft::detail {

#ifdef WEFT_RACE_POINTS
/// Set before the runtime starts. It may be called under any lock and in a signal handler, and must keep `errno`.
inline void (*race_point_hook)() noexcept = nullptr;
#endif

/// Stands between two steps of a protocol that must hold whatever other threads do in between.
[[gnu::always_inline]] inline void race_point() noexcept {
#ifdef WEFT_RACE_POINTS
  if (race_point_hook != nullptr) [[unlikely]] {
    race_point_hook();
  }
#endif
}

}  // namespace weft::detail

#pragma GCC visibility pop
