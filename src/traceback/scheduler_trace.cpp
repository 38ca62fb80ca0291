// The figures are read with no lock, so they may not agree with each other. Fields that have no meaning in weft are
// printed as zeros, for the tools that read Go's.
#include "traceback/scheduler_trace.hpp"

#include "base/crash.hpp"
#include "base/sanitizer.hpp"
#include "base/settings.hpp"
#include "base/text_buffer.hpp"
#include "platform/process.hpp"
#include "sched/observe.hpp"
#include "sched/scheduler.hpp"
#include "traceback/inspect.hpp"

namespace weft::detail {
namespace {

std::string_view boolean(bool value) noexcept { return value ? "true" : "false"; }

void write_id(text_buffer& out, std::string_view label, std::int64_t id, std::int64_t none = 0) {
  if (id != none) {
    out << label << id;
  } else {
    out << label << "nil";
  }
}

std::int64_t id_of(const machine* m) noexcept {
  return m != nullptr ? static_cast<std::int64_t>(m->thread.load(std::memory_order_relaxed)) : 0;
}

void write_processors(text_buffer& out, std::span<processor* const> processors) {
  for (processor* const p : processors) {
    const machine* const holder = p->get_holder();
    out << "  P" << p->id << ": status=" << (holder != nullptr ? 1 : 0) << " schedtick=" << peek(p->tick)
        << " syscalltick=0";
    write_id(out, " m=", id_of(holder));
    out << " runqsize=" << p->get_stealable_count() << " gfreecnt=" << p->descriptors.size()
        << " timerslen=" << p->timers.count() << "\n";
  }
}

void write_threads(text_buffer& out, std::span<processor* const> processors) {
  for (const machine* m = sched.get_first_machine(); m != nullptr; m = m->next_machine) {
    const machine_state state = peek(m->state);
    if (state == machine_state::unused) {
      continue;
    }
    const auto held = std::ranges::find(processors, m, [](const processor* p) { return p->get_holder(); });
    const goroutine* const g = peek(m->current);
    const auto current = static_cast<std::int64_t>(g != nullptr ? peek(g->id) : 0);
    out << "  M" << id_of(m) << ":";
    write_id(out, " p=", held != processors.end() ? (*held)->id : -1, -1);
    write_id(out, " curg=", current);
    out << " mallocing=0 throwing=0 preemptoff= locks=0 dying=0 spinning=" << boolean(peek(m->spinning))
        << " blocked=" << boolean(state != machine_state::running);
    write_id(out, " lockedg=", peek(m->thread_lock_count) > (m->in_blocking_call.load() ? 1 : 0) ? current : 0);
    out << "\n";
  }
}

void write_goroutines(text_buffer& out) {
  constexpr std::array<int, 5> statuses{1, 2, 3, 4, 9};  // Go's, in the order of `goroutine_state`.
  scratch_memory memory;
  inspector glance(inspection::states);
  goroutine_view view;
  for (const goroutine* const g : list_goroutines(memory)) {
    if (glance.look_at(*g, view)) {
      out << "  G" << view.id << ": status=" << statuses[static_cast<std::size_t>(view.state)] << "("
          << (view.state == goroutine_state::waiting ? view.state_name() : "") << ")";
      write_id(out, " m=", id_of(view.thread));
      write_id(out, " lockedm=", view.locked_to_thread ? id_of(view.thread) : 0);
      out << "\n";
    }
  }
}

void write_scheduler(text_buffer& out, duration since_start, bool detailed) {
  const auto all = sched.get_processors();
  const auto processors = all.first(std::min(all.size(), static_cast<std::size_t>(sched.get_processor_count())));
  out << "SCHED " << std::chrono::floor<std::chrono::milliseconds>(since_start).count()
      << "ms: gomaxprocs=" << processors.size() << " idleprocs=" << sched.get_idle_processor_count()
      << " threads=" << platform::count_threads().value_or(0) << " spinningthreads=" << sched.get_spinning_count()
      << " needspinning=0 idlethreads=" << sched.get_idle_thread_count() << " runqueue=" << sched.get_global_count();
  if (detailed) {
    out << " gcwaiting=false nmidlelocked=0 stopwait=0 sysmonwait="
        << boolean(sysmon::shared.next_round.load() == never) << "\n";
    write_processors(out, processors);
    write_threads(out, processors);
    write_goroutines(out);
    return;
  }
  out << " [ ";
  for (const processor* const p : processors) {
    out << p->get_stealable_count() << " ";
  }
  out << "] schedticks=[ ";
  for (const processor* const p : processors) {
    out << peek(p->tick) << " ";
  }
  out << "]\n";
}

}  // namespace

scheduler_trace::scheduler_trace() noexcept
    : period_(std::chrono::milliseconds(debug_setting("schedtrace", 0))),
      detailed_(debug_setting("scheddetail", 0) > 0),
      start_(real_now()),
      due_(period_ > duration::zero() ? start_ : never) {}

time_point scheduler_trace::print_if_due() noexcept {
  if (due_ != never && real_now() >= due_ && !observers.has(observer::crash)) {
    const race_blind blind;
    std::array<char, 4096> room;
    text_buffer out(room, [](std::string_view text, void* /*unused*/) { write_to_standard_error(text); });
    write_scheduler(out, real_now() - start_, detailed_);
    out.flush();
    due_ = real_now() + period_;
  }
  return observers.has(observer::crash) ? never : due_;
}

}  // namespace weft::detail
