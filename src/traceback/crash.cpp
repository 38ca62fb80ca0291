// The first thread to die halts the others where they are, and prints their stacks. It may be in a signal handler, with
// the heap corrupt or its lock taken, so nothing on the way calls `malloc`. A watchdog ends a report that hangs.
#include "traceback/crash.hpp"

#include <new>

#include "base/crash.hpp"
#include "base/sanitizer.hpp"
#include "platform/context.hpp"
#include "platform/crash_signals.hpp"
#include "platform/memory.hpp"
#include "platform/modules.hpp"
#include "platform/process.hpp"
#include "platform/throw_watch.hpp"
#include "sched/observe.hpp"
#include "sched/scheduler.hpp"
#include "traceback/traceback.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds longest_silence = 20s;

/// The signal that the thread is dying of.
[[gnu::tls_model("initial-exec")]] constinit thread_local const platform::fatal_signal* cause_of_death = nullptr;

constinit std::terminate_handler earlier_terminate = nullptr;  // Written once, before ours is installed.

platform::throw_note* note_throw(const std::type_info& type) noexcept {
  auto* const site = type != typeid(goexit_signal) ? new (std::nothrow) throw_site : nullptr;
  if (site != nullptr) {
    view_caller(site->thrower);
    capture_stack(site->thrower.stack, stack_extent::both_ends);
  }
  return site;
}

/// In a bracket its stack may not be its goroutine's, so there it goes on until the next signal.
void halt_if_settled() noexcept {
  const machine* const m = this_machine();
  if (m == nullptr || m->current == nullptr || !m->ownership.is_nonpreemptible()) {
    halt_for_crash();
  }
}

void halt_other_threads() noexcept {
  observers.set(observer::crash, true);
  const time_point limit = real_now() + 1s;
  for (bool first = true, any_moving = true; any_moving && real_now() < limit; first = false) {
    any_moving = false;
    for (machine* m = sched.get_first_machine(); m != nullptr; m = m->next_machine) {
      const bool moving = m->current != nullptr && m->unwind_context.reason.load() <= suspend_reason::updating;
      if (m != this_machine() && m->state != machine_state::unused && (first || moving)) {
        const platform::thread_id thread = m->thread.load(std::memory_order_relaxed);
        if (first && moving) {
          m->unwind_context.was_blocked.store(platform::is_blocked(thread), std::memory_order_relaxed);
        }
        platform::halt_thread(thread);
        any_moving = any_moving || moving;
      }
    }
    platform::sleep_thread(200us);
  }
}

struct crash_report {
  void print() noexcept {
    const auto drain = [](std::string_view text, void* /*unused*/) {
      platform::set_crash_watchdog(longest_silence);
      write_crash_report(text);
    };
    std::array<char, 4096> room;
    text_buffer out(room, drain);
    const traceback_level level = current_traceback_level();
    traceback_writer writer(out, level >= traceback_level::system || scope == crash_scope::runtime);
    const auto write = [&](const goroutine_view& view) {
      out << "\n";
      writer.write(view);
    };

    // By now the stack of the throw has been unwound. If a group or `run` carried the exception to another goroutine,
    // that one's stack shows where it was thrown again.
    const bool has_own_report = site == nullptr || (caller.id != 0 && caller.id != site->thrower.id);
    if (site != nullptr) {
      write(site->thrower);
    }
    if (has_own_report && (caller.id != 0 || is_to_blame)) {
      write(caller);
    }
    out.flush();
    if (level >= traceback_level::all || scope != crash_scope::caller || (caller.id == 0 && site == nullptr)) {
      scratch_memory memory;
      inspector others(inspection::crash);
      goroutine_view view;
      for (const goroutine* const g : list_goroutines(memory)) {
        if (g != caller.record && others.look_at(*g, view) && (!view.is_service || level >= traceback_level::system)) {
          write(view);
        }
      }
    }
    out.flush();
  }

  crash_scope scope = crash_scope::caller;
  const throw_site* site = nullptr;
  bool is_to_blame = false;  ///< The stack is of interest even if the caller is no goroutine.
  goroutine_view caller;
};

[[noreturn]] void end_after_report() noexcept {
  if (current_traceback_level() == traceback_level::crash) {
    platform::abort_process();
  }
  std::_Exit(2);
}

void report_crash(crash_scope scope, const std::exception_ptr* exception) noexcept {
  if (platform::is_forked_child() || current_traceback_level() == traceback_level::none) {
    return;
  }
  race_blind::begin();
  platform::prepare_to_crash(halt_if_settled);
  platform::set_crash_watchdog(longest_silence);

  static crash_report report;
  report.scope = scope;
  report.site = exception != nullptr ? static_cast<const throw_site*>(platform::note_of(*exception)) : nullptr;
  report.is_to_blame = cause_of_death != nullptr ? cause_of_death->is_own : !sysmon::is_this_thread();
  view_caller(report.caller);
  if (cause_of_death != nullptr && cause_of_death->bad_call) {
    capture_stack_from(*cause_of_death->bad_call, report.caller.stack, stack_extent::both_ends);
  } else if (cause_of_death != nullptr || scope == crash_scope::runtime) {
    capture_interrupted_stack(report.caller.stack, stack_extent::both_ends);
  } else {
    capture_stack(report.caller.stack, stack_extent::both_ends);
  }
  halt_other_threads();

  // The caller's stack may be nearly full. Nothing returns to it, so a later signal may reuse the alternate one.
  constexpr std::size_t stack_bytes = 2 * symbolizer_stack;
  if (std::byte* const memory = platform::map_memory(stack_bytes)) {
    const auto finish = [](void* /*unused*/) {
      if (under_asan()) {
        __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
      }
      report.print();
      end_after_report();
    };
    if (under_asan()) {
      static void* fake_stack = nullptr;
      __sanitizer_start_switch_fiber(&fake_stack, memory, stack_bytes);
    }
    platform::weft_call_on_stack(nullptr, finish, memory + stack_bytes);
  }
  end_after_report();
}

[[gnu::noinline]] void stand_by_for_crash() noexcept {
  const unwind_context_scope here(this_machine(), suspend_reason::halted, platform::caller_registers());
  wait_for_report();
}

constexpr crash_reporter reporter_of_crashes{report_crash, stand_by_for_crash};

/// Null for a signal that Go does not make a panic of.
const char* panic_message_for(const platform::fatal_signal& signal) noexcept {
  constexpr std::uintptr_t null_page = 4096;
  switch (signal.cause) {
    case platform::signal_cause::bad_address:
      // An address that cannot exist is reported as zero, with another code.
      return signal.address < null_page && signal.code < 0x80
                 ? "runtime error: invalid memory address or nil pointer dereference"
                 : nullptr;
    case platform::signal_cause::integer_division:
      return "runtime error: integer divide by zero";
    case platform::signal_cause::float_operation:
      return "runtime error: floating point error";
    default:
      return nullptr;
  }
}

bool can_throw_from(const platform::fatal_signal& signal) noexcept {
  const machine* const m = this_machine();
  if ((m != nullptr && m->ownership.is_nonpreemptible()) ||
      this_thread_state().holds_lock.load(std::memory_order_relaxed)) {
    return false;
  }
  const std::optional<platform::code_segment> code = platform::find_code(signal.pc);
  return code && code->faults_can_throw;
}

void report_signal_of_death(const platform::fatal_signal& signal) {
  std::array<char, 256> room;
  text_buffer details(room);
  if (signal.cause == platform::signal_cause::other) {
    cause_of_death = &signal;
    details << "PC=" << hex{signal.pc} << " m=" << static_cast<int>(platform::this_thread_id())
            << " sigcode=" << signal.code;
    die({signal.name, "\n", details.text(), "\n"}, crash_scope::everyone);
  }
  details << "[signal " << signal.name << " code=" << hex{static_cast<std::uint64_t>(signal.code)}
          << " addr=" << hex{signal.address} << " pc=" << hex{signal.pc} << "]\n";
  const char* const message = panic_message_for(signal);
  if (message != nullptr && can_throw_from(signal)) {
    signal.prepare_to_throw();
    throw fault_error(message, details.text());
  }
  cause_of_death = &signal;
  if (message != nullptr) {
    die({"panic: ", message, "\n", details.text()});
  }
  std::array<char, 20> digits;
  text_buffer address(digits);
  address << hex{signal.address};
  die({"unexpected fault address ", address.text(), "\nfatal error: fault\n", details.text()}, crash_scope::runtime);
}

[[noreturn]] void on_terminate() noexcept {
  if (platform::is_forked_child()) {
    earlier_terminate();
  }
  if (const std::exception_ptr exception = std::current_exception()) {
    die_of_panic(exception);
  }
  fatal("std::terminate was called");
}

}  // namespace

void prepare_crash_reports() noexcept {
  static_cast<void>(current_traceback_level());
  if (!platform::heavy_fence_reaches_threads) {
    observers.add_inspector();  // Then only the slow paths fence, so the hot paths must always take them.
  }
  install_crash_reporter(reporter_of_crashes);
  platform::watch_throws(note_throw);
  platform::report_fatal_signals(report_signal_of_death);
  // Null stands for the C++ runtime's own handler, which is the only one that weft replaces.
  earlier_terminate = std::set_terminate(nullptr);
  std::set_terminate(earlier_terminate == std::get_terminate() ? on_terminate : earlier_terminate);
}

}  // namespace weft::detail
