// The program and the environment that a command stands for, by the rules of Go's os/exec. These block the thread.
#pragma once

#include <string>
#include <vector>

#include "weft/os/process.hpp"

namespace weft::detail {

/// `name` itself if it has a slash, and else its absolute path in this process's `PATH`.
result<std::string> find_program(const std::string& name);

/// Of several entries with one name, only the last is kept.
result<std::vector<std::string>> build_environment(const os::command& command);

}  // namespace weft::detail
