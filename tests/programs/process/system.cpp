// weft beside the rest of the system: the environment, fork, signal handlers, and the processor when there is no work.
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "support/build.hpp"
#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/net.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::test;

void print_procs() {
  std::printf("%d", weft::max_procs());
  weft::run([] { require(weft::goroutine_id() == 1, "the first id"); });
}

void starts_at_first_use() {
  const long before = status_field("Threads");
  const weft::chan<int> buffered(1);
  buffered.send(1);
  weft::yield();
  require(weft::num_goroutines() == 1 && weft::num_cpus() > 0 && status_field("Threads") == before, "no thread");
  weft::run([] {});
  require(status_field("Threads") > before, "threads");
}

void keep_one_cpu() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
  require(::sched_setaffinity(0, sizeof one, &one) == 0, "a new affinity");
}

void default_procs_return() {
  keep_one_cpu();
  require(weft::max_procs() == 5 && weft::num_cpus() == 1, "GOMAXPROCS to count");
  require(weft::set_max_procs(100'000) == 5 && weft::max_procs() == 1024, "the most Ps");
  weft::set_default_max_procs();
  require(weft::max_procs() == 1, "the default");
}

/// Keeps the runtime awake until the default has had time to follow the affinity. Prints whether it did.
void affinity_shrinks(std::chrono::seconds timeout) {
  weft::run([] {});
  keep_one_cpu();
  weft::run([timeout] {
    for (const auto limit = weft::now() + timeout; weft::max_procs() != 1 && weft::now() < limit;) {
      weft::sleep(50ms);
    }
  });
  std::printf("%d", weft::max_procs());
}

/// Runs `body` in a child, which then exits, and returns its status.
int status_of_child(const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    body();
    std::exit(0);
  }
  int status = 0;
  require(::waitpid(child, &status, 0) == child && WIFEXITED(status), "the child to exit");
  return WEXITSTATUS(status);
}

void fork_before_first_use() {
  const auto use = [] { return weft::run([] { return weft::run([] { return 3; }); }); };
  require(status_of_child([&] { std::exit(use()); }) == 3 && use() == 3, "weft to work in both");
}

void fork_and_exec_under_load() {
  std::atomic<bool> forking{true};
  weft::wait_group load;
  for (int i = 0; i < 3; ++i) {
    load.go([&] {
      while (forking) {
        weft::run([] { compute_for(200us); });
        weft::sleep(100us);
      }
    });
  }
  const auto fork_often = [] {
    for (int i = 0; i < scaled(50); ++i) {
      require(status_of_child([] { ::execl("/bin/sh", "sh", "-c", "exit 5", nullptr); }) == 5, "exec to work");
    }
  };
  fork_often();
  weft::run(fork_often);
  weft::run([&] { weft::blocking(fork_often); });
  forking = false;
}

void fork_and_exit() {
  weft::run([] { require(status_of_child([] {}) == 0, "exit to work in a goroutine's child"); });
  require(status_of_child([] {}) == 0, "exit to work in a thread's child");
}

void use_after_fork() {
  const std::function<void()> uses[] = {
      [] { weft::go([] {}); },        [] { weft::run([] {}); },
      [] { weft::sleep(1h); },        [] { static_cast<void>(weft::chan<int>().recv()); },
      [] { weft::set_max_procs(3); }, [] { weft::after_func(1ms, [] {}); },
  };
  for (const auto& use : uses) {
    weft::run([&] { require(status_of_child(use) == 2, "a fatal error in a goroutine's child"); });
    require(status_of_child(use) == 2, "a fatal error in a thread's child");
  }
}

void set_handler(int number, void (*handler)(int, siginfo_t*, void*), int flags = 0) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  ::sigaction(number, &action, nullptr);
}

volatile char* forbidden_page() {
  return static_cast<char*>(::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void touch_forbidden_page() { *forbidden_page() = 1; }

/// As a collector's write barrier or a virtual machine's guard does.
void earlier_fault_handler_mends() {
  static std::atomic<int> faults{0};
  set_handler(SIGSEGV, [](int, siginfo_t* info, void*) {
    ++faults;
    ::mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
  });
  weft::run(touch_forbidden_page);
  weft::run(touch_forbidden_page);
  touch_forbidden_page();
  require(faults == 3, "each fault to be passed on");
}

/// As a crash reporter does.
void earlier_fault_handler_reports() {
  set_handler(
      SIGSEGV, [](int, siginfo_t*, void*) { require(::write(STDERR_FILENO, "reported", 8) == 8, "a write"); },
      static_cast<int>(SA_RESETHAND));
  weft::run(touch_forbidden_page);
}

void earlier_urgent_handler() {
  static std::atomic<int> signals{0};
  set_handler(SIGURG, [](int, siginfo_t*, void*) { ++signals; });
  weft::wait_group group;
  for (int i = 0; i < 2; ++i) {
    group.go([] { compute_for(40ms); });
  }
  group.wait();
  require(signals == 0, "none of weft's own signals");
  weft::run([] { std::raise(SIGURG); });
  std::raise(SIGURG);
  require(wait_until([] { return signals == 2; }), "the program's signals");
}

void sigwait_gets_the_signal() {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  weft::run([] {
    ::kill(::getpid(), SIGTERM);
    weft::sleep(5ms);
  });
  int number = 0;
  require(::sigwait(&wanted, &number) == 0 && number == SIGTERM, "no thread of weft's to take it");
}

void idle() {
  const weft::chan<void> never;
  weft::run([never] {
    for (int i = 0; i < 10'000; ++i) {
      weft::go([never] { static_cast<void>(never.recv()); });
    }
    weft::go([] { weft::sleep(1h); });
    weft::go([] { ::pause(); });
    weft::go([] { static_cast<void>(weft::net::listen("tcp", "127.0.0.1:0").value().accept()); });
  });
  // A thread that spins need not be switched, but then it uses the processor.
  const auto is_quiet = [] {
    const long switches = context_switches();
    const std::clock_t used = std::clock();
    ::sleep(3);
    return context_switches() - switches <= 2 && std::clock() - used < CLOCKS_PER_SEC / 100;
  };
  require(wait_until(is_quiet), "three seconds in which only this thread wakes");
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"print_procs", print_procs},
                          {"starts_at_first_use", starts_at_first_use},
                          {"default_procs_return", default_procs_return},
                          {"affinity_is_followed", [] { affinity_shrinks(40s); }},
                          {"affinity_is_ignored", [] { affinity_shrinks(4s); }},
                          {"fork_before_first_use", fork_before_first_use},
                          {"fork_and_exec_under_load", fork_and_exec_under_load},
                          {"fork_and_exit", fork_and_exit},
                          {"use_after_fork", use_after_fork},
                          {"fault", [] { weft::run(touch_forbidden_page); }},
                          {"sent_fault", [] { weft::run([] { std::raise(SIGSEGV); }); }},
                          {"earlier_fault_handler_mends", earlier_fault_handler_mends},
                          {"earlier_fault_handler_reports", earlier_fault_handler_reports},
                          {"earlier_urgent_handler", earlier_urgent_handler},
                          {"sigwait_gets_the_signal", sigwait_gets_the_signal},
                          {"idle", idle},
                      });
}
