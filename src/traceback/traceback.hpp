// Goroutines as text, in Go's format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/text_buffer.hpp"
#include "platform/throw_watch.hpp"
#include "traceback/inspect.hpp"
#include "unwind/symbols.hpp"
#include "weft/base/detail/callback.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// The values of `GOTRACEBACK`.
enum class traceback_level : std::uint8_t { none, single, all, system, crash };

[[nodiscard]] std::optional<traceback_level> parse_traceback_level(std::string_view text) noexcept;

/// Raised by the program above the environment's, or set back to that.
[[nodiscard]] traceback_level current_traceback_level() noexcept;
void set_traceback_level(traceback_level level) noexcept;

/// It does not call `malloc`, and takes `symbolizer_stack` bytes of stack.
class traceback_writer : immovable {
 public:
  traceback_writer(text_buffer& out, bool shows_internals) noexcept : out_(out), shows_internals_(shows_internals) {}

  void write(const goroutine_view& view);

 private:
  void write_header(const goroutine_view& view);
  void write_stack(const call_stack& stack);
  void write_origin(const goroutine_origin& origin);
  void write_place(const code_location& location, const source_frame& frame);

  text_buffer& out_;
  bool shows_internals_;
  symbolizer symbols_;
};

/// Calls `body` with enough stack for a `symbolizer`.
void with_room_for_symbols(callback body);

/// The tracebacks of the goroutines that are `wanted`, the caller's first. `wanted` sees only the `record` and what
/// needs no unwinding; the goroutine may be running, or may have ended since.
[[nodiscard]] std::string tracebacks(const std::function<bool(const goroutine_view&)>& wanted);

struct throw_site final : platform::throw_note {
  goroutine_view thrower;
};

/// Where an exception that has left a goroutine was thrown. Empty if that is not known.
[[nodiscard]] std::string traceback_of_throw(const std::exception_ptr& exception);

/// Of the calling goroutine or thread.
[[nodiscard]] std::string own_traceback();

}  // namespace weft::detail

#pragma GCC visibility pop
