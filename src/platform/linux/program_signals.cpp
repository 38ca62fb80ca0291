#include "platform/program_signals.hpp"

#include <array>
#include <atomic>
#include <cctype>
#include <cstring>
#include <format>

#include "base/sanitizer.hpp"
#include "platform/linux/system_call.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): glibc's second name for `sigaction`.
extern "C" int __sigaction(int number, const struct sigaction* action, struct sigaction* earlier) noexcept;

namespace weft::detail::platform {
namespace {

constexpr signal_bits never_caught = bit_of_signal(SIGSEGV) | bit_of_signal(SIGBUS) | bit_of_signal(SIGFPE) |
                                     bit_of_signal(SIGILL) | bit_of_signal(SIGTRAP) | bit_of_signal(SIGSYS) |
                                     bit_of_signal(SIGPROF);

constinit std::atomic<signal_bits> caught_signals{0};
constinit std::atomic<signal_bits> newly_ignored_signals{0};
constinit std::atomic<int> arrival_descriptor{-1};
using info_handler = void (*)(int, siginfo_t*, void*);
constinit info_handler runtime_stop_handler = nullptr;  // Set before the handler that reads it.

// For the callers of `catch_signals`.
constinit signal_bits being_caught = 0;
constinit signal_bits being_ignored = 0;  // A subset of `being_caught`.
constinit std::array<struct sigaction, last_signal + 1> earlier_actions{};

// ThreadSanitizer puts a handler off until its thread next calls the C library, which one that is going to sleep in
// weft never does. So this one is installed behind its back, and must not enter it.
void change_action(int number, const struct sigaction* action, struct sigaction* earlier) noexcept {
  (under_tsan() ? __sigaction : ::sigaction)(number, action, earlier);
}

#if __has_cpp_attribute(clang::disable_sanitizer_instrumentation)
[[clang::disable_sanitizer_instrumentation]]
#else
[[gnu::no_sanitize_thread]]
#endif
void on_program_signal(int number, siginfo_t* info, void* interrupted) {
  if (number == SIGURG && info->si_code == SI_TIMER && runtime_stop_handler != nullptr) {
    runtime_stop_handler(number, info, interrupted);
    return;
  }
  caught_signals.fetch_or(signal_bits{1} << (number - 1));
  const std::uint64_t one = 1;
  ::syscall(SYS_write, arrival_descriptor.load(), &one, sizeof one);  // It cannot fail, so `errno` stays.
}

void save_action(int number, struct sigaction& earlier) noexcept {
  change_action(number, nullptr, &earlier);
  if (number == SIGURG && (earlier.sa_flags & SA_SIGINFO) != 0) {
    runtime_stop_handler = earlier.sa_sigaction;
  }
}

void install_program_action(int number, bool is_ignored) noexcept {
  struct sigaction action = {};
  if (is_ignored) {
    action.sa_handler = SIG_IGN;
  } else {
    action.sa_sigaction = on_program_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  }
  sigfillset(&action.sa_mask);
  change_action(number, &action, nullptr);  // It refuses SIGKILL, SIGSTOP and the C library's own.
}

}  // namespace

void catch_signals(signal_bits requested, signal_bits ignored, const event_flag& arrival) noexcept {
  const errno_guard saved_errno;
  arrival_descriptor.store(arrival.descriptor());
  requested &= ~never_caught;
  ignored &= requested & (bit_of_signal(SIGTTIN) | bit_of_signal(SIGTTOU));
  const signal_bits previous = std::exchange(being_caught, requested);
  const signal_bits changed = (requested ^ previous) | (ignored ^ std::exchange(being_ignored, ignored));
  for (int number = 1; number <= last_signal; ++number) {
    const signal_bits bit = bit_of_signal(number);
    struct sigaction& earlier = earlier_actions[static_cast<std::size_t>(number)];
    if ((changed & ~previous & bit) != 0) {
      save_action(number, earlier);
    }
    if ((ignored & bit) != 0 && earlier.sa_handler != SIG_IGN) {
      newly_ignored_signals.fetch_or(bit);
    }
    if ((changed & requested & bit) != 0) {
      install_program_action(number, (ignored & bit) != 0);
    } else if ((changed & bit) != 0) {
      change_action(number, &earlier, nullptr);
    }
  }
  newly_ignored_signals.fetch_and(ignored);
}

signal_bits get_ignored_signals() noexcept { return newly_ignored_signals.load(); }

signal_bits take_caught_signals() noexcept { return caught_signals.exchange(0); }

std::string signal_name(int number) {
  const char* const known = ::sigdescr_np(number);
  std::string name = known != nullptr ? known : std::format("signal {}", number);
  name.front() = static_cast<char>(std::tolower(name.front()));
  return name;
}

broken_pipe_guard::broken_pipe_guard() noexcept {
  sigemptyset(&broken_pipe_);
  sigaddset(&broken_pipe_, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe_, &earlier_mask_);
}

broken_pipe_guard::~broken_pipe_guard() { ::pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr); }

void broken_pipe_guard::discard_signal() const noexcept {
  const timespec at_once{};
  system_call(SYS_rt_sigtimedwait, &broken_pipe_, nullptr, &at_once, sizeof(signal_bits));
}

}  // namespace weft::detail::platform
