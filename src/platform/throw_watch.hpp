// The contract for seeing an exception before it unwinds anything, and for keeping a note with it.
//
// C++ first searches for a handler, with the stack intact, and asks each frame's personality routine on the way.
// `weft_call_watched` is a frame whose routine tells weft. So nothing is interposed, and an exception that is caught
// further in costs nothing.
#pragma once

#include <exception>
#include <typeinfo>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

extern "C" void weft_call_watched(void* argument, void (*function)());

template <class T>
void call_watched(void (*function)(T&), T& argument) {
  weft_call_watched(&argument, reinterpret_cast<void (*)()>(function));
}

/// Made by `new`, and deleted with its exception.
class throw_note {
 public:
  throw_note() = default;
  throw_note(const throw_note&) = delete;
  throw_note& operator=(const throw_note&) = delete;
  virtual ~throw_note() = default;

  void (*destroy_exception)(void*) = nullptr;  ///< For the platform's use.
};

/// Runs at the throw of an exception that is going to leave `weft_call_watched`, unless that has a note already.
/// Returns its note, or null.
using throw_watcher = throw_note* (*)(const std::type_info& type) noexcept;
void watch_throws(throw_watcher watcher) noexcept;

/// Null if it has none.
[[nodiscard]] const throw_note* note_of(const std::exception_ptr& exception) noexcept;

}  // namespace weft::detail::platform

#pragma GCC visibility pop
