// The conditions that end an I/O operation early, and their precedence, for every kind of connection and file.
#pragma once

#include <cstdint>

#include "weft/base/clock.hpp"
#include "weft/context/context.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

enum class interruption : std::uint8_t { none, closed, cancelled, timed_out };

/// Does not allocate, so it may run under a spin lock.
[[nodiscard]] inline interruption find_interruption(bool is_closed, const context& ctx, time_point deadline) noexcept {
  if (is_closed) {
    return interruption::closed;
  }
  if (ctx.done() && ctx.error()) {
    return interruption::cancelled;
  }
  return deadline != never && deadline <= now() ? interruption::timed_out : interruption::none;
}

/// Empty for `interruption::none`.
[[nodiscard]] inline error make_interruption_error(interruption cause, const context& ctx) {
  switch (cause) {
    case interruption::closed:
      return errc::closed;
    case interruption::cancelled:
      return ctx.error();
    case interruption::timed_out:
      return {std::errc::timed_out, "i/o timeout"};
    case interruption::none:
      break;
  }
  return {};
}

[[nodiscard]] inline error check_interruption(bool is_closed, const context& ctx, time_point deadline) {
  return make_interruption_error(find_interruption(is_closed, ctx, deadline), ctx);
}

}  // namespace weft::detail

#pragma GCC visibility pop
