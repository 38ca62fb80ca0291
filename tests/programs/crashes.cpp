// Programs that end with a report. They are outside weft's namespace, whose frames a traceback hides.
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include <weft/diag.hpp>
#include <weft/os/file.hpp>
#include <weft/weft.hpp>

#include "support/scenario.hpp"

namespace app {

using namespace std::chrono_literals;

// After a call, this keeps the caller's frame on the stack.
#define STAY() asm volatile("" ::: "memory")

int* volatile nowhere = nullptr;
int* volatile unmapped = reinterpret_cast<int*>(0x40000);

[[gnu::noinline]] void await_mail(const weft::chan<int>& mail) {
  static_cast<void>(mail.recv());
  STAY();
}

void until_shown(const char* text) {
  while (weft::diag::all_stacks().find(text) == std::string::npos) weft::sleep(1ms);
}

[[gnu::noinline]] void start_bystander() {
  weft::go({.name = "post \"office\"\n"}, [] { await_mail(weft::chan<int>()); });
  until_shown("[chan receive");
}

[[gnu::always_inline]] inline void check_balance(int balance) {
  if (balance < 0) throw std::runtime_error("overdrawn");
}

[[gnu::noinline]] void withdraw(int amount) {
  STAY();
  check_balance(10 - amount);
}

volatile int too_much = 11;

void in_main_goroutine(void (*body)()) {
  weft::run([body] {
    start_bystander();
    body();
    weft::sleep(1h);
  });
}

[[gnu::noinline]] void start_teller() {
  weft::go({.name = "teller"}, [] {
    const weft::defer say{[] { std::puts("unwound"); }};
    withdraw(too_much);
  });
}

void through_group() {
  weft::task_group group;
  group.go([] {
    withdraw(too_much);
    STAY();
  });
  group.wait();
}

void after_an_earlier_throw() {
  // The second exception gets the address of the first, and must not get its stack.
  static_cast<void>(weft::recover(through_group));
  std::rethrow_exception(std::make_exception_ptr(std::runtime_error("second")));
}

[[gnu::noinline]] void promise_nothing() noexcept {
  withdraw(too_much);
  STAY();
}

__attribute__((noinline, no_sanitize("undefined"))) void write_to(int* address) { *address = 1; }

__attribute__((noinline, no_sanitize("undefined"))) void divide() { too_much = too_much / (too_much - 11); }

__attribute__((noinline, no_sanitize("undefined"))) void call_nothing() {
  reinterpret_cast<void (*)()>(nowhere)();
  STAY();
}

[[gnu::noinline]] void descend(int depth) {
  if (depth != 0)
    descend(depth - 1);
  else
    withdraw(too_much);
  STAY();
}

[[gnu::noinline]] void unlock_twice() {
  weft::mutex lock;
  lock.unlock();
  STAY();
}

void with_corrupt_heap() {
  // Every free list now leads nowhere, and so does the top of the arena.
  std::array<char* volatile, 256> blocks{};
  const auto size_of = [](std::size_t i) { return 16 * (i + 1); };
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = static_cast<char*>(std::malloc(size_of(i)));
  for (char* const block : blocks) std::free(block);
  for (std::size_t i = 0; i < blocks.size(); ++i) std::memset(blocks[i] - 8, 0x41, size_of(i) + 32);
  write_to(nowhere);
}

void two_at_once() {
  static std::atomic<int> arrived{0};
  for (int i = 0; i < 2; ++i) {
    weft::go([] {
      for (++arrived; arrived < 2;) {
      }
      write_to(nowhere);
    });
  }
}

std::atomic<int> busy{0};

[[gnu::noinline]] void spin() {
  for (++busy; busy != 0;) {
  }
}

[[gnu::noinline]] void block_unannounced() {
  ++busy;
  while (busy != 0) ::pause();
}

void quit() {
  static weft::mutex held;
  held.lock();
  weft::go([] { held.lock(); });
  weft::go([] { weft::sleep(1h); });
  weft::go([] {
    const weft::thread_lock pinned;
    weft::wait_group never;
    never.add();
    never.wait();
  });
  weft::go(spin);
  weft::go(block_unannounced);
  for (const char* state : {"sync.Mutex.Lock", "[sleep", "sync.WaitGroup.Wait", "[syscall"}) until_shown(state);
  while (busy != 2) weft::sleep(1ms);
  ::kill(::getpid(), SIGQUIT);
}

void own_handler() {
  std::signal(SIGSEGV, [](int) { ::_exit(7); });
  weft::run([] { write_to(nowhere); });
}

void deadlock() {
  weft::run([] {
    start_bystander();
    await_mail(nullptr);
  });
}

void deadlock_while_recording() {
  const auto profile = weft::diag::start_cpu_profile(weft::io::discard()).value();
  const auto trace = weft::diag::start_trace(weft::io::discard(), {.buffer_bytes = 0}).value();
  deadlock();
}

/// Only the tracer's thread wakes the goroutine, some time after each has gone to sleep.
void woken_by_trace_writer() {
  struct signalling_writer {
    void write(std::string_view /*data*/) const { static_cast<void>(writes.try_send(1)); }
    weft::chan<int> writes;
  };
  const weft::chan<int> writes(1);
  const auto trace = weft::diag::start_trace(signalling_writer{writes}, {.buffer_bytes = 0}).value();
  weft::run([&] {
    for (int i = 0; i < 20; ++i) {
      weft::diag::log("event");
      await_mail(writes);
    }
  });
}

void proven_leaks() {
  weft::go([] { await_mail(nullptr); });
  until_shown("(nil chan)");
  std::string profile;
  weft::diag::write_leak_profile(profile, 1h, 1).value();
  std::fputs(profile.c_str(), stdout);
  weft::exit(0);
}

void crash_output() {
  using weft::diag::set_crash_output;
  weft::test::require(!set_crash_output(weft::os::open("/dev/null").value()), "an error for a read-only file");
  set_crash_output(weft::os::standard_error()).value();
  set_crash_output({}).value();
  set_crash_output(weft::os::open("/proc/self/fd/1", O_WRONLY | O_APPEND).value()).value();
  write_to(nowhere);
}

void scheduler_trace() {
  weft::run([] {
    start_bystander();
    weft::sleep(150ms);
  });
}

}  // namespace app

int main(int argc, char** argv) {
  using namespace app;
#define IN_MAIN(statement) \
  [] {                     \
    in_main_goroutine([] { \
      statement;           \
      STAY();              \
    });                    \
  }
  return weft::test::run_scenario(
      argc, argv,
      {{"panic", IN_MAIN(start_teller())},
       {"through_run", IN_MAIN(withdraw(too_much))},
       {"through_group", IN_MAIN(through_group())},
       {"through_segment", IN_MAIN(weft::with_stack(1 << 20, [] { descend(1); }))},
       {"after_an_earlier_throw", IN_MAIN(after_an_earlier_throw())},
       {"noexcept", IN_MAIN(promise_nothing())},
       {"deep", IN_MAIN(descend(1000))},
       {"overflow", IN_MAIN(weft::go([] { descend(-1); }))},
       {"fatal", IN_MAIN(unlock_twice())},
       {"null", IN_MAIN(static_cast<void>(weft::recover([] { write_to(nowhere); })))},
       {"wild", IN_MAIN(write_to(unmapped))},
       {"divide", IN_MAIN(divide())},
       {"call_nothing", IN_MAIN(call_nothing())},
       {"abort", IN_MAIN(std::abort())},
       {"on_thread", IN_MAIN(std::thread(write_to, nowhere).detach())},
       {"corrupt_heap", IN_MAIN(with_corrupt_heap())},
       {"two_at_once", IN_MAIN(two_at_once())},
       {"raised_level", IN_MAIN(weft::diag::set_traceback(" ALL ").value(); unlock_twice())},
       {"quit", IN_MAIN(quit())},
       {"own_handler", own_handler},
       {"deadlock", deadlock},
       {"deadlock_while_recording", deadlock_while_recording},
       {"woken_by_trace_writer", woken_by_trace_writer},
       {"crash_output", crash_output},
       {"proven_leaks", IN_MAIN(proven_leaks())},
       {"scheduler_trace", scheduler_trace}});
}
