// Goroutines that never let go of their thread, and how many threads they may have.
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <vector>

#include "sched/locked_scheduler.hpp"
#include "support/build.hpp"
#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::test;

/// Makes no call.
[[noreturn]] void count_for_ever(std::atomic<long>& counter) {
  for (long n = 1;; ++n) {
    counter.store(n, std::memory_order_relaxed);
  }
}

/// From a goroutine.
void await_progress(const std::atomic<long>& counter) {
  for (const long before = counter; counter == before;) {
    weft::sleep(1ms);
  }
}

/// A thread that only computes sleeps only when it is stopped.
long times_this_thread_slept() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

void starvation() {
  static std::atomic<long> loops{0};
  static std::atomic<long> rallies{0};
  weft::run([] {
    const weft::chan<void> ball;
    weft::go([] { count_for_ever(loops); });
    weft::go([ball] {
      while (ball.recv()) {
      }
    });
    weft::go([ball] {
      for (;; ++rallies) {
        ball.send();
      }
    });
    for (int round = 0; round < 3; ++round) {
      for (int i = 0; i < 10; ++i) {
        weft::sleep(1ms);
      }
      await_progress(loops);
      await_progress(rallies);
    }
  });
}

void masked_stop_signal() {
  static std::atomic<long> loops{0};
  weft::go([] {
    sigset_t all;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    count_for_ever(loops);
  });
  weft::run([] {
    for (int i = 0; i < 10; ++i) {
      await_progress(loops);
    }
  });
}

void many_endless_loops() {
  static std::array<std::atomic<long>, 24> loops{};
  weft::run([] {
    for (std::atomic<long>& counter : loops) {
      weft::go([&counter] { count_for_ever(counter); });
    }
    require(wait_until([] { return std::count(loops.begin(), loops.end(), 0) == 0; }, 5ms), "all to start");
    const std::vector<long> before(loops.begin(), loops.end());
    const auto all_moved = [&] { return std::ranges::equal(loops, before, std::not_equal_to<long>()); };
    require(wait_until(all_moved, 5ms), "all to go on");
  });
}

void two_loops_on_one_p_take_turns() {
  std::atomic<int> stopped{0};
  weft::wait_group group;
  for (int i = 0; i < 2; ++i) {
    group.go([&] {
      for (const long before = times_this_thread_slept(); times_this_thread_slept() < before + 3;) {
        compute_for(1ms);
      }
      for (++stopped; stopped != 2;) {
      }
    });
  }
}

void no_stop_signal() {
  starvation();
  struct sigaction action = {};
  ::sigaction(SIGURG, nullptr, &action);
  require(action.sa_handler == SIG_DFL, "no handler for SIGURG");
}

void no_interrupted_call() {
  std::atomic<long> stops{0};
  weft::wait_group group;
  for (int i = 0; i < 8; ++i) {
    group.go([&, i] {
      const int poller = ::epoll_create1(0);
      for (int round = 0; round < 4 || stops < 20; ++round) {
        const long before = times_this_thread_slept();
        compute_for(i % 2 == 0 ? 15ms : 3ms);
        stops += times_this_thread_slept() - before;
        // Many short calls, which a stop that is on its way must fall between.
        for (int call = 0; call < 20; ++call) {
          const timespec pause{0, 20'000};
          epoll_event event{};
          require(::nanosleep(&pause, nullptr) == 0, "nanosleep to succeed");
          require(::poll(nullptr, 0, call == 0 ? 1 : 0) == 0, "poll to succeed");
          require(::epoll_wait(poller, &event, 1, call == 1 ? 1 : 0) == 0, "epoll_wait to succeed");
          compute_for(50us);
        }
      }
      ::close(poller);
    });
  }
}

/// Goroutines are stopped in the middle of `step`, while others want its locks, and threads have to be made.
void preempt_inside(void (*step)()) {
  std::atomic<int> busy{4};
  weft::wait_group group;
  group.go([&] {
    while (busy != 0) {
      weft::sleep(1ms);
      step();
    }
  });
  for (int i = 0; i < 4; ++i) {
    group.go([&] {
      repeat_for(35ms, step);
      --busy;
    });
  }
}

void use_malloc() {
  void* const block = std::malloc(5000);  // Too large for the thread's own cache.
  asm volatile("" : : "r"(block) : "memory");
  std::free(block);
}

void use_stdio() {
  static std::FILE* const sink = std::fopen("/dev/null", "w");
  require(std::fprintf(sink, "%f", 0.5) == 8, "fprintf to succeed");
}

void use_unwinder() {
  require(weft::recover([] { weft::panic("thrown"); }).has_value(), "a panic");
}

void use_loader() {
  void* const library = ::dlopen("libresolv.so.2", RTLD_NOW);  // A part of the C library that is not loaded yet.
  require(library != nullptr, "dlopen to succeed");
  ::dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return 0; }, nullptr);
  ::dlclose(library);
}

/// Prints the most threads that the process had.
void thousand_busy() {
  std::atomic<int> left{1000};
  weft::go([&] {
    for (int i = 0; i < 1000; ++i) {
      weft::go([&, i] {
        compute_for(i % 10 == 0 ? 21ms : 100us);
        --left;
      });
    }
  });
  long most = 0;
  const auto done = [&] {
    most = std::max(most, status_field("Threads"));
    return left == 0;
  };
  require(wait_until(done, 5ms), "all to finish");
  std::printf("%ld\n", most);
}

void spare_threads_are_reused() {
  constexpr int rounds = 30;
  std::vector<pid_t> threads(std::size_t{4} * rounds);
  for (auto next = threads.begin(); next != threads.end();) {
    weft::wait_group group;
    for (int i = 0; i < 4; ++i) {
      group.go([thread = next++] { *thread = ::gettid() + ::usleep(1000); });
    }
  }
  std::ranges::sort(threads);
  require(std::unique(threads.begin(), threads.end()) - threads.begin() < 15, "few threads");
}

/// Returns the most that were blocked at once.
int block_briefly(int goroutines) {
  std::mutex lock;
  int inside = 0;
  int most = 0;
  const auto count = [&](int change) {
    const std::scoped_lock hold(lock);
    most = std::max(most, inside += change);
  };
  weft::wait_group group;
  for (int i = 0; i < goroutines; ++i) {
    group.go([&, i] {
      count(1);
      static_cast<void>(i % 2 == 0 ? ::usleep(3000) : weft::blocking([] { return ::usleep(3000); }));
      count(-1);
    });
  }
  group.wait();
  return most;
}

/// Each keeps a thread until all have started.
void meet_on_threads(int goroutines, const std::function<void()>& meanwhile = [] {}) {
  pthread_barrier_t meeting;
  ::pthread_barrier_init(&meeting, nullptr, static_cast<unsigned>(goroutines));
  weft::wait_group group;
  for (int i = 0; i < goroutines; ++i) {
    group.go([&] { ::pthread_barrier_wait(&meeting); });
  }
  meanwhile();
}

void work_queues_at_the_thread_limit() {
  weft::set_max_threads(3);
  require(block_briefly(30) <= 3, "the limit to hold");
  meet_on_threads(6, [] {
    ::usleep(20'000);
    weft::set_max_threads(6);
  });
}

void one_thread_is_enough() {
  weft::set_max_threads(1);
  weft::run([] {
    require(block_briefly(4) == 1, "the limit to hold");
    weft::wait_group group;
    group.go([] { compute_for(25ms); });
    group.go([] { weft::sleep(1ms); });
  });
}

/// More goroutines compute than there can be threads. Sleepers, yields and new short goroutines still run.
void run_beside_endless_loops() {
  std::atomic<bool> is_stopped{false};
  weft::wait_group loops;
  for (int index = 0; index < 40; ++index) {
    loops.go([&] {
      while (!is_stopped) {
      }
    });
  }
  const auto is_deferring = [] { return !weft::detail::shared_state.deferred.items.empty(); };
  require(wait_until(is_deferring, [] { weft::sleep(1ms); }), "some loops to be deferred");
  for (int round = 0; round < 3; ++round) {
    weft::wait_group short_jobs;
    for (int index = 0; index < 5; ++index) {
      short_jobs.go([] { weft::sleep(1ms); });
    }
    weft::yield();
  }
  is_stopped = true;
}

void endless_loops_at_the_thread_limit() {
  weft::set_max_threads(8);
  weft::run(run_beside_endless_loops);
}

void thread_limit_exhausted() {
  weft::set_max_threads(3);
  meet_on_threads(4, [] {
    ::sleep(1);
    const long before = context_switches();
    ::sleep(2);
    require(context_switches() - before < 1000, "sysmon to look only every 10 ms");
  });
}

void set_thread_stack_size(std::size_t bytes) {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, bytes);
  require(::pthread_setattr_default_np(&attributes) == 0, "a new default");
  ::pthread_attr_destroy(&attributes);
}

void refuse_threads() { set_thread_stack_size(std::size_t{1} << 60U); }

void threads_refused_for_a_while() {
  weft::run([] {});
  refuse_threads();
  block_briefly(10);
  meet_on_threads(10, [] {
    ::usleep(20'000);
    set_thread_stack_size(std::size_t{1} << 20U);
  });
}

void endless_loops_when_threads_are_refused() {
  meet_on_threads(8);
  refuse_threads();
  weft::run(run_beside_endless_loops);
}

void threads_refused_for_good() {
  weft::run([] {});
  refuse_threads();
  meet_on_threads(10);
}

void threads_refused_from_the_start() {
  refuse_threads();
  weft::run([] {});
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"starvation", starvation},
                          {"masked_stop_signal", masked_stop_signal},
                          {"many_endless_loops", many_endless_loops},
                          {"two_loops_on_one_p_take_turns", two_loops_on_one_p_take_turns},
                          {"no_stop_signal", no_stop_signal},
                          {"no_interrupted_call", no_interrupted_call},
                          {"inside_malloc", [] { preempt_inside(use_malloc); }},
                          {"inside_stdio", [] { preempt_inside(use_stdio); }},
                          {"inside_unwinder", [] { preempt_inside(use_unwinder); }},
                          {"inside_loader", [] { preempt_inside(use_loader); }},
                          {"thousand_busy", thousand_busy},
                          {"spare_threads_are_reused", spare_threads_are_reused},
                          {"work_queues_at_the_thread_limit", work_queues_at_the_thread_limit},
                          {"one_thread_is_enough", one_thread_is_enough},
                          {"endless_loops_at_the_thread_limit", endless_loops_at_the_thread_limit},
                          {"endless_loops_when_threads_are_refused", endless_loops_when_threads_are_refused},
                          {"thread_limit_exhausted", thread_limit_exhausted},
                          {"threads_refused_for_a_while", threads_refused_for_a_while},
                          {"threads_refused_for_good", threads_refused_for_good},
                          {"threads_refused_from_the_start", threads_refused_from_the_start},
                      });
}
