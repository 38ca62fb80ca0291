#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"

#pragma GCC visibility push(default)

namespace weft::os {
class file;
}  // namespace weft::os

namespace weft::diag {

/// The traceback of the calling goroutine, in Go's format. A plain thread is goroutine 0.
[[nodiscard]] std::string stack();

/// The traceback of every goroutine, the caller's first. The program runs on meanwhile.
[[nodiscard]] std::string all_stacks();

struct frame {
  std::uintptr_t pc = 0;  ///< A return address. Inlined frames share it with their caller.
  std::string function;   ///< Empty in a stripped program.
  std::string file;       ///< Empty, and the line zero, without debug information.
  int line = 0;
  bool inlined = false;
};

/// The calling function and its callers, without the first `skip` and without weft's own. It looks 128 calls deep.
[[nodiscard]] std::vector<frame> callers(std::size_t skip = 0);

/// The functions that a return address is in, innermost first. Empty if it is in no code.
[[nodiscard]] std::vector<frame> frames_at(std::uintptr_t pc);

/// Takes a value of `GOTRACEBACK`. The level never goes below the environment's.
result<void> set_traceback(std::string_view level);

/// Go's `debug.SetCrashOutput`: a crash report goes to `output` as well as to the standard error. The descriptor is
/// duplicated, so `output` may be closed. A later call replaces it, and a null handle removes it. Fails if `output` is
/// closed, or is not open for writing.
result<void> set_crash_output(const os::file& output);

}  // namespace weft::diag

#pragma GCC visibility pop
