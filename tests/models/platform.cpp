// The platform layer, made of the explorer's threads. The linker prefers these definitions to the library's.
#include <string>

#include "models/checks.hpp"
#include "platform/barrier.hpp"
#include "platform/memory.hpp"
#include "platform/process.hpp"
#include "runtime/exit.hpp"
#include "runtime/stop_signal.hpp"
#include "runtime/sysmon.hpp"
#include "runtime/worker.hpp"
#include "sched/locked_scheduler.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {

namespace model = test::model;

void die(std::initializer_list<std::string_view> report, crash_scope /*scope*/,
         const std::exception_ptr* /*exception*/) noexcept {
  std::string text;
  for (const std::string_view piece : report) {
    text += piece;
  }
  model::fail(text.substr(0, text.find('\n')));
}

void fatal(std::string_view text) noexcept { model::fail(text); }

void ensure_started() noexcept {}

// NOLINTBEGIN(modernize-use-equals-default)
exit_watch::exit_watch() noexcept {}
exit_watch::~exit_watch() {}
platform::alternate_stack::alternate_stack() noexcept : ready_(true) {}
platform::alternate_stack::~alternate_stack() {}
// NOLINTEND(modernize-use-equals-default)

namespace platform {
namespace {

constinit stop_handler stop_signal = nullptr;

}  // namespace

bool futex_wait(const futex& word, std::uint32_t expected, time_point deadline) noexcept {
  return model::peek(&word) != expected || model::sleep_on(&word, deadline);
}

void futex_wake(const futex* word, int count) noexcept { model::wake(word, count); }

void full_fence() noexcept { model::fence_this_thread(); }

void heavy_fence() noexcept { heavy_fence_reaches_threads ? model::fence_all_threads() : full_fence(); }

bool start_thread(thread_role /*role*/, const char* /*name*/, void (*entry)()) noexcept {
  model::spawn(entry);
  return true;
}

thread_id this_thread_id() noexcept { return static_cast<thread_id>(model::this_thread()); }
bool is_main_thread() noexcept { return false; }
std::span<std::byte> this_thread_stack() noexcept { return {}; }
void sleep_thread(duration length) noexcept { model::sleep_on(nullptr, now() + length); }
void yield_thread() noexcept { sleep_thread(std::chrono::microseconds(10)); }
void request_precise_sleeps() noexcept {}
void request_prompt_wakeups() noexcept {}
duration cpu_time(thread_id /*thread*/) noexcept { return now().time_since_epoch(); }
bool is_blocked(thread_id thread) noexcept { return model::is_asleep(static_cast<int>(thread)); }
int available_cpus() noexcept { return 2; }
std::optional<int> count_threads() noexcept { return std::nullopt; }

void handle_stops(stop_handler stop) noexcept { stop_signal = stop; }
void stop_timer::open() noexcept { id_ = model::this_thread(); }
void stop_timer::close() noexcept { id_ = -1; }
void stop_timer::arm(duration cpu_time) const noexcept {
  model::set_signal(id_, cpu_time != duration::zero() ? stop_signal : nullptr);
}

std::byte* map_memory(std::size_t size) noexcept { return model::allocate(size, page_size()); }
bool install_guard_region(std::byte* /*address*/, std::size_t /*size*/) noexcept { return true; }

}  // namespace platform
}  // namespace weft::detail

namespace weft::test::model {

void start_runtime(int procs, int workers) {
  using namespace detail;
  platform::heavy_fence_reaches_threads = true;
  prepare_preemption();
  locked_scheduler::raise_cpu_count(platform::available_cpus());
  for (int id = 0; id < procs; ++id) {
    locked_scheduler::add_processor(*new processor(id));
  }
  locked_scheduler().set_processor_count(procs);
  static_cast<void>(new_goroutine(nullptr, [] {}));  // Fills the pool while that is cheap to watch.
  for (int i = 0; i < workers; ++i) {
    expect(start_worker() == worker_start::started, "a worker");
  }
  settle();
}

void start_sysmon() { spawn(detail::sysmon::main); }

}  // namespace weft::test::model
