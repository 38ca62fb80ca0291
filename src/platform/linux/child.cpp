#include "platform/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "platform/program_signals.hpp"
#include "weft/base/detail/ref.hpp"

namespace weft::detail::platform {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& each : strings) {
    pointers.push_back(const_cast<char*>(each.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// Like the functions that it calls, each of its own returns an error number or zero.
class spawner : immovable {
 public:
  explicit spawner(bool new_process_group) noexcept {
    ::posix_spawn_file_actions_init(&actions_);
    ::posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes_, &signals);
    const signal_bits defaults = get_ignored_signals() | bit_of_signal(SIGPIPE);
    for (int number = 1; number <= last_signal; ++number) {
      if ((defaults & bit_of_signal(number)) != 0) {
        sigaddset(&signals, number);
      }
    }
    ::posix_spawnattr_setsigdefault(&attributes_, &signals);
    const int group_flag = new_process_group ? POSIX_SPAWN_SETPGROUP : 0;
    ::posix_spawnattr_setflags(&attributes_,
                               static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group_flag));
  }
  ~spawner() {
    ::posix_spawnattr_destroy(&attributes_);
    ::posix_spawn_file_actions_destroy(&actions_);
  }

  int spawn(const child_plan& plan, pid_t& id) {
    if (const int failure = prepare(plan); failure != 0) {
      return failure;
    }
    const std::vector<char*> arguments = pointers_to(plan.arguments);
    const std::vector<char*> environment = pointers_to(plan.environment);
    return ::posix_spawn(&id, plan.program.c_str(), &actions_, &attributes_, arguments.data(), environment.data());
  }

 private:
  int prepare(const child_plan& plan) noexcept {
    int target = 0;
    for (const int stream : plan.streams) {
      if (const int failure = ::posix_spawn_file_actions_adddup2(&actions_, stream, target++); failure != 0) {
        return failure;
      }
    }
    const int failure = ::posix_spawn_file_actions_addclosefrom_np(&actions_, target);
    return failure != 0 || plan.directory.empty()
               ? failure
               : ::posix_spawn_file_actions_addchdir_np(&actions_, plan.directory.c_str());
  }

  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

result<int> start_child(const child_plan& plan) {
  pid_t id = 0;
  if (const int failure = spawner(plan.new_process_group).spawn(plan, id); failure != 0) {
    return static_cast<std::errc>(failure);
  }
  return id;
}

std::vector<std::string> read_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

bool is_executable_file(const std::string& path) noexcept {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return false;
  }
  // Some seccomp filters deny the system call with EPERM.
  return ::faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) == 0 ||
         (errno == EPERM && (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0);
}

result<owned_descriptor> watch_child(int id) {
  return posix_open([id] { return ::syscall(SYS_pidfd_open, id, 0); });
}

}  // namespace weft::detail::platform
