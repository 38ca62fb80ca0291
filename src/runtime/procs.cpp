#include "runtime/procs.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <new>

#include "base/settings.hpp"
#include "platform/process.hpp"
#include "runtime/worker.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "weft/sched/procs.hpp"

namespace weft::detail {
namespace {

constinit std::mutex resizing;                  // Guards the making of Ps, and the next.
constinit std::atomic<int> requested_count{0};  // `GOMAXPROCS`, which may be above the Ps in use.
constinit bool follows_system = false;
constinit bool reads_quota = true;
constinit bool refreshes = true;

int refresh_cpu_count() noexcept {
  const int cpu_count = platform::available_cpus();
  locked_scheduler::raise_cpu_count(cpu_count);
  return cpu_count;
}

int get_system_procs(int cpus) noexcept {
  try {
    return default_procs(cpus, reads_quota ? platform::cpu_quota() : std::nullopt);
  } catch (const std::bad_alloc&) {
    const int present = requested_count.load();
    return present != 0 ? present : cpus;
  }
}

/// Returns the old number. Fewer Ps are used if busy ones would otherwise take the reserved threads all at once.
int resize(int procs) noexcept {
  procs = std::min(procs, max_processor_count);
  const int max_threads = get_max_threads();
  const int used_count = std::clamp(max_threads - get_reserved_thread_count(max_threads), 1, procs);
  for (auto id = static_cast<int>(sched.get_processors().size()); id < used_count; ++id) {
    auto* const p = new (std::nothrow) processor(id);
    if (p == nullptr) {
      fatal("out of memory: cannot allocate a P");
    }
    locked_scheduler::add_processor(*p);
  }
  const nonpreemptible_section scope;
  locked_scheduler().set_processor_count(used_count);
  return requested_count.exchange(procs);
}

bool is_disabled_processor_held() noexcept {
  return sched.find_held_processor([](const processor& p) { return sched.is_disabled(p); }) != nullptr;
}

/// Lets the caller rely on the new number.
void wait_for_resize() noexcept {
  if (!is_disabled_processor_held()) {
    return;
  }
  const nonpreemptible_section scope;
  if (scope.m != nullptr) {
    release_processor(*scope.m);
  }
  offer_work();
  const time_point limit = real_now() + std::chrono::milliseconds(100);
  for (backoff pace; is_disabled_processor_held() && real_now() < limit; pace.wait()) {
    sysmon::expect_work();
  }
  if (scope.m != nullptr) {
    regain_processor(*scope.m);
  }
}

int set_procs(std::optional<int> chosen) noexcept {
  const race_disable_scope hidden;
  ensure_started();
  int old = 0;
  {
    const std::scoped_lock guard(resizing);
    follows_system = !chosen;
    const int cpu_count = refresh_cpu_count();
    old = resize(chosen ? *chosen : get_system_procs(cpu_count));
  }
  wait_for_resize();
  return old;
}

}  // namespace

int default_procs(int cpus, std::optional<double> quota) noexcept {
  return quota && *quota < cpus ? std::min(cpus, std::max(2, static_cast<int>(std::ceil(*quota)))) : cpus;
}

void choose_procs() noexcept {
  const std::scoped_lock guard(resizing);
  locked_scheduler::raise_cpu_count(num_cpus());
  reads_quota = debug_setting("containermaxprocs", 1) != 0;
  refreshes = debug_setting("updatemaxprocs", 1) != 0;
  const int asked = parse_integer(environment("GOMAXPROCS")).value_or(0);
  follows_system = asked < 1;
  resize(follows_system ? get_system_procs(refresh_cpu_count()) : asked);
}

void refresh_default_procs() noexcept {
  const std::unique_lock guard(resizing, std::try_to_lock);
  if (guard) {
    const int cpu_count = refresh_cpu_count();
    if (follows_system && refreshes) {
      resize(get_system_procs(cpu_count));
    }
  }
}

}  // namespace weft::detail

namespace weft {

int num_cpus() noexcept {
  static const int at_start = detail::platform::available_cpus();
  return at_start;
}

int max_procs() noexcept {
  detail::ensure_started();
  return detail::requested_count.load();
}

int set_max_procs(int procs) noexcept { return procs < 1 ? max_procs() : detail::set_procs(procs); }

void set_default_max_procs() noexcept { detail::set_procs(std::nullopt); }

int set_max_threads(int threads) noexcept {
  if (threads < 1) {
    return detail::get_max_threads();
  }
  const detail::race_disable_scope hidden;
  const std::scoped_lock guard(detail::resizing);
  const int previous = detail::exchange_max_threads(threads);
  if (const int procs = detail::requested_count.load(); procs != 0) {  // Or else the runtime has yet to start.
    detail::resize(procs);
  }
  detail::request_idle_thread();
  return previous;
}

}  // namespace weft
