// The contract for the signals that are meant for the program, rather than for the runtime.
#pragma once

#include <csignal>
#include <cstdint>
#include <string>

#include "platform/poller.hpp"
#include "weft/base/detail/ref.hpp"

namespace weft::detail::platform {

/// Bit n - 1 stands for signal n.
using signal_bits = std::uint64_t;
inline constexpr int last_signal = 64;

[[nodiscard]] constexpr signal_bits bit_of_signal(int number) noexcept { return signal_bits{1} << (number - 1); }

/// Catches exactly these signals from now on, and gives the others back the action that they had. Each that comes
/// raises `arrival`, which must last for ever. Faults, `SIGPROF` and those that cannot be caught are left alone.
/// Calls must take turns, and come after the runtime's own handlers are installed.
///
/// `SIGTTIN` and `SIGTTOU` get `SIG_IGN` instead if they are also in `ignored`: a terminal call from the background
/// raises them again for as long as they have a handler.
void catch_signals(signal_bits requested, signal_bits ignored, const event_flag& arrival) noexcept;

/// Those to which `catch_signals` has given `SIG_IGN`, and that had another action before.
[[nodiscard]] signal_bits get_ignored_signals() noexcept;

/// Those that have come since the last call.
[[nodiscard]] signal_bits take_caught_signals() noexcept;

/// In lower case, as Go has it: "terminated", "interrupt".
[[nodiscard]] std::string signal_name(int number);

/// Keeps `SIGPIPE` from the calling thread while this lives.
class broken_pipe_guard : immovable {
 public:
  broken_pipe_guard() noexcept;
  ~broken_pipe_guard();

  /// Call it after a write has failed with `EPIPE`, or the signal is only put off.
  void discard_signal() const noexcept;

 private:
  sigset_t broken_pipe_{};
  sigset_t earlier_mask_{};
};

}  // namespace weft::detail::platform
