#include "platform/crash_signals.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csetjmp>
#include <cstdlib>

#include "platform/context.hpp"
#include "platform/linux/signal_action.hpp"
#include "platform/linux/system_call.hpp"
#include "platform/process.hpp"
#include "platform/signals.hpp"

namespace weft::detail::platform {
namespace {

struct watched_signal {
  int number;
  std::string_view name;
  struct sigaction earlier = {};  // Written once, before the handler is installed.
};

constinit std::array<watched_signal, 9> watched_signals{{
    {SIGSEGV, "SIGSEGV: segmentation violation"},
    {SIGBUS, "SIGBUS: bus error"},
    {SIGFPE, "SIGFPE: floating-point exception"},
    {SIGQUIT, "SIGQUIT: quit"},
    {SIGABRT, "SIGABRT: abort"},
    {SIGILL, "SIGILL: illegal instruction"},
    {SIGTRAP, "SIGTRAP: trace trap"},
    {SIGSTKFLT, "SIGSTKFLT: stack fault"},
    {SIGSYS, "SIGSYS: bad system call"},
}};

constinit std::atomic<fault_inspector> inspect_fault{nullptr};
constinit std::atomic<signal_reporter> report_signal{nullptr};
constinit std::atomic<void (*)() noexcept> halt_this_thread{nullptr};
[[gnu::tls_model("initial-exec")]] constinit thread_local sigjmp_buf* fault_exit = nullptr;

watched_signal& watched(int number) noexcept {
  return *std::ranges::find(watched_signals, number, &watched_signal::number);
}

signal_cause cause_of(const siginfo_t& info) noexcept {
  if (info.si_code <= 0) {
    return signal_cause::other;  // A process sent it.
  }
  if (info.si_signo == SIGFPE) {
    return info.si_code == FPE_INTDIV ? signal_cause::integer_division : signal_cause::float_operation;
  }
  return info.si_signo == SIGSEGV || info.si_signo == SIGBUS ? signal_cause::bad_address : signal_cause::other;
}

void restore_signal_mask(const void* interrupted) noexcept {
  ::pthread_sigmask(SIG_SETMASK, &static_cast<const ucontext_t*>(interrupted)->uc_sigmask, nullptr);
}

fatal_signal describe_signal(const siginfo_t& info, const void* interrupted) noexcept {
  const frame_registers registers = registers_of(interrupted);
  fatal_signal signal{.name = watched(info.si_signo).name,
                      .cause = cause_of(info),
                      .is_own = info.si_code > 0 ? info.si_signo != SIGQUIT : info.si_code == SI_TKILL,
                      .code = info.si_code,
                      .address = reinterpret_cast<std::uintptr_t>(info.si_addr),
                      .pc = registers.pc,
                      .bad_call = {},
                      .interrupted = interrupted};
  if (signal.cause == signal_cause::bad_address && signal.address == signal.pc) {
#if defined(__x86_64__)
    auto pop = [&] {
      const std::uintptr_t caller = *reinterpret_cast<const std::uintptr_t*>(registers.sp);
      signal.bad_call = {.pc = caller, .sp = registers.sp + sizeof caller, .fp = registers.fp};
    };
    survive_faults(callback(pop));
#elif defined(__aarch64__)
    const std::uintptr_t caller = static_cast<const ucontext_t*>(interrupted)->uc_mcontext.regs[30];
    signal.bad_call = {.pc = caller, .sp = registers.sp, .fp = registers.fp};
#endif
  }
  return signal;
}

void on_fatal_signal(int number, siginfo_t* info, void* interrupted) {
  const signal_cause cause = cause_of(*info);
  if (cause == signal_cause::bad_address && fault_exit != nullptr) {
    restore_signal_mask(interrupted);
    siglongjmp(*fault_exit, 1);
  }
  const errno_guard saved_errno;
  const fault_inspector inspect = inspect_fault.load();
  if (cause == signal_cause::bad_address && number == SIGSEGV && inspect != nullptr) {
    inspect(static_cast<const std::byte*>(info->si_addr),
            reinterpret_cast<const std::byte*>(registers_of(interrupted).sp));
  }
  const struct sigaction& earlier = watched(number).earlier;
  if ((static_cast<unsigned>(earlier.sa_flags) & SA_RESETHAND) != 0) {
    static_cast<void>(std::signal(number, SIG_DFL));
  }
  if (pass_on(earlier, number, info, interrupted)) {
    return;
  }
  if (const signal_reporter report = report_signal.load(); report != nullptr && !is_forked_child()) {
    report(describe_signal(*info, interrupted));
  }
  ::sigaction(number, &earlier, nullptr);  // After a fault the instruction runs again, and faults again.
  if (cause == signal_cause::other) {
    static_cast<void>(std::raise(number));
  }
}

void take_over(watched_signal& signal) noexcept {
  struct sigaction present = {};
  ::sigaction(signal.number, nullptr, &present);
  // A shell starts a background job with SIGQUIT ignored. Go answers it all the same.
  if (signal.number == SIGSEGV || signal.number == SIGBUS
          ? present.sa_sigaction != on_fatal_signal
          : present.sa_handler == SIG_DFL || present.sa_handler == SIG_IGN) {
    install_handler(signal.number, on_fatal_signal, signal.earlier);
  }
}

}  // namespace

void handle_faults(fault_inspector inspect) noexcept {
  inspect_fault.store(inspect);
  take_over(watched(SIGSEGV));
}

void report_fatal_signals(signal_reporter report) noexcept {
  report_signal.store(report);
  std::ranges::for_each(watched_signals, take_over);
}

void fatal_signal::prepare_to_throw() const noexcept {
  restore_signal_mask(interrupted);
#if defined(__x86_64__)  // Elsewhere a handler keeps the floating-point mode.
  if (const auto* const saved = static_cast<const ucontext_t*>(interrupted)->uc_mcontext.fpregs) {
    weft_set_float_mode(saved->mxcsr | std::uint64_t{saved->cwd} << 32U);
  }
#endif
}

void survive_faults(callback body) noexcept {
  sigjmp_buf exit;
  sigjmp_buf* const outer = fault_exit;
  if (sigsetjmp(exit, 0) == 0) {
    fault_exit = &exit;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    body();
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  fault_exit = outer;
}

void prepare_to_crash(void (*halt)() noexcept) noexcept {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int wanted : {SIGSEGV, SIGBUS, SIGALRM}) {
    sigdelset(&blocked, wanted);
  }
  struct sigaction earlier = {};
  install_handler(SIGALRM, [](int, siginfo_t*, void*) { std::_Exit(2); }, earlier);
  ::pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  halt_this_thread.store(halt);
  install_handler(SIGPROF, [](int, siginfo_t*, void*) { halt_this_thread.load()(); }, earlier);
}

void halt_thread(thread_id thread) noexcept { system_call(SYS_tgkill, ::getpid(), thread, SIGPROF); }

void set_crash_watchdog(std::chrono::seconds limit) noexcept { ::alarm(static_cast<unsigned>(limit.count())); }

void abort_process() noexcept {
  ::alarm(0);
  static_cast<void>(std::signal(SIGABRT, SIG_DFL));
  std::abort();
}

}  // namespace weft::detail::platform
