#include "platform/signals.hpp"

#include "base/race.hpp"
#include "platform/linux/signal_action.hpp"
#include "platform/linux/system_call.hpp"
#include "platform/memory.hpp"

namespace weft::detail::platform {
namespace {

constexpr std::size_t alternate_stack_size = std::size_t{256} << 10U;  // Handlers from before ours run on it too.

// Each is written once, before its handler is installed.
constinit stop_handler stop_thread = nullptr;
constinit struct sigaction earlier_stop_action = {};

void on_stop(int number, siginfo_t* info, void* interrupted) {
  const errno_guard saved_errno;
  if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &stop_thread) {
    stop_thread();
  } else {
    pass_on(earlier_stop_action, number, info, interrupted);
  }
}

}  // namespace

bool pass_on(const struct sigaction& earlier, int number, siginfo_t* info, void* interrupted) {
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    return false;
  }
  sigset_t mask;
  sigorset(&mask, &static_cast<ucontext_t*>(interrupted)->uc_sigmask, &earlier.sa_mask);
  if ((earlier.sa_flags & SA_NODEFER) == 0) {
    sigaddset(&mask, number);
  }
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(number, info, interrupted);
  } else {
    earlier.sa_handler(number);
  }
  return true;
}

void install_handler(int number, signal_handler handler, struct sigaction& earlier) noexcept {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&action.sa_mask);  // No handler of the program's runs inside a stopped thread.
  sigdelset(&action.sa_mask, SIGSEGV);
  sigdelset(&action.sa_mask, SIGBUS);
  ::sigaction(number, nullptr, &earlier);
  ::sigaction(number, &action, nullptr);
}

void handle_stops(stop_handler stop) noexcept {
  stop_thread = stop;
  install_handler(SIGURG, on_stop, earlier_stop_action);
}

alternate_stack::alternate_stack() noexcept {
  stack_t current{};
  ::sigaltstack(nullptr, &current);
  ready_ = (current.ss_flags & SS_DISABLE) == 0;
  if (!ready_) {
    memory_ = map_memory(alternate_stack_size);
  }
  if (memory_ != nullptr) {
    race_excuse(memory_, alternate_stack_size);  // Handlers run on it as part of whichever goroutine they interrupt.
    const stack_t own{.ss_sp = memory_, .ss_flags = 0, .ss_size = alternate_stack_size};
    ready_ = forbid_access(memory_, page_size()) && ::sigaltstack(&own, nullptr) == 0;
  }
}

alternate_stack::~alternate_stack() {
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  if (memory_ != nullptr && ::sigaltstack(&none, nullptr) == 0) {
    static_cast<void>(unmap_memory(memory_, alternate_stack_size));
  }
}

// With CONFIG_POSIX_CPU_TIMERS_TASK_WORK the tick only notes that a CPU-time timer is due. The thread itself raises
// the signal, as it returns to user mode.
void stop_timer::open() noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_ptr = static_cast<void*>(&stop_thread);
  event._sigev_un._tid = ::gettid();
  if (system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id_) != 0) {
    id_ = -1;
  }
}

void stop_timer::close() noexcept {
  if (id_ >= 0) {
    system_call(SYS_timer_delete, id_);
    id_ = -1;
  }
}

void stop_timer::arm(duration cpu_time) const noexcept {
  constexpr std::chrono::milliseconds again{1};
  const itimerspec plan{.it_interval = to_timespec(again), .it_value = to_timespec(cpu_time)};
  if (id_ >= 0) {
    system_call(SYS_timer_settime, id_, 0, &plan, nullptr);
  }
}

}  // namespace weft::detail::platform
