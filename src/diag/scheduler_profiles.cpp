#include "diag/scheduler_profiles.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/sanitizer.hpp"
#include "sched/observe.hpp"
#include "sched/scheduler.hpp"
#include "sched/spawn.hpp"
#include "traceback/traceback.hpp"
#include "weft/diag/profile.hpp"
#include "weft/diag/stacks.hpp"

namespace weft::detail {
namespace {

constexpr duration usual_leak_threshold = std::chrono::minutes(1);

/// Whether nothing can ever end its wait. As in Go, the first goroutine may end in an empty `select` on purpose.
bool is_proven_leak(const goroutine_view& view) noexcept {
  return view.state == goroutine_state::waiting &&
         (view.reason == wait_reason::chan_send_nil || view.reason == wait_reason::chan_receive_nil ||
          (view.reason == wait_reason::select_no_cases && view.id != 1));
}

/// Counts goroutines by stack, state, name and labels.
class goroutine_snapshot {
 public:
  explicit goroutine_snapshot(std::size_t expected) noexcept : table_(2 * expected + 1024) {}

  void count(const goroutine_view& view) noexcept {
    label_buffer labels;
    labels.append("state", view.state_name());
    if (!view.name().empty()) {
      labels.append("goroutine", view.name());
    }
    if (is_proven_leak(view)) {
      labels.append("leak", "proven");
    }
    labels.append_encoded(view.labels.get_text());
    table_.find(view.stack.frames(), labels.get_text()).add(0, 1);
  }

  void count_idle_thread() noexcept {
    label_buffer labels;
    labels.append("state", "idle");
    table_.find({}, labels.get_text()).add(0, 1);
  }

  [[nodiscard]] profile_data profile(std::string_view name) const {
    return {.types = {{name, "count"}}, .period_type = {name, "count"}, .samples = get_labelled_samples(table_)};
  }

 private:
  stack_table table_;
};

/// Makes the place where it was created the outermost frame.
void add_origin(goroutine_view& view) noexcept {
  if (view.origin.site != nullptr) {
    view.stack.size = std::min(view.stack.size, call_stack::capacity - 1);
    view.stack.push(reinterpret_cast<std::uintptr_t>(view.origin.site));
  }
}

/// In the order of their records, which needs no list.
template <std::invocable<const goroutine&> Visit>
void for_each_goroutine(Visit visit) {
  std::exception_ptr failure;
  for_each_unit([&](std::span<const goroutine> unit) {
    try {
      for (const goroutine& g : unit) {
        if (is_in_use(g)) {
          visit(g);
        }
      }
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) {
    std::rethrow_exception(failure);
  }
}

profile_data collect_goroutines() {
  goroutine_snapshot census(live_goroutines());
  inspector study(inspection::profile);
  goroutine_view view;
  for_each_goroutine([&](const goroutine& g) {
    if (study.look_at(g, view) && !view.is_service) {
      if (view.stack.size == 0) {
        add_origin(view);
      }
      census.count(view);
    }
  });
  return census.profile("goroutine");
}

bool is_leak(const goroutine_view& view, duration threshold) noexcept {
  return !view.is_service &&
         (is_proven_leak(view) || (view.state == goroutine_state::waiting && view.waited >= threshold));
}

/// One thread makes all the others, so its stack would say nothing. What keeps each thread busy does.
profile_data collect_threads() {
  std::vector<const goroutine*> occupants;
  {
    const race_blind blind;
    for (const machine* m = sched.get_first_machine(); m != nullptr; m = m->next_machine) {
      if (peek(m->state) != machine_state::unused) {
        occupants.push_back(peek(m->current));
      }
    }
  }
  goroutine_snapshot census(occupants.size());
  inspector study(inspection::profile);
  goroutine_view view;
  for (const goroutine* const g : occupants) {
    if (g != nullptr && study.look_at(*g, view)) {
      add_origin(view);
      census.count(view);
    } else {
      census.count_idle_thread();
    }
  }
  return census.profile("threadcreate");
}

template <contention_profile& Source>
profile_data collect_contention() {
  const stack_table* const table = Source.table.load(std::memory_order_acquire);
  return {.types = {{"contentions", "count"}, {"delay", "nanoseconds"}},
          .period_type = {"contentions", "count"},
          .style = profile_style::contention,
          .samples = table != nullptr ? samples_of(*table) : std::vector<profile_sample>()};
}

constexpr std::array<profile_source, 5> own_profiles{{
    {"block", "Where goroutines have waited for channels and locks", collect_contention<block_profile>},
    {"goroutine", "Where each goroutine is now", collect_goroutines, nullptr, diag::all_stacks},
    {"goroutineleak", "Goroutines that have waited for over a minute, or can never wake",
     [] { return collect_leaks(usual_leak_threshold); }, nullptr,
     [] { return tracebacks_of_leaks(usual_leak_threshold); }},
    {"mutex", "The holders of locks that others have waited for", collect_contention<mutex_profile>},
    {"threadcreate", "What each of the scheduler's threads is occupied with", collect_threads},
}};

/// Returns the rate as it was.
std::int64_t set_contention_rate(contention_profile& profile, observer flag, std::int64_t rate) {
  constinit static spin_lock lock;  // Keeps the flag in step with the rate.
  if (rate > 0 && profile.table.load() == nullptr) {
    auto made = std::make_unique<stack_table>();
    if (stack_table* none = nullptr; profile.table.compare_exchange_strong(none, made.get())) {
      static_cast<void>(made.release());
    }
  }
  const std::scoped_lock hold(lock);
  if (!observers.has(flag)) {
    profile.enabled_at.store(real_now(), std::memory_order_relaxed);
  }
  observers.set(flag, rate > 0);
  return profile.rate.exchange(rate);
}

}  // namespace

std::span<const profile_source> scheduler_profiles() noexcept { return own_profiles; }

profile_data collect_leaks(duration threshold) {
  goroutine_snapshot census(live_goroutines());
  inspector glance(inspection::states);
  inspector study(inspection::profile);
  goroutine_view view;
  for_each_goroutine([&](const goroutine& g) {
    if (glance.look_at(g, view) && is_leak(view, threshold) && study.look_at(g, view) && is_leak(view, threshold)) {
      add_origin(view);
      census.count(view);
    }
  });
  return census.profile("goroutineleak");
}

std::string tracebacks_of_leaks(duration threshold) {
  return tracebacks([=](const goroutine_view& view) { return is_leak(view, threshold); });
}

}  // namespace weft::detail

namespace weft::diag {

void set_block_profile_rate(interval rate) {
  detail::set_contention_rate(detail::block_profile, detail::observer::block_profile, rate.length().count());
}

int set_mutex_profile_fraction(int fraction) {
  return static_cast<int>(
      fraction < 0 ? detail::mutex_profile.rate.load()
                   : detail::set_contention_rate(detail::mutex_profile, detail::observer::mutex_profile, fraction));
}

}  // namespace weft::diag
