// Reads a module's symbols and debug information, when the first address in that module is asked for. It takes no lock
// and does not call `malloc`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "platform/modules.hpp"

namespace weft::detail {

/// Its strings are never freed. Each is null if it is not known.
struct debug_info {
  struct frame {
    const char* file;
    const char* function;
    int line;
  };

  std::array<frame, 48> frames{};  ///< Innermost first. The outermost is always kept.
  std::size_t size = 0;
  const char* symbol = nullptr;
  std::uintptr_t symbol_start = 0;
};

[[nodiscard]] debug_info read_debug_info(const platform::code_segment& segment, std::uintptr_t address) noexcept;

}  // namespace weft::detail
