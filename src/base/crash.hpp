// How the end of the process reaches the layers that know of goroutines.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include "weft/base/detail/fatal.hpp"
#include "weft/base/panic.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

struct crash_reporter {
  /// Follows the message of the first thread to die.
  void (*report)(crash_scope scope, const std::exception_ptr* exception) noexcept;
  /// For every other thread that dies or exits. It may go on to `wait_for_report`.
  void (*stand_by)() noexcept;
};

/// `reporter` must be a static.
void install_crash_reporter(const crash_reporter& reporter) noexcept;

/// Does not return if another thread is dying.
void yield_to_crash() noexcept;
[[noreturn]] void wait_for_report() noexcept;

/// With no lock and no buffer. Errors are ignored.
void write_to_standard_error(std::string_view text) noexcept;
/// The same, and also to the crash output. For the dying thread.
void write_crash_report(std::string_view text) noexcept;
/// Takes ownership of `descriptor`, which is -1 for no crash output.
void replace_crash_output(int descriptor) noexcept;

/// The panic that a fault becomes, where faults can throw.
class fault_error : public panic_error {
 public:
  fault_error(const char* message, std::string_view signal_line)
      : panic_error(message), signal_line_(std::string(signal_line)) {}

  [[nodiscard]] const char* signal_line() const noexcept { return signal_line_.what(); }

 private:
  std::runtime_error signal_line_;  // For its copy, which cannot throw.
};

}  // namespace weft::detail

#pragma GCC visibility pop
