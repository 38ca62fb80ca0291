// For libstdc++ and libc++abi, whose exceptions the Itanium C++ ABI lays out. Those of another library get no note.
#include "platform/throw_watch.hpp"

#include <unwind.h>

#include <atomic>
#include <cstring>

#include "weft/base/detail/fatal.hpp"

namespace weft::detail::platform {
namespace {

/// What precedes a thrown object. `rethrow_exception` makes another, which holds the address of the object: in place of
/// the type in libstdc++, and in the word before the header in libc++abi.
struct exception_header {
  void* type_or_object;
  void (*destructor)(void*);
  /// The ABI's `unexpectedHandler`. Only a frame that stops the search reads that, and the search has got past them.
  throw_note* note;
  void (*terminate_handler)();
  exception_header* next;
  int handler_count;
  int handler_switch_value;
  const void* for_the_personality[4];  // NOLINT(modernize-avoid-c-arrays)
  _Unwind_Exception unwinding;
};

// The classes of a first throw. That of a rethrow is one more.
constexpr _Unwind_Exception_Class gnu_throw = 0x474e5543432b2b00;   // "GNUCC++\0"
constexpr _Unwind_Exception_Class llvm_throw = 0x434c4e47432b2b00;  // "CLNGC++\0"

constinit std::atomic<throw_watcher> watcher_of_throws{nullptr};

exception_header& header_before(void* end) noexcept { return *(static_cast<exception_header*>(end) - 1); }

/// The header of the object itself. Null if it is not a C++ exception that this file knows.
exception_header* header_of(_Unwind_Exception_Class kind, _Unwind_Exception& exception) noexcept {
  exception_header& thrown = header_before(&exception + 1);
  switch (kind) {
    case gnu_throw:
    case llvm_throw:
      return &thrown;
    case gnu_throw + 1:
      return &header_before(thrown.type_or_object);
    case llvm_throw + 1:
      return &header_before(*(reinterpret_cast<void**>(&thrown) - 1));
    default:
      return nullptr;
  }
}

void destroy_with_note(void* object) {
  const throw_note* const note = header_before(object).note;
  void (*const destroy)(void*) = note->destroy_exception;
  delete note;
  if (destroy != nullptr) {
    destroy(object);
  }
}

/// Only its address is used: it is the destructor while a thread attaches a note. Its body differs from every other
/// function's, so that no linker folds it into a real destructor.
void mark_note_pending(void* /*object*/) { fatal("an exception was destroyed while it was being thrown"); }

const throw_note* find_note(exception_header& header) noexcept {
  return std::atomic_ref(header.destructor).load(std::memory_order_acquire) == destroy_with_note ? header.note
                                                                                                 : nullptr;
}

/// Several threads may rethrow one exception. The first to replace `destructor` attaches its note.
void attach_note(exception_header& header, throw_watcher watcher) noexcept {
  const std::atomic_ref destructor(header.destructor);
  void (*original)(void*) = destructor.load(std::memory_order_relaxed);
  if (original == destroy_with_note || original == mark_note_pending) {
    return;
  }
  throw_note* const note = watcher(*static_cast<const std::type_info*>(header.type_or_object));
  if (note == nullptr || !destructor.compare_exchange_strong(original, mark_note_pending)) {
    delete note;
    return;
  }
  note->destroy_exception = original;
  header.note = note;
  destructor.store(destroy_with_note, std::memory_order_release);
}

}  // namespace

extern "C" [[gnu::used, gnu::visibility("hidden")]] _Unwind_Reason_Code weft_watching_personality(
    int /*version*/, _Unwind_Action actions, _Unwind_Exception_Class kind, _Unwind_Exception* exception,
    _Unwind_Context* /*frame*/) noexcept {
  const throw_watcher watcher = watcher_of_throws.load(std::memory_order_relaxed);
  if (exception_header* const header = header_of(kind, *exception);
      header != nullptr && watcher != nullptr && (actions & _UA_SEARCH_PHASE) != 0) {
    attach_note(*header, watcher);
  }
  return _URC_CONTINUE_UNWIND;
}

void watch_throws(throw_watcher watcher) noexcept { watcher_of_throws.store(watcher, std::memory_order_relaxed); }

const throw_note* note_of(const std::exception_ptr& exception) noexcept {
  void* object = nullptr;
  static_assert(sizeof exception == sizeof object);
  std::memcpy(static_cast<void*>(&object), static_cast<const void*>(&exception), sizeof object);
  return object != nullptr ? find_note(header_before(object)) : nullptr;
}

}  // namespace weft::detail::platform
