#include "runtime/thread_shortage.hpp"

#include <algorithm>

#include "base/crash.hpp"
#include "base/sanitizer.hpp"
#include "base/text_buffer.hpp"
#include "runtime/worker.hpp"
#include "sched/locked_scheduler.hpp"
#include "sched/notify.hpp"

namespace weft::detail {
namespace {

/// The functions of the goroutines that have used up a slice and have not waited since.
admission_gate::function_list list_long_functions() noexcept {
  const race_blind blind;
  admission_gate::function_list functions{};
  auto end = functions.begin();
  for (const machine* m = sched.get_first_machine(); m != nullptr && end != functions.end(); m = m->next_machine) {
    if (m->notes.finished_slice_count != 0 && m->notes.run == m->runs.read()) {
      const goroutine* const g = peek(m->current);
      if (g != nullptr && std::find(functions.begin(), end, peek(g->run)) == end) {
        *end++ = peek(g->run);
      }
    }
  }
  return functions;
}

/// A periodic task, since standard error may block.
bool print_shortage_warning() noexcept {
  constinit static bool is_printed = false;
  if (!std::exchange(is_printed, true)) {
    write_to_standard_error(
        "weft: goroutines have waited 10 seconds for a thread. Each goroutine that computes without waiting keeps one, "
        "and no more can be started: call weft::yield in long loops, or raise set_max_threads or the system's limit\n");
  }
  return false;
}

}  // namespace

void thread_shortage::update_gate(time_point time) noexcept {
  admission_gate& gate = shared_state.gate;
  gate_level level =
      choose_gate_level(gate.get_level(), get_available_thread_count(), get_reserved_thread_count(get_max_threads()));
  if (level != gate_level::open && (gate.is_open() || time - listed_at_ >= urgent_delay)) {
    long_functions_ = list_long_functions();
    listed_at_ = time;
  }
  if (long_functions_.front() == nullptr) {
    level = gate_level::open;
  }
  const bool has_relaxed = (level != gate_level::open || !gate.is_open()) && gate.update(level, long_functions_);
  if ((has_relaxed || gate.is_open()) && !shared_state.deferred.items.empty()) {
    goroutine_list deferred;
    shared_state.deferred.take_all(deferred);
    shared_state.global_queue.add(queue_class::normal, 0, deferred, queue_end::front);
    offer_work();
  }
  if (gate.is_open()) {
    waiting_since_ = never;
  }
}

void thread_shortage::watch_waiting_goroutines(time_point time) noexcept {
  const bool is_waiting =
      !shared_state.deferred.items.empty() || (!shared_state.gate.is_open() && get_available_thread_count() == 0 &&
                                               (sched.has_global_work() || sched.has_stealable_work()));
  waiting_since_ = is_waiting ? std::min(waiting_since_, time) : never;
  if (is_waiting && time - waiting_since_ >= max_wait && !std::exchange(has_warned_, true)) {
    add_periodic_task(print_shortage_warning);
    request_periodic_tasks();
  }
}

void thread_shortage::report_exhaustion() noexcept {
  if (get_last_worker_start() == worker_start::refused) {
    die({"runtime: failed to create new OS thread: the process is at its limit of threads or of memory\n"
         "fatal error: thread exhaustion\n"},
        crash_scope::runtime);
  }
  die({"runtime: program exceeds ", decimal(static_cast<std::uint64_t>(get_max_threads())),
       "-thread limit\nfatal error: thread exhaustion\n"},
      crash_scope::runtime);
}

}  // namespace weft::detail
