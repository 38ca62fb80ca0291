#include "platform/sample_timer.hpp"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "base/settings.hpp"
#include "platform/linux/signal_action.hpp"
#include "platform/linux/system_call.hpp"
#include "weft/base/detail/race.hpp"

namespace weft::detail::platform {
namespace {

/// A timer's signal carries the address of one of these.
constinit std::array<std::atomic<sample_handler>, 2> sample_handlers{};
constinit struct sigaction earlier_sample_action = {};  // Written once, before the handler is installed.

void on_sample(int number, siginfo_t* info, void* interrupted) {
  const errno_guard saved_errno;
  for (const std::atomic<sample_handler>& handler : sample_handlers) {
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &handler) {
      const race_disable_scope hidden;  // Its buffers pass from one goroutine that it interrupts to the next.
      handler.load()(registers_of(interrupted).pc, 1 + info->si_overrun);
      return;
    }
  }
  pass_on(earlier_sample_action, number, info, interrupted);
}

}  // namespace

void handle_samples(sample_purpose purpose, sample_handler handler) noexcept {
  constinit static std::once_flag once;
  sample_handlers[static_cast<std::size_t>(purpose)].store(handler);
  std::call_once(once, [] { install_handler(SIGPROF, on_sample, earlier_sample_action); });
}

sample_timer::sample_timer(thread_id thread, sample_purpose purpose, duration first, duration period) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGPROF;
  event.sigev_value.sival_ptr = &sample_handlers[static_cast<std::size_t>(purpose)];
  event._sigev_un._tid = static_cast<pid_t>(thread);
  if (system_call(SYS_timer_create, cpu_clock_of(static_cast<pid_t>(thread)), &event, &id_) != 0) {
    id_ = -1;
    return;
  }
  const itimerspec plan{.it_interval = to_timespec(period), .it_value = to_timespec(first)};
  system_call(SYS_timer_settime, id_, 0, &plan, nullptr);
}

sample_timer::~sample_timer() {
  if (running()) {
    system_call(SYS_timer_delete, id_);
  }
}

std::vector<thread_id> list_threads() {
  const errno_guard saved_errno;
  std::vector<thread_id> threads;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir("/proc/self/task"), ::closedir);
  while (const dirent* const entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (const std::optional<int> id = parse_integer(entry->d_name)) {
      threads.push_back(static_cast<thread_id>(*id));
    }
  }
  std::ranges::sort(threads);
  return threads;
}

}  // namespace weft::detail::platform
