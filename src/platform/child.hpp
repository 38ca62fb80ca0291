// The contract for child processes.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "platform/descriptor.hpp"

namespace weft::detail::platform {

struct child_plan {
  const std::string& program;  ///< A path, which is relative to `directory`.
  const std::vector<std::string>& arguments;
  const std::vector<std::string>& environment;
  const std::string& directory;  ///< Empty for that of this process.
  std::array<int, 3> streams;    ///< To be its standard descriptors. None of them is below 3.
  bool new_process_group;
};

/// Blocks the thread until the program is running, and returns its id. It gets no other descriptor, no blocked signal,
/// and the default action for `SIGPIPE` and for `get_ignored_signals()`. No shell is involved.
result<int> start_child(const child_plan& plan);

/// The environment of this process, as "NAME=value".
[[nodiscard]] std::vector<std::string> read_environment();

/// Whether `path` is a regular file that this process may execute.
[[nodiscard]] bool is_executable_file(const std::string& path) noexcept;

/// A descriptor that is readable once the child has ended. Old kernels and some sandboxes refuse to make one.
result<owned_descriptor> watch_child(int id);

}  // namespace weft::detail::platform
