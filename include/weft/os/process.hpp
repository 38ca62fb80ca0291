#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "weft/io/reader.hpp"
#include "weft/io/writer.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace os {

struct command {
  /// The program and its arguments, which it gets exactly as they are: no shell is involved. A name without a slash is
  /// looked up in this process's `PATH`, and refused if it is found through a relative or empty entry.
  std::vector<std::string> args{};
  /// The whole environment, as "NAME=value"; the last entry for a name wins. If it is empty, that of this process, with
  /// `PWD` set to `dir` if there is one.
  std::vector<std::string> env{};
  /// The working directory. If it is empty, that of this process.
  std::string dir{};
  /// A `file` is given to the child itself. Anything else, such as a string, is served through a pipe by a goroutine.
  /// Nil is the null device, as in Go.
  io::reader in{};
  io::writer out{};
  io::writer err{};
  /// The child leads a new process group. `kill`, cancelling and dropping the last handle then reach all its members,
  /// even after the child itself has ended.
  bool new_process_group = false;
  /// Once the child has ended, how long to go on copying from pipes that its descendants hold open. After that the copy
  /// fails with `std::errc::timed_out`. Zero is no limit.
  duration wait_delay{};
};

struct exit_status {
  int code = -1;   ///< -1 if it did not exit by itself, or exited with 0 but its input or output was cut short.
  int signal = 0;  ///< What ended it, or 0.

  [[nodiscard]] bool success() const noexcept { return code == 0; }

  // So that the outcomes of both forms of `wait` are read alike.
  [[nodiscard]] exit_status value() const noexcept { return *this; }
  [[nodiscard]] exit_status operator*() const noexcept { return *this; }
  [[nodiscard]] const exit_status* operator->() const noexcept { return this; }

  friend bool operator==(const exit_status&, const exit_status&) noexcept = default;
};

/// A handle to a child process. If the child is still running when the last copy goes, that kills and reaps it.
class process : public detail::io_handle<detail::counted> {
 public:
  [[nodiscard]] int pid() const;

  /// Fails once the child has ended, unless it leads a group. It never reaches another process that has the same id by
  /// then.
  io::status kill(int signal = SIGKILL) const;

  /// Waits, without holding a thread, until the child has ended and its output has been copied. Any number of
  /// goroutines may call it, any number of times.
  exit_status wait() const;
  /// This form leaves the child running if `ctx` is cancelled. It also reports a failure to copy the input or output.
  result<exit_status> wait(const context& ctx) const;
};

/// Starts a program, which inherits no other descriptor and no blocked signal. Cancelling `ctx` kills and reaps it.
result<process> start(const context& ctx, const command& what);
inline result<process> start(const command& what) { return start({}, what); }

}  // namespace os
}  // namespace weft

template <>
struct std::hash<weft::os::process> : weft::detail::handle_hash {};

#pragma GCC visibility pop
