#include "runtime/deadlock.hpp"

#include <atomic>
#include <optional>
#include <utility>

#include "platform/process.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "sched/spawn.hpp"

namespace weft::detail {
namespace {

constexpr int service_threads = 2;

struct idle_snapshot {
  int sleeping_thread_count;
  std::uint64_t grant_count;
  std::uint64_t wake_count;

  bool operator==(const idle_snapshot&) const = default;
};

/// Nothing, if something inside the runtime can still wake a goroutine.
std::optional<idle_snapshot> take_idle_snapshot() noexcept {
  const locked_scheduler locked;
  if (!sched.is_idle() || sched.get_earliest_timer() != never || sched.get_awaited_events() != nullptr) {
    return std::nullopt;
  }
  return idle_snapshot{
      .sleeping_thread_count = service_threads + sched.get_idle_thread_count() + plain_threads.waiting_count.load(),
      .grant_count = sched.get_grant_count(),
      .wake_count = plain_threads.wake_count.load()};
}

/// The activity epoch times `epoch_unit`, plus the recorders that are idle in that epoch.
constinit std::atomic<std::uint64_t> idle_recorders{0};
constexpr std::uint64_t epoch_unit = 256;

void add_idle_recorders(std::uint64_t epoch, int change) noexcept {
  for (std::uint64_t word = idle_recorders.load();
       word / epoch_unit == epoch &&
       !idle_recorders.compare_exchange_weak(word, word + static_cast<std::uint64_t>(change));) {
  }
}

/// Starts a new epoch if either argument differs from that of the previous call.
int count_idle_recorders(const idle_snapshot& current, std::optional<int> thread_count) noexcept {
  constinit static std::pair<idle_snapshot, std::optional<int>> previous{};  // For sysmon.
  if (const std::pair state(current, thread_count); std::exchange(previous, state) != state) {
    idle_recorders.store((get_activity_epoch() + 1) * epoch_unit);
  }
  return static_cast<int>(idle_recorders.load() % epoch_unit);
}

}  // namespace

std::uint64_t get_activity_epoch() noexcept { return idle_recorders.load() / epoch_unit; }

idle_recorder_scope::idle_recorder_scope(std::uint64_t epoch_before_step) noexcept : epoch_(epoch_before_step) {
  add_idle_recorders(epoch_, 1);
}

idle_recorder_scope::~idle_recorder_scope() { add_idle_recorders(epoch_, -1); }

bool check_for_deadlock() noexcept {
  const std::optional<idle_snapshot> before = take_idle_snapshot();
  if (!before || (plain_threads.waiting_count.load() == 0 && !plain_threads.has_main_thread_ended.load())) {
    return false;
  }
  const bool main_is_gone = plain_threads.has_main_thread_ended.load() && platform::has_main_thread_ended();
  const std::optional<int> thread_count = platform::count_threads();
  const int recorder_count = count_idle_recorders(*before, thread_count);
  if (thread_count == before->sleeping_thread_count + recorder_count + (main_is_gone ? 1 : 0) &&
      take_idle_snapshot() == before) {
    fatal(main_is_gone && live_goroutines() == 0 ? "no goroutines (main called runtime.Goexit) - deadlock!"
                                                 : "all goroutines are asleep - deadlock!");
  }
  return true;
}

}  // namespace weft::detail
