// Each thread of the process has a timer on its own processor time, so none is interrupted in a system call. A thread
// of the profiler's looks for new threads, since weft hears nothing of those that the program starts.
#include <algorithm>
#include <format>
#include <map>

#include "base/sanitizer.hpp"
#include "diag/output.hpp"
#include "diag/profile_format.hpp"
#include "diag/recorder_parts.hpp"
#include "platform/random.hpp"
#include "platform/sample_timer.hpp"
#include "sched/labels.hpp"
#include "sched/observe.hpp"
#include "sched/scheduler.hpp"
#include "weft/diag/profile.hpp"

namespace weft::detail {
namespace {

constinit std::atomic<bool> cpu_profiler_taken{false};

// A handler counts itself and then reads the table; the profiler withdraws the table and then reads the count.
constinit std::atomic<stack_table*> cpu_samples{nullptr};
constinit std::atomic<int> cpu_handlers_running{0};

/// In a bracket the thread's goroutine may be one that it has parted with.
std::string_view name_of_running_goroutine() noexcept {
  const machine* const m = this_machine();
  if (m == nullptr || m->ownership.is_nonpreemptible() || m->current == nullptr || m->current->extras == nullptr) {
    return {};
  }
  return m->current->extras->name;
}

void take_cpu_sample(std::uintptr_t pc, int periods) noexcept {
  const race_blind blind;
  cpu_handlers_running.fetch_add(1);
  if (stack_table* const table = cpu_samples.load()) {
    call_stack stack;
    capture_interrupted_stack(stack, stack_extent::innermost);
    if (stack.size == 0) {
      stack.push(pc + 1);
    }
    label_buffer labels;
    if (const std::string_view name = name_of_running_goroutine(); !name.empty()) {
      labels.append("goroutine", name);
    }
    labels.append_encoded(get_own_labels());
    table->find(stack.frames(), labels.get_text()).add(0, periods);
  }
  cpu_handlers_running.fetch_sub(1);
}

class cpu_profiler final : public recorder {
 public:
  cpu_profiler(io::writer out, duration period) noexcept : out_(std::move(out)), period_(period) {}
  ~cpu_profiler() override { static_cast<void>(stop_sampling()); }

  [[nodiscard]] error start() {
    if (!use_.held()) {
      return {std::errc::device_or_resource_busy, "cpu profiling already in use"};
    }
    ensure_started();
    platform::handle_samples(platform::sample_purpose::profile, take_cpu_sample);
    cpu_samples.store(&table_);
    follow_threads();
    if (timers_.empty()) {
      return error("cannot profile: the system lists no threads, or refuses a timer for each");
    }
    return follower_.start([this] {
      using namespace std::chrono_literals;
      follow_threads();
      // A look takes about a microsecond for each thread, so this keeps it to a fifth of a percent of a core.
      return std::max<duration>(20ms, std::ssize(timers_) * 500us);
    });
  }

  result<void> finish() override {
    if (const error failure = stop_sampling()) {
      return failure;
    }
    profile_data profile{.types = {{"samples", "count"}, {"cpu", "nanoseconds"}},
                         .period_type = {"cpu", "nanoseconds"},
                         .period = period_.count(),
                         .shows_internals = true,
                         .length = real_now() - start_,
                         .samples = get_labelled_samples(table_)};
    for (profile_sample& sample : profile.samples) {
      sample.values[1] = sample.values[0] * period_.count();
    }
    return write_out(out_, encode_pprof(profile));
  }

 private:
  void follow_threads() {
    const std::vector<platform::thread_id> threads = platform::list_threads();
    for (const platform::thread_id thread : threads) {
      // A first period of random length gives a thread that computes little its fair chance.
      const duration first(1 + random_below(static_cast<std::uint32_t>(period_.count())));
      timers_.try_emplace(thread, thread, platform::sample_purpose::profile, first, period_);
    }
    std::erase_if(timers_, [&](const auto& timer) {
      return !timer.second.running() || (!threads.empty() && !std::ranges::binary_search(threads, timer.first));
    });
  }

  [[nodiscard]] error stop_sampling() noexcept {
    error failure = follower_.stop();
    timers_.clear();
    if (use_.held()) {
      cpu_samples.store(nullptr);
      for (backoff pace; cpu_handlers_running.load() != 0;) {
        pace.wait();
      }
    }
    return failure;
  }

  sole_use use_{cpu_profiler_taken};
  io::writer out_;
  duration period_;
  time_point start_ = real_now();
  stack_table table_;
  std::map<platform::thread_id, platform::sample_timer> timers_;  ///< The follower's, while that runs.
  repeater follower_;
};

}  // namespace
}  // namespace weft::detail

weft::result<weft::diag::recording> weft::diag::start_cpu_profile(io::writer out, int hertz) {
  if (hertz < 1 || hertz > 1000) {
    return error(std::errc::invalid_argument,
                 std::format("a cpu profile takes from 1 to 1000 samples a second, not {}", hertz));
  }
  auto profiler = std::make_unique<detail::cpu_profiler>(std::move(out), duration(std::chrono::seconds(1)) / hertz);
  if (const error failure = profiler->start()) {
    return failure;
  }
  return recording(std::move(profiler));
}
