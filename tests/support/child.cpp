#include "support/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <sstream>
#include <system_error>
#include <thread>

namespace weft::test {
namespace {

/// A file in memory. Unlike a pipe it never fills, so nobody has to read it while the child runs.
class captured_stream {
 public:
  captured_stream() : descriptor_(::memfd_create("captured", MFD_CLOEXEC)) {
    if (descriptor_ < 0) {
      throw std::system_error(errno, std::generic_category(), "memfd_create");
    }
    ::fcntl(descriptor_, F_SETFL, O_APPEND);
  }
  captured_stream(const captured_stream&) = delete;
  captured_stream& operator=(const captured_stream&) = delete;
  ~captured_stream() { ::close(descriptor_); }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::string text() const {
    std::ostringstream all;
    all << std::ifstream("/proc/thread-self/fd/" + std::to_string(descriptor_)).rdbuf();
    return all.str();
  }

 private:
  int descriptor_;
};

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + '=';
    std::erase_if(variables, [&](const std::string& variable) { return variable.starts_with(prefix); });
    if (change.starts_with(prefix)) {
      variables.push_back(change);
    }
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) {
    pointers[i] = words[i].data();
  }
  return pointers;
}

pid_t spawn_in_own_group(std::vector<std::string> words, std::vector<std::string> variables, int out, int err) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, words[0].c_str(), &actions, &attributes, pointers_to(words).data(),
                                   pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), words[0]);
  }
  return child;
}

}  // namespace

testing::AssertionResult child_result::succeeded() const {
  return testing::AssertionResult(status == 0 && err.empty()) << *this;
}

testing::AssertionResult child_result::failed_with(std::string_view message, int expected_status) const {
  return testing::AssertionResult(status == expected_status && err.find(message) != std::string::npos) << *this;
}

std::ostream& operator<<(std::ostream& stream, const child_result& child) {
  return stream << child.command << (child.timed_out ? " timed out" : " ended") << " with status " << child.status
                << "\n-- standard output:\n"
                << child.out << "-- standard error:\n"
                << child.err;
}

std::vector<std::string> emulator_words() {
#ifdef WEFT_TEST_EMULATOR
  return {WEFT_TEST_EMULATOR};
#else
  return {};
#endif
}

child_result run_program(const std::string& name, const std::vector<std::string>& arguments,
                         const std::vector<std::string>& environment, std::chrono::seconds limit) {
  std::vector<std::string> words{std::filesystem::path(WEFT_TEST_PROGRAMS) / name};
  if (const std::vector<std::string> emulator = emulator_words(); words.front().starts_with(WEFT_TEST_PROGRAMS)) {
    words.insert(words.begin(), emulator.begin(), emulator.end());
  }
  words.insert(words.end(), arguments.begin(), arguments.end());

  child_result result;
  for (const auto& part : {environment, words}) {
    for (const std::string& word : part) {
      result.command += (result.command.empty() ? "" : " ") + word;
    }
  }

  const captured_stream out;
  const captured_stream err;
  const pid_t child = spawn_in_own_group(words, environment_with(environment), out.descriptor(), err.descriptor());
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int status = 0;
  for (pid_t ended = 0; ended != child; ended = ::waitpid(child, &status, WNOHANG)) {
    if (ended < 0) {
      throw std::system_error(errno, std::generic_category(), "waitpid");
    }
    if (std::chrono::steady_clock::now() > deadline) {
      result.timed_out = true;
      ::kill(-child, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  result.out = out.text();
  result.err = err.text();
  return result;
}

}  // namespace weft::test
