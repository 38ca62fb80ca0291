#pragma once

#include <cstdint>
#include <exception>
#include <initializer_list>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::detail {

/// Prints `fatal error: <text>` and ends the process with status 2. Allocates nothing and may run in a signal handler.
[[noreturn, gnu::cold]] void fatal(std::string_view text) noexcept;

/// Whose stacks follow the report, unless `GOTRACEBACK` asks for more or for none.
enum class crash_scope : std::uint8_t {
  caller,    ///< Or every goroutine's, if the caller is none.
  everyone,  ///< Every goroutine's.
  runtime,   ///< Every goroutine's, with weft's own frames.
};

/// As `fatal`, for a report made of several pieces, which may be about an exception. If two threads get here at once,
/// one report appears.
[[noreturn, gnu::cold]] void die(std::initializer_list<std::string_view> report,
                                 crash_scope scope = crash_scope::caller,
                                 const std::exception_ptr* exception = nullptr) noexcept;

}  // namespace weft::detail

#pragma GCC visibility pop
