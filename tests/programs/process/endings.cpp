// The ways in which a process ends: by exit, by a panic, by misuse, and by deadlock.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <thread>

#include "support/build.hpp"
#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::test;

void wait_for_ever() { static_cast<void>(weft::chan<void>().recv()); }

/// For the destructor of a static.
using at_exit = weft::defer<std::function<void()>>;

/// Leaves goroutines reading a static whose destructor checks that they have stopped.
void leave_readers_running() {
  static std::atomic<long> reads{0};
  static const std::map<int, int> table{{1, 2}, {3, 4}};
  static const at_exit check{[] {
    const long before = reads;
    compute_for(2ms);
    require(reads == before, "no goroutine to run");
    std::printf("destroyed");
  }};
  const auto read = [] { reads += table.at(3); };
  weft::wait_group started;
  for (int i = 0; i < scaled(100); ++i) {
    started.add(2);
    weft::go([&started] {
      const weft::defer never_run{[] { std::printf("unwound"); }};
      started.done();
      wait_for_ever();
    });
    weft::go([&started, read, i] {
      for (started.done();; read()) {
        if (i % 2 == 0) {
          weft::yield();
        } else {
          weft::sleep(100us);
        }
      }
    });
  }
  started.wait();
  started.add(2);
  weft::go([&started, read] {
    for (started.done();; read()) {
    }
  });
  weft::go([&started, read] {
    for (started.done();; read()) {
      weft::blocking([] { ::usleep(100); });
    }
  });
  started.wait();
}

void exit_from_goroutine() {
  weft::run([] {
    leave_readers_running();
    std::exit(0);
  });
}

void exit_from_thread() {
  leave_readers_running();
  std::thread([] { std::exit(0); }).join();
}

void destructor_joins() {
  static const weft::chan<void> quit;
  static const at_exit report{[] { std::printf("joined"); }};
  static weft::wait_group group;
  static const at_exit signal{[] { quit.close(); }};
  group.go([] {
    static_cast<void>(quit.recv());
    weft::sleep(100us);
  });
}

void destructor_joins_on_goroutine() {
  destructor_joins();
  weft::run([] { std::exit(0); });
}

void destructor_waits_outside_weft() {
  weft::run([] {});
  static const at_exit wait{[] {
    std::promise<void> promise;
    std::future<void> future = promise.get_future();
    weft::go([promise = std::move(promise)]() mutable { promise.set_value(); });
    future.get();
    std::thread([] { weft::run([] { std::printf("joined"); }); }).join();
  }};
}

void destructor_polls() {
  weft::run([] {});
  static const at_exit poll{[] {
    static std::atomic<bool> done{false};
    weft::go([] { done = true; });
    require(wait_until([] { return done.load(); }), "a goroutine to run while this thread polls");
    std::printf("joined");
  }};
}

void destructor_sleeps() {
  static std::atomic<long> wake_count{0};
  static const at_exit sleep{[] {
    const long initial_count = wake_count;
    ::usleep(50'000);
    weft::sleep(50ms);
    std::thread([] { ::usleep(50'000); }).join();
    std::printf("%ld wakes", wake_count - initial_count);
  }};
  weft::go([] {
    for (;; weft::sleep(1ms)) {
      ++wake_count;
    }
  });
  require(wait_until([] { return wake_count != 0; }), "a start");
}

void destructor_needs_a_lock() {
  static std::mutex lock;
  static std::atomic<int> step{0};
  static const at_exit take{[] {
    step = 2;
    const std::scoped_lock hold(lock);
    std::printf("joined");
  }};
  weft::go([] {
    const std::scoped_lock hold(lock);
    for (step = 1; step != 2;) {
    }
  });
  require(wait_until([] { return step == 1; }), "the lock to be taken");
}

void destructor_is_the_first_use() {
  static const at_exit use{[] { weft::run([] { std::printf("joined"); }); }};
}

void exit_while_a_stopped_goroutine_prints() {
  static std::atomic<bool> printing{false};
  weft::go([] {
    for (;; printing = true) {
      std::printf("%.0s", "nothing");
      std::fflush(nullptr);
    }
  });
  require(wait_until([] { return printing.load(); }), "a start");
}

void quick_exit() {
  static const at_exit never_run{[] { std::printf("destroyed"); }};
  std::ios::sync_with_stdio(false);
  weft::run([] {
    std::cout << "stream ";
    std::printf("stdio");
    weft::exit(7);
  });
}

void uncaught_exception() {
  std::printf("last words");
  weft::go([] { throw std::runtime_error("boom"); });
  wait_for_ever();
}

void swallowed_goexit() {
  weft::run([] {
    try {
      weft::goexit();
    } catch (...) {
      std::printf("swallowed");
    }
  });
}

void deadlock_with_a_history() {
  weft::run([] {
    weft::ticker(1ms).stop();
    weft::sleep(1ms);
    weft::blocking([] { ::usleep(1000); });
    std::thread([] { weft::run([] {}); }).join();
    const weft::thread_lock pinned;
    weft::go(wait_for_ever);
    wait_for_ever();
  });
}

void deadlock_once_a_thread_ends() {
  std::thread([] { ::usleep(100'000); }).detach();
  weft::run(wait_for_ever);
}

void deadlock_of_threads() { std::thread(wait_for_ever).detach(), wait_for_ever(); }

void goexit_of_main() {
  weft::go([] {
    weft::sleep(20ms);
    std::printf("outlived main");
  });
  weft::goexit();
}

/// Each is the only thing that can wake the others, for far longer than the detector takes.
void no_false_alarm() {
  static constexpr auto delay = 120ms;
  const weft::chan<void> late;
  const auto after = [late](void (*wait)()) {
    return [late, wait] {
      wait();
      late.send();
    };
  };
  const auto pause = [] { std::this_thread::sleep_for(delay); };
  const auto sleep = [] { weft::sleep(delay); };
  const auto receive = [&] { weft::run([&] { require(late.recv(), "a value"); }); };
  for (int i = 0; i < 10; ++i) {
    weft::go(wait_for_ever);
  }
  for (void (*const wait)() : {+pause, +sleep}) {
    std::thread plain(after(wait));
    receive();
    plain.join();
    weft::go(after(wait));
    receive();
  }
  weft::go([&] { weft::blocking(after(sleep)); });
  receive();
  weft::after_func(delay, after([] {}));
  receive();
  pause();
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"return_from_main", leave_readers_running},
                          {"exit_from_goroutine", exit_from_goroutine},
                          {"exit_from_thread", exit_from_thread},
                          {"destructor_joins", destructor_joins},
                          {"destructor_joins_on_goroutine", destructor_joins_on_goroutine},
                          {"destructor_waits_outside_weft", destructor_waits_outside_weft},
                          {"destructor_polls", destructor_polls},
                          {"destructor_sleeps", destructor_sleeps},
                          {"destructor_needs_a_lock", destructor_needs_a_lock},
                          {"destructor_is_the_first_use", destructor_is_the_first_use},
                          {"exit_while_a_stopped_goroutine_prints", exit_while_a_stopped_goroutine_prints},
                          {"quick_exit", quick_exit},
                          {"uncaught_exception", uncaught_exception},
                          {"swallowed_goexit", swallowed_goexit},
                          {"nil_pointer", [] { weft::go(static_cast<void (*)()>(nullptr)); }},
                          {"nil_function", [] { weft::run(std::function<void()>()); }},
                          {"pthread_exit", [] { weft::run([] { ::pthread_exit(nullptr); }); }},
                          {"deadlock", [] { weft::run(wait_for_ever); }},
                          {"deadlock_with_a_history", deadlock_with_a_history},
                          {"deadlock_once_a_thread_ends", deadlock_once_a_thread_ends},
                          {"deadlock_of_threads", deadlock_of_threads},
                          {"goexit_of_main", goexit_of_main},
                          {"no_false_alarm", no_false_alarm},
                      });
}
