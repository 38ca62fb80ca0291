#include "weft/base/detail/fatal.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/crash.hpp"

namespace weft::detail {
namespace {

constinit std::atomic<const crash_reporter*> installed_reporter{nullptr};
constinit std::atomic<pid_t> dying_thread{0};
constinit std::atomic<unsigned> writes_made{0};
constinit std::atomic<int> crash_output{-1};

/// What the program printed last often explains the failure. But the report matters more, and a pipe that nobody reads
/// would hold it up for ever or raise `SIGPIPE`. A stopped thread may hold the lock, so that is only tried.
void flush_last_words() noexcept {
  constexpr int timeout_ms = 1000;
  pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT, .revents = 0};
  if (::ftrylockfile(stdout) != 0) {
    return;
  }
  if (::poll(&output, 1, timeout_ms) == 1 && output.revents == POLLOUT) {
    static_cast<void>(std::fflush(stdout));
  }
  ::funlockfile(stdout);  // Or the report would show the goroutine as locked to its thread.
}

void write_whole_text(int descriptor, std::string_view text) noexcept {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written > 0) {
      writes_made.fetch_add(1, std::memory_order_relaxed);
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      return;
    }
  }
}

}  // namespace

void install_crash_reporter(const crash_reporter& reporter) noexcept { installed_reporter.store(&reporter); }

void write_to_standard_error(std::string_view text) noexcept { write_whole_text(STDERR_FILENO, text); }

void write_crash_report(std::string_view text) noexcept {
  if (const int descriptor = crash_output.load(); descriptor >= 0) {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // One broken pipe must not cost the other output its report.
    write_whole_text(descriptor, text);
  }
  write_to_standard_error(text);
}

void replace_crash_output(int descriptor) noexcept {
  // A dying thread sets `dying_thread` before it reads `crash_output`, so it never writes to a closed descriptor.
  if (const int previous = crash_output.exchange(descriptor); previous >= 0 && dying_thread.load() == 0) {
    ::close(previous);
  }
}

void yield_to_crash() noexcept {
  if (const pid_t dying = dying_thread.load(); dying == 0 || dying == ::gettid()) {
    return;
  }
  if (const crash_reporter* const reporter = installed_reporter.load()) {
    reporter->stand_by();
  }
  wait_for_report();
}

void wait_for_report() noexcept {
  // The report ends the process, unless it is stuck on a full pipe.
  for (unsigned seen = ~0U; std::exchange(seen, writes_made.load(std::memory_order_relaxed)) != seen;) {
    for (unsigned left = 10; left != 0;) {
      left = ::sleep(left);  // NOLINT(concurrency-mt-unsafe)
    }
  }
  std::_Exit(2);
}

void die(std::initializer_list<std::string_view> report, crash_scope scope,
         const std::exception_ptr* exception) noexcept {
  if (pid_t nobody = 0; !dying_thread.compare_exchange_strong(nobody, ::gettid())) {
    yield_to_crash();
    std::_Exit(2);  // The report itself has crashed.
  }
  for (const std::string_view piece : report) {
    write_crash_report(piece);
  }
  flush_last_words();
  if (const crash_reporter* const reporter = installed_reporter.load()) {
    reporter->report(scope, exception);
  }
  std::_Exit(2);  // ThreadSanitizer intercepts `_exit`, and objects there to a caller that is hidden.
}

void fatal(std::string_view text) noexcept { die({"fatal error: ", text, "\n"}); }

}  // namespace weft::detail
