#include "platform/thread.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <memory>
#include <new>

#include "base/check.hpp"
#include "base/settings.hpp"
#include "platform/linux/system_call.hpp"

namespace weft::detail::platform {
namespace {

constinit sigset_t worker_mask{};

struct launch {
  thread_role role;
  const char* name;
  void (*entry)();
};

void* thread_main(void* argument) {
  const launch plan = *std::unique_ptr<launch>(static_cast<launch*>(argument));
  ::prctl(PR_SET_NAME, plan.name);
  if (plan.role == thread_role::worker) {
    ::pthread_sigmask(SIG_SETMASK, &worker_mask, nullptr);
  }
  plan.entry();
  return nullptr;
}

/// The kernel's `sched_attr`, as first published.
struct scheduling {
  std::uint32_t size = sizeof(scheduling);
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  std::uint64_t runtime = 0;
  std::uint64_t deadline = 0;
  std::uint64_t period = 0;
};

/// The start of /proc/self/task/`thread`/`name`.
std::string_view read_thread_file(thread_id thread, std::string_view name, std::span<char> buffer) noexcept {
  std::array<char, 48> path{};
  char* end = path.data();
  const decimal number(static_cast<std::uint64_t>(thread));
  for (const std::string_view piece : std::initializer_list<std::string_view>{"/proc/self/task/", number, "/", name}) {
    end = std::copy(piece.begin(), piece.end(), end);
  }
  return read_start_of(path.data(), buffer);
}

/// The letter that /proc has for a thread's state, or '?'.
char state_of(thread_id thread) noexcept {
  // "<id> (<name>) <state> ...", where the name is at most 15 bytes of anything.
  std::array<char, 40> buffer{};
  const std::string_view status = read_thread_file(thread, "stat", buffer);
  const std::size_t name_end = status.rfind(')');
  return name_end != std::string_view::npos && name_end + 2 < status.size() ? status[name_end + 2] : '?';
}

}  // namespace

void remember_signal_mask() noexcept {
  ::pthread_sigmask(SIG_SETMASK, nullptr, &worker_mask);
  for (const int needed : {SIGURG, SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    sigdelset(&worker_mask, needed);
  }
}

bool start_thread(thread_role role, const char* name, void (*entry)()) noexcept {
  const errno_guard saved_errno;
  auto* const plan = new (std::nothrow) launch{role, name, entry};
  if (plan == nullptr) {
    return false;
  }
  // The new thread inherits a full mask, so no handler runs on it before it is ready.
  sigset_t all;
  sigset_t own;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &own);
  pthread_t thread{};
  const bool started = ::pthread_create(&thread, nullptr, thread_main, plan) == 0;
  ::pthread_sigmask(SIG_SETMASK, &own, nullptr);
  if (started) {
    ::pthread_detach(thread);
  } else {
    delete plan;
  }
  return started;
}

void exit_thread() { ::pthread_exit(nullptr); }

thread_id this_thread_id() noexcept { return static_cast<thread_id>(::gettid()); }

bool is_main_thread() noexcept { return ::gettid() == ::getpid(); }

std::span<std::byte> this_thread_stack() noexcept {
  constinit thread_local std::span<std::byte> known;
  if (known.empty()) {
    const errno_guard saved_errno;
    pthread_attr_t attributes;
    if (::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
      void* bottom = nullptr;
      std::size_t size = 0;
      ::pthread_attr_getstack(&attributes, &bottom, &size);
      ::pthread_attr_destroy(&attributes);
      known = {static_cast<std::byte*>(bottom), size};
    }
  }
  return known;
}

void yield_thread() noexcept { system_call(SYS_sched_yield); }

void sleep_thread(duration length) noexcept {
  const timespec pause = to_timespec(length);
  system_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, nullptr);
}

void request_precise_sleeps() noexcept { system_call(SYS_prctl, PR_SET_TIMERSLACK, 1000UL); }

// From Linux 6.12 a thread may ask for a short slice, and then preempts threads with longer ones when it wakes.
void request_prompt_wakeups() noexcept {
  scheduling own;
  if (system_call(SYS_sched_getattr, 0, &own, sizeof own, 0) == 0 && own.policy == SCHED_OTHER) {
    own.runtime = 100'000;
    system_call(SYS_sched_setattr, 0, &own, 0);
  }
}

duration cpu_time(thread_id thread) noexcept {
  timespec used{};
  system_call(SYS_clock_gettime, cpu_clock_of(static_cast<pid_t>(thread)), &used);
  return std::chrono::seconds(used.tv_sec) + duration(used.tv_nsec);
}

bool is_waiting_for_lock(thread_id thread) noexcept {
  constexpr int max_join_depth = 8;
  constexpr std::uint64_t join_operation = FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME;
  for (int depth = 0; depth < max_join_depth; ++depth) {
    // "<number> 0x<argument> ...", or "running".
    std::array<char, 96> buffer{};
    std::string_view line = read_thread_file(thread, "syscall", buffer);
    if (parse_integer(line.substr(0, line.find(' '))) != SYS_futex) {
      return false;
    }
    std::array<std::uint64_t, 3> arguments{};
    for (std::uint64_t& argument : arguments) {
      line.remove_prefix(line.find('x') + 1);
      std::from_chars(line.data(), line.data() + line.size(), argument, 16);
    }
    // `pthread_join` expects the futex word to hold the id of the thread that it joins.
    const auto joined = static_cast<thread_id>(arguments[2]);
    if (arguments[1] != join_operation || joined == thread || state_of(joined) == '?') {
      return true;
    }
    thread = joined;
  }
  return true;
}

duration get_own_cpu_time() noexcept { return cpu_time(thread_id{0}); }  // To the kernel, id 0 is the caller.

bool is_blocked(thread_id thread) noexcept {
  const duration before = cpu_time(thread);
  if (cpu_time(thread) != before) {
    return false;  // It is on a processor right now.
  }
  return state_of(thread) != 'R';  // Without /proc, assume the worst.
}

std::optional<frame_registers> read_blocked_registers(thread_id thread) noexcept {
  // "<number> <arguments>... 0x<sp> 0x<pc>", or "running".
  std::array<char, 256> buffer{};
  std::string_view line = read_thread_file(thread, "syscall", buffer);
  frame_registers registers;
  for (std::uintptr_t* const value : {&registers.pc, &registers.sp}) {
    const std::size_t prefix = line.rfind("0x");
    if (prefix == std::string_view::npos) {
      return std::nullopt;
    }
    std::from_chars(line.data() + prefix + 2, line.data() + line.size(), *value, 16);
    line = line.substr(0, prefix);
  }
  return registers;
}

bool has_main_thread_ended() noexcept { return state_of(static_cast<thread_id>(::getpid())) == 'Z'; }

}  // namespace weft::detail::platform
