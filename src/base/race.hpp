// The rest of weft/base/detail/race.hpp, for the parts of weft that hand out memory and threads.
#pragma once

#include <cstddef>

#include "weft/base/detail/race.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

namespace tsan {

[[nodiscard]] bool follows_goroutines() noexcept;
void forget(const void* token) noexcept;
void excuse(const void* memory, std::size_t size) noexcept;

}  // namespace tsan

/// False in a build without ThreadSanitizer, and under `GODEBUG=racethreads=1`. That hides nothing and has each switch
/// order its two sides, so ThreadSanitizer finds races between threads only, weft's own included.
[[nodiscard]] inline bool races_are_between_goroutines() noexcept {
  return race_detector && tsan::follows_goroutines();
}

/// A fatal error if the program has ThreadSanitizer and weft has not: its reports would be wrong both ways.
void refuse_half_instrumented_program() noexcept;

/// For a token that is about to be used for something else: drops what has been released to it.
inline void race_forget(const void* token) noexcept {
  if (races_are_between_goroutines()) {
    tsan::forget(token);
  }
}

/// For memory that goroutines take turns at with no edge between them: no race on it is ever reported.
inline void race_excuse(const void* memory, std::size_t size) noexcept {
  if (races_are_between_goroutines()) {
    tsan::excuse(memory, size);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
