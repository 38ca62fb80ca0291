// Turns addresses into functions, files and lines, through libbacktrace. It takes no lock and never calls `malloc`,
// but uses up to `symbolizer_stack` bytes of stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "platform/modules.hpp"
#include "platform/scratch_memory.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

inline constexpr std::size_t symbolizer_stack = std::size_t{512} << 10U;

struct source_frame {
  std::string_view function;  ///< Empty if it is not known, like the others.
  std::string_view parameters;
  std::string_view file;
  int line = 0;
  bool inlined = false;
  bool internal = false;  ///< It is weft's, or the plumbing of a call or a throw. Reports hide these.
};

struct code_location {
  std::uintptr_t pc = 0;
  std::span<const source_frame> frames;  ///< Innermost first. There is at least one.
  std::string_view symbol;               ///< Mangled.
  std::uintptr_t symbol_start = 0;
  std::optional<platform::code_segment> segment;
};

/// For one thread and one report. It remembers its answers, which last as long as it does.
class symbolizer : immovable {
 public:
  symbolizer() noexcept;

  /// `pc` is a return address.
  [[nodiscard]] const code_location& locate(std::uintptr_t pc) noexcept;

  /// Whether the stack has a frame that is not `internal`. If it has none, reports show them all.
  [[nodiscard]] bool has_users_frame(std::span<const std::uintptr_t> stack) noexcept;

 private:
  struct known_location;

  void resolve(code_location& location) noexcept;
  void set_name(source_frame& frame, std::string_view demangled) noexcept;

  scratch_memory memory_;
  std::span<known_location*> known_;
  std::span<char> symbol_room_;
  std::span<char> name_room_;
};

}  // namespace weft::detail

#pragma GCC visibility pop
