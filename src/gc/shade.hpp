// Shading. gc/phase.hpp says which colours are white in a cycle. A grey object has the old colour, and its words are in
// a thread's stack of greys or in the global queue. A black object has been scanned, or was allocated in this cycle,
// or is old in a minor cycle.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gc/mutator.hpp"
#include "gc/state.hpp"

namespace weft::detail::managed {

/// Reads a word that the program may be writing, or that a sanitizer has put out of bounds.
[[nodiscard, gnu::no_sanitize_address, gnu::no_sanitize_thread]] inline word load_word(const word* address) noexcept {
  return *static_cast<const volatile word*>(address);
}

/// Whether a word is a pointer into the heap. It takes a chance of about one in a billion for random bits to pass.
[[nodiscard]] inline bool looks_like_pointer(word value) noexcept { return is_in_heap(value - pointer_tag); }

[[nodiscard]] inline grey get_words(const std::byte* object, std::size_t size) noexcept {
  const auto* const first = reinterpret_cast<const word*>(object);
  return {first, first + size / sizeof(word)};
}

// All that follows is for inside a section whose view shades.

inline void push_grey(mutator& self, grey words) noexcept {
  if (self.grey_count == self.greys.size()) [[unlikely]] {
    self.share_greys(mark_work::batch);
  }
  self.greys[self.grey_count++] = words;
}

/// Makes the object at an address grey, if it is white.
inline void shade(mutator& self, word address) noexcept {
  const word pointer = address | pointer_tag;
  self.shade_all({&pointer, 1});
}

/// The barrier, for any section. It only buffers the pointer: the next handshake shades it at the latest.
inline void shade_if_marking(mutator& self, word pointer) noexcept {
  if (self.seen().shades()) {
    self.barrier_buffer[self.buffered_count] = pointer;
    if (++self.buffered_count == self.barrier_buffer.size()) {
      self.shade_buffered();
    }
  }
}

}  // namespace weft::detail::managed
