// The start and the end of goroutines.
//
// The counter of a `wait_group` is a cache line that every P would write at each end. But it cannot reach zero while
// one of its goroutines is alive. So if the next goroutine on the thread, the *successor*, belongs to the same group,
// the decrement is deferred to it. The count is in `stack::deferred_done_count`, because `goroutine` is limited to 128
// bytes.
#include "sched/spawn.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <new>

#include "base/race.hpp"
#include "platform/process.hpp"
#include "platform/throw_watch.hpp"
#include "sched/dispatch.hpp"
#include "sched/labels.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"
#include "sched/switch.hpp"
#include "stack/default_size.hpp"
#include "weft/sched/go.hpp"

namespace weft::detail {
namespace {

/// For threads that have no P; a P comes here only for a batch of ids.
struct alignas(cache_line) shared_counts {
  std::atomic<std::uint64_t> next_id{1};
  std::atomic<std::uint64_t> started{0};
  std::atomic<std::uint64_t> ended{0};
};
constinit shared_counts counts;

std::uint64_t take_id(processor& p) noexcept {
  constexpr std::uint64_t batch = 256;
  if (p.next_id == p.ids_end) [[unlikely]] {
    p.next_id = counts.next_id.fetch_add(batch, std::memory_order_relaxed);
    p.ids_end = p.next_id + batch;
  }
  return p.next_id++;
}

goroutine* take_descriptor() noexcept {
  const nonpreemptible_section scope;
  goroutine* const g = scope.p != nullptr ? scope.p->descriptors.take() : (ensure_started(), take_shared_descriptor());
  if (g != nullptr) [[likely]] {
    g->stack_kind = default_stack_class.load(std::memory_order_relaxed);
  }
  return g;
}

void free_descriptor(processor* p, goroutine& g) noexcept {
  race_forget(&g);
  g.id = 0;
  g.running_on = nullptr;
  if (p != nullptr) [[likely]] {
    p->descriptors.give(g);
  } else {
    give_shared_descriptor(g);
  }
}

/// The last touch of a goroutine that has left its stack: it has ended, or from now on it can be resumed.
void release_goroutine(machine& m, processor* p, goroutine& g) noexcept {
  if (m.releases_stack_at == nullptr) [[likely]] {
    free_descriptor(p, g);
  } else {  // The release pairs with the load of whoever resumes it.
    g.context.store(stackless_context(*std::exchange(m.releases_stack_at, nullptr)), std::memory_order_release);
  }
}

/// Whether `next` begins at the top of a stack: it is new, or a task that has released its last.
bool needs_a_stack(const goroutine& next) noexcept {
  return !next.has_started() || is_stackless(next.context.load(std::memory_order_acquire));
}

void delete_extras(goroutine& g) noexcept {
  const goroutine_extras* const extras = std::exchange(g.extras, nullptr);
  let_inspector_finish(&g);
  delete extras;
}

[[gnu::noinline]] goroutine& reserve_with_options(const go_options& options) {
  if (options.priority > priority::high) {
    throw_panic("weft: the priority of a goroutine must be low, normal or high");
  }
  const stack_class kind = stack_class_for_request(options.stack_size);
  std::unique_ptr<goroutine_extras> extras;
  if (!options.name.empty()) {
    extras = std::make_unique<goroutine_extras>();
    extras->name = options.name;
    extras->name_for_debuggers = extras->name.c_str();
  }
  auto& g = static_cast<goroutine&>(reserve_goroutine(nullptr));
  if (options.stack_size != 0) {
    g.stack_kind = kind;
  }
  g.extras = extras.release();
  if (options.priority) {
    g.set_priority(*options.priority);
    if (*options.priority != priority::normal && !shared_state.has_priorities.load(std::memory_order_relaxed)) {
      shared_state.has_priorities.store(true, std::memory_order_relaxed);
    }
  }
  return g;
}

[[gnu::always_inline]] inline void run_body(goroutine& g) noexcept {
  try {
    platform::call_watched<closure_storage>(g.run, g);
  } catch (const goexit_signal& signal) {
    signal.acknowledge();
  } catch (...) {
    const std::exception_ptr exception = std::current_exception();
    if (!exception) {
      fatal("pthread_exit or pthread_cancel unwound a goroutine; use weft::goexit");
    }
    if (g.listener == nullptr) {
      die_of_panic(exception);
    }
    g.listener->goroutine_failed(exception);
  }
  if (g.extras != nullptr && (this_machine() == nullptr || this_machine()->releases_stack_at == nullptr)) [[unlikely]] {
    g.extras->locals.clear();
    delete_extras(g);
  }
}

/// Comes before `report_end`, so that whoever the listener wakes finds the goroutine gone.
void count_end(processor* p, goroutine& g) noexcept {
  if (is_observed()) {
    trace({.goroutine = g.id, .kind = trace_kind::end});
  }
  if (g.is_service()) [[unlikely]] {
    return;
  }
  if (p != nullptr) [[likely]] {
    p->ended.increment();
  } else {
    counts.ended.fetch_add(1, std::memory_order_release);
  }
}

/// Reports the ends that were deferred to `g`, with `own_count` more. False, with nothing done, if there are none.
bool report_done_count(const goroutine& g, std::int64_t own_count) noexcept {
  std::int64_t& deferred_count = g.running_on->deferred_done_count;
  if (deferred_count == 0) [[likely]] {
    return false;
  }
  g.listener->goroutines_have_ended(std::exchange(deferred_count, 0) + own_count);
  return true;
}

void report_end(const goroutine& g) noexcept {
  if (const race_enable_scope seen; g.listener != nullptr && !report_done_count(g, 1)) {
    g.listener->goroutine_ended();
  }
}

/// Whether `next` starts on the very stack that `leaving` is done with.
bool takes_over_stack(const goroutine& next, const goroutine& leaving) noexcept {
  return needs_a_stack(next) && next.stack_kind == leaving.running_on->kind;
}

/// False, with nothing done, unless `successor`, which this thread has picked, can report the end of `ended`.
bool try_defer_done(const goroutine& ended, const goroutine& successor) noexcept {
  std::int64_t& own = ended.running_on->deferred_done_count;
  if (successor.listener != ended.listener) {
    return false;
  }
  if (takes_over_stack(successor, ended)) {
    ++own;
    return true;
  }
  const void* const context = successor.context.load(std::memory_order_acquire);  // Pairs with the store in the switch.
  if (context == nullptr || is_stackless(context) || successor.running_on->next != nullptr) {
    return false;  // It is not yet off another thread, has no stack, or waits inside `with_stack`.
  }
  successor.running_on->deferred_done_count += std::exchange(own, 0) + 1;
  return true;
}

/// Only a guess, since another thread may steal that goroutine meanwhile, and its descriptor may even be reused.
bool may_have_successor(processor& p, const goroutine& ended) noexcept {
  if (ended.listener == nullptr || p.run_next.load(std::memory_order_relaxed) != nullptr || p.local_queue.empty()) {
    return false;
  }
  goroutine* const first = p.local_queue.peek(0);
  return first != nullptr && std::atomic_ref(first->listener).load(std::memory_order_relaxed) == ended.listener &&
         (ended.running_on->deferred_done_count != 0 || ended.listener->only_counts());
}

/// `report_end` and `pick_next`: in that order, so that whoever waits for the end runs next, unless there is an
/// successor.
[[gnu::always_inline]] inline goroutine* pick_successor(processor& p, const goroutine& ended) noexcept {
  const bool expects_successor = may_have_successor(p, ended);
  if (!expects_successor) {
    report_end(ended);
  }
  goroutine* const next = pick_next(p);
  if (expects_successor && (next == nullptr || !try_defer_done(ended, *next))) [[unlikely]] {
    report_end(ended);
  }
  return next;
}

/// A goroutine that starts inherits no exception, `errno` or floating-point mode.
[[gnu::always_inline]] inline void reset_thread_state(machine& m) noexcept {
  *m.exceptions = {};
  *m.error_number = 0;
  platform::weft_set_float_mode(m.float_mode);
}

[[gnu::always_inline]] inline machine& get_machine_after_body() noexcept {
  machine* const m = this_machine();
  if (m == nullptr) [[unlikely]] {
    platform::refuse_forked_child();
    fatal("a goroutine returned from exit");
  }
  return *m;
}

/// `self` has ended, or is a task that releases its stack. Returns the goroutine to run next, or null for the
/// scheduler.
[[gnu::always_inline]] inline goroutine* finish_run(machine& m, processor* p, goroutine& self) noexcept {
  const bool can_pick = p != nullptr && m.thread_lock_count == 0 && !sanitizer_follows_switches;
  if (m.releases_stack_at != nullptr) {
    report_done_count(self, 0);
    note_stack_release(self, p);
    return can_pick ? pick_next(*p) : nullptr;
  }
  count_end(p, self);
  if (can_pick) [[likely]] {
    return pick_successor(*p, self);
  }
  report_end(self);
  return nullptr;
}

/// Makes `next` the running goroutine with no switch at all, if it can begin on the stack that `self` is done with.
[[gnu::always_inline]] inline bool try_run_on_same_stack(machine& m, processor* p, goroutine& self,
                                                         goroutine& next) noexcept {
  if (&next == &self) [[unlikely]] {  // A task that was woken before it had parked.
    m.releases_stack_at = nullptr;
  } else if (takes_over_stack(next, self)) {
    next.context.store(nullptr, std::memory_order_relaxed);
    next.running_on = self.running_on;
    release_goroutine(m, p, self);
  } else {
    return false;
  }
  begin_run(m, next);
  return true;
}

[[noreturn, gnu::always_inline]] inline void leave_stack_for_good(machine& m, processor* p, goroutine& self,
                                                                  goroutine* next) noexcept {
  resume_point target = nullptr;
  const bool is_direct = next != nullptr && prepare_resume(m, *p, *next, target);
  leave_stack(*self.running_on);
  if (is_direct) {
    free_goroutine(m, p, self);
  } else {
    m.unready = next;
    m.ended = &self;
    target = head_for_scheduler(m);
  }
  switch_context(m, m.last_context, target);
  std::unreachable();
}

[[gnu::always_inline]] inline void launch(goroutine& g, const void* site) noexcept {
  race_release_if_seen(&g);
  const nonpreemptible_section scope;
  if (scope.p != nullptr) [[likely]] {
    origin_of(g) = {.site = site, .parent = scope.p->mode == delivery::hand_off ? scope.m->current->id : 0};
    g.id = take_id(*scope.p);
    note_runnable(g, trace_kind::create);
    scope.p->started.increment();
    deliver(*scope.m, *scope.p, g);
  } else {
    origin_of(g) = {.site = site,
                    .parent = scope.m != nullptr && scope.m->current != nullptr ? scope.m->current->id : 0};
    g.id = counts.next_id.fetch_add(1, std::memory_order_relaxed);
    note_runnable(g, trace_kind::create);
    counts.started.fetch_add(1, std::memory_order_release);
    enqueue_globally(nullptr, g, sysmon::is_this_thread() ? queue_class::woken : queue_class::normal);
  }
}

[[gnu::noinline]] void launch_beside_bubbles(goroutine& g, const void* site) noexcept {
  if (bubble_member* const parent = find_own_member()) {
    parent->adopt(g);
  }
  launch(g, site);
  reach_scheduling_point();
}

}  // namespace

std::uint64_t live_goroutines() noexcept {
  // Ends first: each one that is counted has its start counted too.
  std::uint64_t alive = 0 - counts.ended.load(std::memory_order_acquire);
  for (const processor* p : sched.get_processors()) {
    alive -= p->ended.read();
  }
  return alive + goroutines_started();
}

std::uint64_t goroutines_started() noexcept {
  std::uint64_t started = counts.started.load(std::memory_order_acquire);
  for (const processor* p : sched.get_processors()) {
    started += p->started.read();
  }
  return started;
}

stack_class stack_class_for_request(std::size_t bytes) {
  if (bytes > largest_stack) {
    throw_panic("weft: stack size is above the limit of 1 GiB");
  }
  return class_for(bytes);
}

closure_storage& reserve_goroutine(const go_options* options) {
  if (options != nullptr) {
    return reserve_with_options(*options);
  }
  goroutine* const g = take_descriptor();
  if (g == nullptr) [[unlikely]] {
    throw std::bad_alloc();
  }
  const machine* const m = this_machine();
  g->set_priority(m != nullptr && m->current != nullptr ? m->current->get_priority() : priority::normal);
  return *g;
}

void abandon_goroutine(closure_storage& reserved) noexcept {
  auto& g = static_cast<goroutine&>(reserved);
  delete_extras(g);
  const nonpreemptible_section scope;
  free_descriptor(scope.p, g);
}

void launch_goroutine(closure_storage& reserved, closure_runner run, completion* listener, const void* site) noexcept {
  auto& g = static_cast<goroutine&>(reserved);
  g.run = run;
  std::atomic_ref(g.listener).store(listener, std::memory_order_relaxed);
  if (are_labels_used.load(std::memory_order_relaxed)) [[unlikely]] {
    inherit_labels(g);
  }
  if (bubbles_exist()) {
    launch_beside_bubbles(g, site);
  } else {
    launch(g, site);
  }
}

void start_goroutine(void (*run)(closure_storage&), void* pointer) noexcept {
  goroutine* const g = take_descriptor();
  if (g == nullptr) {
    fatal("out of memory: cannot start the goroutine of a timer");
  }
  ::new (static_cast<void*>(g->bytes)) void*(pointer);
  g->set_priority(priority::normal);
  launch_goroutine(*g, run, nullptr, __builtin_return_address(0));
}

bool start_service_goroutine(closure_runner run) noexcept {
  goroutine* const g = take_descriptor();
  if (g == nullptr) {
    return false;
  }
  launch_service_goroutine(*g, run);
  return true;
}

void launch_service_goroutine(closure_storage& reserved, closure_runner run) noexcept {
  auto& g = static_cast<goroutine&>(reserved);
  g.run = run;
  std::atomic_ref(g.listener).store(&service_mark, std::memory_order_relaxed);
  g.set_priority(priority::normal);
  origin_of(g) = {};
  g.id = counts.next_id.fetch_add(1, std::memory_order_relaxed);
  const nonpreemptible_section scope;
  note_runnable(g, trace_kind::create);
  enqueue_globally(scope.p, g, queue_class::woken);
}

void free_goroutine(machine& m, processor* p, goroutine& ended) noexcept {
  if (p != nullptr) {
    p->stacks.give(*ended.running_on);
  } else {
    give_shared_stack(*ended.running_on);
  }
  release_goroutine(m, p, ended);
}

void goroutine_main(void* thread) noexcept {
  auto* m = static_cast<machine*>(thread);
  tell_sanitizers_of_start(*m);
  for (;;) {
    goroutine& self = *m->current;
    reset_thread_state(*m);
    m->ownership.leave();

    run_body(self);

    m = &get_machine_after_body();
    processor* const p = m->ownership.enter();
    goroutine* const next = finish_run(*m, p, self);
    if (next == nullptr || !try_run_on_same_stack(*m, p, self, *next)) {
      leave_stack_for_good(*m, p, self, next);
    }
  }
}

}  // namespace weft::detail

namespace weft {

void goexit() {
  if (detail::this_machine() != nullptr) {
    throw detail::goexit_signal();
  }
  detail::note_thread_exit();
  detail::platform::exit_thread();
}

std::uint64_t goroutine_id() noexcept {
  const detail::machine* const m = detail::this_machine();
  return m != nullptr ? m->current->id : 0;
}

int num_goroutines() noexcept {
  return static_cast<int>(std::clamp<std::uint64_t>(detail::live_goroutines(), 1, std::numeric_limits<int>::max()));
}

}  // namespace weft
