#include "traceback/inspect.hpp"

#include <algorithm>
#include <optional>

#include "base/sanitizer.hpp"
#include "platform/crash_signals.hpp"
#include "platform/sample_timer.hpp"
#include "sched/labels.hpp"
#include "sched/observe.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

void copy_identity(const goroutine& g, goroutine_view& view) noexcept {
  const goroutine_extras* const extras = peek(g.extras);
  const goroutine_origin& origin = origin_of(g);
  view.record = &g;
  view.is_service = g.is_service();
  view.level = g.get_priority();
  view.origin = {.site = peek(origin.site), .parent = peek(origin.parent)};
  view.name_length = 0;
  view.labels.clear();
  view.bubble = 0;
  view.waits_durably = false;
  if (extras != nullptr) {  // It is on the heap, which may be why the program is crashing.
    auto copy = [&] {
      view.bubble = peek(extras->bubble);
      view.waits_durably = extras->waits_durably.load(std::memory_order_relaxed);
      view.name_length = extras->name.copy(view.name_bytes.data(), view.name_bytes.size());
      view.labels.append_encoded(extras->labels.get_encoded().substr(0, max_label_set_size));
    };
    platform::survive_faults(callback(copy));
  }
}

/// The handler of an inspector's timer: holds the thread still until its stack has been read.
[[gnu::noinline]] void save_context_for_inspector(std::uintptr_t /*pc*/, int /*periods*/) noexcept {
  machine* const m = this_machine();
  if (m == nullptr || m->ownership.is_nonpreemptible() ||
      this_thread_state().holds_lock.load(std::memory_order_relaxed) ||
      !m->unwind_context.is_requested.load(std::memory_order_relaxed)) {
    return;
  }
  const nonpreemptible_section scope;
  const unwind_context_scope here(m, suspend_reason::inspected, platform::caller_registers());
  const time_point limit = real_now() + 50ms;
  for (backoff pace; m->unwind_context.is_requested.load(std::memory_order_relaxed) && real_now() < limit;) {
    pace.wait();
  }
}

/// Unwinds `g` from the registers that the kernel reports for its blocked thread, which is not interrupted. False if
/// the thread ran meanwhile. True with no frames if the kernel does not report them.
bool capture_blocked_stack(const goroutine& g, const machine& m, call_stack& frames, stack_extent extent) noexcept {
  const platform::thread_id thread = m.thread.load(std::memory_order_relaxed);
  const duration initial_cpu_time = platform::cpu_time(thread);
  if (const std::optional<platform::frame_registers> start = platform::read_blocked_registers(thread)) {
    capture_stack_from(*start, frames, extent);
  }
  if (peek(m.current) == &g && !m.ownership.is_nonpreemptible() && platform::is_blocked(thread) &&
      platform::cpu_time(thread) == initial_cpu_time) {
    return true;
  }
  frames.clear();
  return false;
}

}  // namespace

/// Goroutines that wait at the same place have the same return addresses at the same distances, and comparing those
/// takes a small part of the time that unwinding does.
struct inspector::known_stack {
  static constexpr std::size_t most_frames = 40;

  [[nodiscard]] bool matches(std::uintptr_t sp, std::uintptr_t depth) const noexcept {
    bool same = size != 0 && depth == bytes;
    for (std::size_t i = 0; same && i < size; ++i) {
      same = platform::read_stack_word(platform::return_address_slot(sp + offsets[i])) == pcs[i];
    }
    return same;
  }

  std::uintptr_t bytes;
  std::size_t size;
  std::array<std::uintptr_t, most_frames> pcs;
  std::array<std::uint32_t, most_frames> offsets;
};

struct inspector::known_thread {
  const goroutine* current;
  machine* thread;
};

std::string_view name_of(wait_reason reason) noexcept {
  switch (reason) {
    case wait_reason::none:
      break;
    case wait_reason::chan_send:
      return "chan send";
    case wait_reason::chan_receive:
      return "chan receive";
    case wait_reason::chan_send_nil:
      return "chan send (nil chan)";
    case wait_reason::chan_receive_nil:
      return "chan receive (nil chan)";
    case wait_reason::select:
      return "select";
    case wait_reason::select_no_cases:
      return "select (no cases)";
    case wait_reason::sleep:
      return "sleep";
    case wait_reason::io_wait:
      return "IO wait";
    case wait_reason::semaphore:
      return "semacquire";
    case wait_reason::mutex_lock:
      return "sync.Mutex.Lock";
    case wait_reason::shared_mutex_lock:
      return "sync.RWMutex.Lock";
    case wait_reason::shared_mutex_lock_shared:
      return "sync.RWMutex.RLock";
    case wait_reason::wait_group:
      return "sync.WaitGroup.Wait";
    case wait_reason::condition_variable:
      return "sync.Cond.Wait";
    case wait_reason::run:
      return "weft::run";
    case wait_reason::main_thread:
      return "weft::on_main_thread";
    case wait_reason::coroutine:
    case wait_reason::pull:
      return "coroutine";
    case wait_reason::synctest_run:
      return "synctest.Run";
    case wait_reason::synctest_wait:
      return "synctest.Wait";
    case wait_reason::synctest_turn:
      return "runnable";
    case wait_reason::garbage_collection:
      return "wait for GC cycle";
  }
  return "waiting";
}

std::string_view goroutine_view::state_name() const noexcept {
  constexpr std::array<std::string_view, 5> names{"runnable", "running", "syscall", "", "preempted"};
  return state == goroutine_state::waiting ? name_of(reason) : names[static_cast<std::size_t>(state)];
}

void view_caller(goroutine_view& view) noexcept {
  const machine* const m = this_machine();
  if (m != nullptr && m->current != nullptr) {
    copy_identity(*m->current, view);
    view.id = m->current->id;
    view.thread = m;
    view.state = goroutine_state::running;
    view.locked_to_thread = m->thread_lock_count > (m->in_blocking_call.load(std::memory_order_relaxed) ? 1 : 0);
  } else {
    auto copy = [&] { view.labels.append_encoded(get_own_labels()); };
    platform::survive_faults(callback(copy));
  }
}

inspector::inspector(inspection purpose) noexcept
    : purpose_(purpose), time_(real_now()), known_stacks_(memory_.take<known_stack>(1024)) {
  const race_blind blind;
  observers.add_inspector();
  if (purpose != inspection::crash) {
    platform::heavy_fence();
  }
  std::size_t count = 0;
  machine* const newest = sched.get_first_machine();
  for (const machine* m = newest; m != nullptr; m = m->next_machine) {
    ++count;
  }
  threads_ = memory_.take<known_thread>(count);
  machine* m = newest;
  for (auto known = threads_.begin(); known != threads_.end() && m != nullptr; m = m->next_machine) {
    *known++ = {peek(m->current), m};
  }
  std::ranges::sort(threads_, {}, &known_thread::current);
}

inspector::~inspector() { observers.remove_inspector(); }

machine* inspector::thread_of(const goroutine& g) const noexcept {
  const auto known = std::ranges::lower_bound(threads_, &g, {}, &known_thread::current);
  if (known != threads_.end() && peek(known->thread->current) == &g) {
    return known->thread;
  }
  machine* m = sched.get_first_machine();
  while (m != nullptr && peek(m->current) != &g) {
    m = m->next_machine;
  }
  return m;
}

stack_extent inspector::extent() const noexcept {
  return purpose_ == inspection::profile ? stack_extent::innermost : stack_extent::both_ends;
}

void inspector::unwind_parked(const void* context, const stack& segment, call_stack& frames) noexcept {
  constexpr std::size_t ways = 8;
  const platform::frame_registers start = platform::registers_of_context(context);
  const std::uintptr_t depth = reinterpret_cast<std::uintptr_t>(segment.top()) - start.sp;
  if (known_stacks_.empty() || segment.next != nullptr || depth > size_of(segment.kind)) {
    capture_stack_from(start, frames, extent());
    return;
  }
  const auto candidates = known_stacks_.subspan(depth / 16 % (known_stacks_.size() / ways) * ways, ways);
  for (const known_stack& known : candidates) {
    if (known.matches(start.sp, depth)) {
      std::copy_n(known.pcs.begin(), frames.size = known.size, frames.pcs.begin());
      return;
    }
  }
  std::array<std::uintptr_t, call_stack::capacity> stack_pointers;
  capture_stack_from(start, frames, extent(), stack_pointers);
  const auto is_inside = [&](std::uintptr_t sp) { return sp - start.sp <= depth; };
  if (frames.size <= known_stack::most_frames &&
      std::all_of(&stack_pointers[0], &stack_pointers[frames.size], is_inside)) {
    known_stack& learnt = candidates[stacks_learnt_++ % ways];
    learnt.bytes = depth;
    learnt.size = frames.size;
    for (std::size_t i = 0; i < frames.size; ++i) {
      learnt.pcs[i] = frames.pcs[i];
      learnt.offsets[i] = static_cast<std::uint32_t>(stack_pointers[i] - start.sp);
    }
    learnt.size = learnt.matches(start.sp, depth) ? learnt.size : 0;
  }
}

bool inspector::look_at_thread(const goroutine& g, const machine& m, goroutine_view& view) noexcept {
  const suspend_reason cause = m.unwind_context.reason.load(std::memory_order_acquire);
  if (peek(m.current) != &g) {
    return false;  // The place, if there is one, is another goroutine's.
  }
  const bool in_call = m.in_blocking_call.load(std::memory_order_relaxed);
  view.thread = &m;
  view.locked_to_thread = peek(m.thread_lock_count) > (in_call ? 1 : 0);
  if (cause == suspend_reason::wait) {
    view.state = goroutine_state::waiting;
  } else if (in_call ||
             (cause == suspend_reason::halted && m.unwind_context.was_blocked.load(std::memory_order_relaxed))) {
    view.state = goroutine_state::system_call;
  } else if (cause == suspend_reason::no_processor) {
    view.state = peek(m.state) == machine_state::preempted ? goroutine_state::preempted : goroutine_state::runnable;
  }
  if (cause == suspend_reason::none || cause == suspend_reason::updating) {
    return false;
  }
  if (purpose_ != inspection::states) {
    capture_stack_from(m.unwind_context.registers, view.stack, extent());
  }
  return true;
}

inspector::finding inspector::look_once(const goroutine& g, goroutine_view& view) noexcept {
  const goroutine_pin held(g, purpose_ == inspection::crash);
  const void* const context = g.context.load();
  const stack* const segment = peek(g.running_on);
  const state_stamp stamp = g.stamp.read();
  view.id = peek(g.id);
  if (view.id == 0) {
    return finding::gone;
  }
  copy_identity(g, view);
  view.reason = peek(g.reason);
  view.thread = nullptr;
  view.locked_to_thread = false;
  view.stack.clear();
  view.state = goroutine_state::running;

  bool complete = true;
  if (segment == nullptr) {
    view.state = goroutine_state::runnable;
    view.stack.push(reinterpret_cast<std::uintptr_t>(peek(g.run)) + 1);
  } else if (context != nullptr) {
    view.state = stamp.is_waiting() ? goroutine_state::waiting : goroutine_state::runnable;
    if (purpose_ != inspection::states && is_stackless(context)) {
      auto walk = [&] { list_awaits(innermost_coroutine(context), view.stack); };
      platform::survive_faults(callback(walk));
    } else if (purpose_ != inspection::states) {
      unwind_parked(context, *segment, view.stack);
    }
  } else {
    const machine* const m = thread_of(g);
    complete = m != nullptr && look_at_thread(g, *m, view);
  }
  view.waited = view.state == goroutine_state::waiting && stamp.is_waiting() ? stamp.age(time_) : duration::zero();
  return complete ? finding::complete : finding::moving;
}

bool inspector::look_at(const goroutine& g, goroutine_view& view) noexcept {
  const race_blind blind;
  if (const machine* const own = this_machine(); own != nullptr && own->current == &g) {
    view.stack.clear();
    view.waited = {};
    view_caller(view);
    if (purpose_ != inspection::states) {
      capture_stack(view.stack, extent());
    }
    return true;
  }
  finding found = look_once(g, view);
  if (found != finding::moving || purpose_ == inspection::crash) {
    return found != finding::gone;
  }
  // Its thread may have the signal masked, or be kept from every processor.
  const time_point start = real_now();
  const time_point limit = start + std::min<duration>(patience_, 500ms);
  std::optional<platform::sample_timer> timer;
  machine* asked = nullptr;
  for (backoff pace; found == finding::moving; found = look_once(g, view)) {
    machine* const m = thread_of(g);
    if (m != nullptr && !m->ownership.is_nonpreemptible() &&
        platform::is_blocked(m->thread.load(std::memory_order_relaxed)) &&
        m->unwind_context.reason.load(std::memory_order_relaxed) == suspend_reason::none) {
      view.state = goroutine_state::system_call;
      if (purpose_ == inspection::states || capture_blocked_stack(g, *m, view.stack, extent())) {
        break;
      }
    }
    if (purpose_ == inspection::states || real_now() >= limit) {
      break;
    }
    if (m != nullptr && m != asked) {
      if (asked != nullptr) {
        asked->unwind_context.is_requested.store(false, std::memory_order_relaxed);
      }
      asked = m;
      platform::handle_samples(platform::sample_purpose::inspection, save_context_for_inspector);
      timer.emplace(m->thread.load(std::memory_order_relaxed), platform::sample_purpose::inspection, 1us, 1ms);
    }
    if (asked != nullptr) {
      asked->unwind_context.is_requested.store(true, std::memory_order_relaxed);
    }
    pace.wait();
  }
  if (asked != nullptr) {
    asked->unwind_context.is_requested.store(false, std::memory_order_relaxed);
    patience_ -= real_now() - start;
  }
  return found != finding::gone;
}

bool is_in_use(const goroutine& g) noexcept {
  const race_blind blind;
  return peek(g.id) != 0;
}

std::span<const goroutine*> list_goroutines(scratch_memory& memory) noexcept {
  struct numbered {
    std::uint64_t id;
    const goroutine* record;
  };
  const race_blind blind;
  std::size_t count = 0;
  for_each_unit([&](std::span<const goroutine> unit) { count += unit.size(); });
  const std::span<numbered> found = memory.take<numbered>(count);
  if (found.data() == nullptr) {
    return {};
  }
  count = 0;
  for_each_unit([&](std::span<const goroutine> unit) {
    for (const goroutine& g : unit) {
      if (const std::uint64_t id = peek(g.id); id != 0 && count < found.size()) {
        found[count++] = {id, &g};
      }
    }
  });
  std::ranges::sort(found.first(count), {}, &numbered::id);
  const std::span<const goroutine*> sorted = memory.take<const goroutine*>(count);
  std::ranges::transform(found.first(sorted.size()), sorted.begin(), &numbered::record);
  return sorted;
}

}  // namespace weft::detail
