// The functions of libbacktrace and of the demangler that cmake/symbols.cmake takes from GCC's libstdc++exp.a, which
// installs no header for them. None calls `malloc`.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct weft_backtrace_state;

using weft_backtrace_error_callback = void (*)(void* data, const char* message, int error_number);
using weft_backtrace_line_callback = int (*)(void* data, std::uintptr_t pc, const char* file, int line,
                                             const char* function);
using weft_backtrace_symbol_callback = void (*)(void* data, std::uintptr_t pc, const char* name, std::uintptr_t start,
                                                std::uintptr_t size);
using weft_demangle_callback = void (*)(const char* text, std::size_t size, void* data);

#ifdef WEFT_HAS_LIBBACKTRACE
weft_backtrace_state* weft_backtrace_create_state(const char* path, int is_threaded, weft_backtrace_error_callback,
                                                  void* data);
int weft_backtrace_pcinfo(weft_backtrace_state*, std::uintptr_t pc, weft_backtrace_line_callback,
                          weft_backtrace_error_callback, void* data);
int weft_backtrace_syminfo(weft_backtrace_state*, std::uintptr_t pc, weft_backtrace_symbol_callback,
                           weft_backtrace_error_callback, void* data);
/// Returns zero if `symbol` is not a mangled name.
int weft_demangle(const char* symbol, int options, weft_demangle_callback, void* data);
#endif

}  // extern "C"

#ifndef WEFT_HAS_LIBBACKTRACE  // As for a stripped program: a frame has only its address and its module.
inline weft_backtrace_state* weft_backtrace_create_state(auto...) { return nullptr; }
inline int weft_backtrace_pcinfo(auto...) { return 0; }
inline int weft_backtrace_syminfo(auto...) { return 0; }
inline int weft_demangle(auto...) { return 0; }
#endif
