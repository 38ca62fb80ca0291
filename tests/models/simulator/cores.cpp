#include "models/simulator/cores.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bitset>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <limits>
#include <ranges>
#include <set>

#include "models/explorer/explorer.hpp"
#include "models/explorer/sites.hpp"
#include "models/explorer/thread_locals.hpp"
#include "platform/context.hpp"

namespace weft::test::model {
namespace {

constexpr double forever = std::numeric_limits<double>::infinity();
/// A core runs on until it is this far ahead of another, which saves switches and costs that much precision.
constexpr double max_clock_skew = 50;

struct core {
  std::size_t id = 0;
  double clock = 0;
  double wake_time = 0;  ///< Its key in `run_order`.
  bool is_asleep = false;
  const void* awaited = nullptr;
  std::function<void()> body;
  std::vector<std::byte> locals;
  detail::platform::context_slot context{nullptr};
};

struct cache_line_state {
  std::uintptr_t tag;
  std::bitset<max_core_count> holders;
  bool is_exclusive;
  double busy_until;
  double stall_time;
  const void* last_writer;
};

constexpr std::size_t line_table_size = std::size_t{1} << 22U;

struct simulation {
  cost_model costs;
  double start = 0;
  double end = 0;
  std::deque<core> cores;
  std::set<std::pair<double, std::size_t>> run_order;  // All but the running core.
  core* running = nullptr;
  bool is_watching = false;
  cache_line_state* lines = nullptr;
  std::vector<cache_line_state*> stalled_lines;
  std::uint64_t operation_count = 0;
  detail::platform::context_slot caller{nullptr};
};
simulation* state = nullptr;

/// The hooks stand aside while the simulator's own code runs, which shares inline functions with the runtime.
class unwatched_scope {
 public:
  unwatched_scope() = default;
  unwatched_scope(const unwatched_scope&) = delete;
  ~unwatched_scope() { state->is_watching = was_watching_; }

 private:
  const bool was_watching_ = std::exchange(state->is_watching, false);
};

double to_clock(time_point time) {
  return time == detail::never ? forever : static_cast<double>(time.time_since_epoch().count());
}

void schedule_core(core& target, double wake_time) {
  target.wake_time = wake_time;
  state->run_order.emplace(wake_time, target.id);
}

void core_main(void* /*unused*/) {
  state->is_watching = true;
  state->running->body();
  sleep_on(nullptr, detail::never);
}

/// Saves the caller in `save`, and runs the core that is furthest behind, or ends the simulation.
void run_next_core(detail::platform::context_slot& save) {
  constexpr std::size_t stack_size = std::size_t{1} << 20U;
  const auto [wake_time, id] = state->run_order.extract(state->run_order.begin()).value();
  if (wake_time >= state->end) {
    detail::platform::weft_switch_context(&save, state->caller.load(), nullptr);
  }
  core& next = state->cores[id];
  next.clock = std::max(next.clock, wake_time);
  core* const previous = std::exchange(state->running, &next);
  if (previous == &next) {
    return;
  }
  if (previous != nullptr) {
    std::ranges::copy(get_program_thread_locals(), previous->locals.begin());
  }
  std::ranges::copy(next.locals, get_program_thread_locals().begin());
  if (void* const target = next.context.exchange(nullptr)) {
    detail::platform::weft_switch_context(&save, target, nullptr);
  } else {
    detail::platform::weft_start_context(&save, allocate(stack_size, 0) + stack_size, nullptr, core_main);
  }
}

void yield_if_ahead() {
  core& self = *state->running;
  if (self.clock >= state->end ||
      (!state->run_order.empty() && self.clock > state->run_order.begin()->first + max_clock_skew)) {
    schedule_core(self, self.clock);
    run_next_core(self.context);
  }
}

void charge_time(double cost) {
  const unwatched_scope scope;
  state->running->clock += cost;
  yield_if_ahead();
}

cache_line_state& find_line(std::uintptr_t address) {
  const std::uintptr_t tag = address / 64;
  for (std::size_t index = tag * 0x9e3779b97f4a7c15U >> 42U;; index = (index + 1) % line_table_size) {
    if (cache_line_state& line = state->lines[index]; line.tag == tag || line.tag == 0) {
      line.tag = tag;
      return line;
    }
  }
}

void transfer_line(cache_line_state& line, core& self, bool writes) {
  const double arrival = std::max(self.clock, line.busy_until) + state->costs.transfer;
  if (self.clock >= state->start) {
    if (line.stall_time == 0) {
      state->stalled_lines.push_back(&line);
    }
    line.stall_time += arrival - self.clock;
  }
  self.clock = arrival;
  line.busy_until = writes ? arrival : line.busy_until;
}

}  // namespace

void charge_access(const volatile void* address, access_kind kind, const void* pc) {
  if (!is_simulating()) {
    return;
  }
  const unwatched_scope scope;
  const auto location = reinterpret_cast<std::uintptr_t>(address);
  const bool writes = kind != access_kind::read && kind != access_kind::atomic_read;
  core& self = *state->running;
  self.clock += kind == access_kind::locked_write ? state->costs.locked_instruction : state->costs.access;
  if (is_thread_local(location)) {
    return;
  }
  cache_line_state& line = find_line(location);
  if (!line.holders[self.id] || (writes && !line.is_exclusive)) {
    const bool is_first_use = line.holders.none();
    if (!is_first_use) {
      transfer_line(line, self, writes);
    }
    if (writes) {
      line.holders.reset();
    }
    line.holders.set(self.id);
    line.is_exclusive = writes || is_first_use;
  }
  line.last_writer = writes ? pc : line.last_writer;
  if (kind >= access_kind::atomic_read) {
    yield_if_ahead();
  }
}

bool is_simulating() { return state != nullptr && state->is_watching; }

time_point read_core_clock() {
  charge_time(state->costs.clock_read);
  const unwatched_scope scope;
  return time_point(duration(static_cast<duration::rep>(state->running->clock)));
}

void compute_until(time_point time) { charge_time(std::max(to_clock(time) - state->running->clock, 0.0)); }

void count_operation() {
  const double clock = state->running->clock;
  state->operation_count += clock >= state->start && clock < state->end ? 1 : 0;
}

simulation_result simulate(const cost_model& costs, void (*first_thread)(), time_point start, time_point end) {
  constexpr std::size_t hot_line_count = 2;
  state = new simulation;
  state->costs = costs;
  state->start = to_clock(start);
  state->end = to_clock(end);
  state->lines = reinterpret_cast<cache_line_state*>(allocate(line_table_size * sizeof(cache_line_state), 0));
  spawn(first_thread);
  run_next_core(state->caller);

  std::ranges::copy(get_initial_thread_locals(), get_program_thread_locals().begin());
  std::ranges::sort(state->stalled_lines, std::greater(), &cache_line_state::stall_time);
  simulation_result result{.operation_count = state->operation_count, .hot_lines = {}};
  for (const cache_line_state* const line : state->stalled_lines | std::views::take(hot_line_count)) {
    result.hot_lines.push_back({describe_site(reinterpret_cast<std::uintptr_t>(line->last_writer)), line->stall_time});
  }
  return result;
}

// What the stand-in platform needs.

void fail(std::string_view reason, int /*line*/) {
  std::fprintf(stderr, "%.*s\n", static_cast<int>(reason.size()), reason.data());
  std::_Exit(failure_status);
}

void spawn(std::function<void()> body) {
  const unwatched_scope scope;
  expect(state->cores.size() < max_core_count, "fewer threads");
  core& child = state->cores.emplace_back();
  child.id = state->cores.size() - 1;
  child.body = std::move(body);
  child.locals.assign_range(get_initial_thread_locals());
  schedule_core(child, state->running != nullptr ? state->running->clock : 0);
}

int this_thread() { return static_cast<int>(state->running->id); }

void settle() { charge_time(1e6); }

bool sleep_on(const void* address, time_point deadline) {
  const unwatched_scope scope;
  core& self = *state->running;
  self.awaited = address;
  self.is_asleep = true;
  schedule_core(self, std::max(to_clock(deadline), self.clock + state->costs.system_call));
  run_next_core(self.context);
  return !std::exchange(self.is_asleep, false);
}

void wake(const void* address, int count) {
  {
    const unwatched_scope scope;
    for (core& sleeper : state->cores) {
      if (sleeper.is_asleep && sleeper.awaited == address && count-- > 0) {
        sleeper.is_asleep = false;
        state->run_order.erase({sleeper.wake_time, sleeper.id});
        schedule_core(sleeper, state->running->clock + state->costs.wake_latency);
      }
    }
  }
  charge_time(state->costs.system_call);
}

bool is_asleep(int thread) {
  const unwatched_scope scope;
  return state->cores[static_cast<std::size_t>(thread)].is_asleep;
}

void set_signal(int /*thread*/, void (* /*handler*/)() noexcept) {}  // A simulation is shorter than a kernel tick.
void fence_all_threads() { charge_time(state->costs.system_call); }
void fence_this_thread() { charge_time(state->costs.locked_instruction); }

std::byte* allocate(std::size_t size, std::size_t /*alignment*/) {
  return static_cast<std::byte*>(
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

std::uint32_t peek(const void* word) { return *static_cast<const std::uint32_t*>(word); }

}  // namespace weft::test::model
