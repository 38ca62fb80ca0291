// The scenarios of sched/races_test.cpp. A scenario that goes wrong may never end, which is why each has a process.
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "platform/futex.hpp"
#include "runtime/supervisor.hpp"
#include "runtime/worker.hpp"
#include "sched/dispatch.hpp"
#include "sched/scheduler.hpp"
#include "support/scenario.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using weft::test::require;

void spin_for(weft::duration length) {
  for (const auto end = weft::now() + length; weft::now() < end;) {
  }
}

void await_flag(const std::atomic<bool>& flag) {
  while (!flag) {
    ::usleep(200);
  }
}

/// On one P. The sleeper's timer is due whenever it parks, so it is always the one to run next.
void due_timers() {
  weft::run([] {
    std::atomic<bool> ran{false};
    weft::go([&] { ran = true; });
    weft::go([] {});  // Moves the first into the ring.
    for (int round = 0; !ran; ++round) {
      require(round < 5000, "a goroutine in the ring runs beside one that keeps sleeping");
      spin_for(100us);
      weft::sleep(1ns);
    }
  });
}

/// On one P. Two goroutines that compute in turns make few scheduling decisions, and never run out of local work.
void slow_ticks() {
  constexpr int queued = 20;
  weft::run([] {
    std::atomic<int> ran{0};
    const weft::chan<int> turn;
    weft::wait_group partner;
    partner.go([&] {
      while (turn.recv()) {
        spin_for(300us);
      }
    });
    std::atomic<bool> all_queued{false};
    const std::jthread outsider([&] {
      for (int i = 0; i < queued; ++i) {
        weft::go([&] { ++ran; });
      }
      all_queued = true;
    });
    for (int round = 0; ran != queued; round += all_queued ? 1 : 0) {
      require(round < 20 * queued, "the backlog gets a turn by time, and not only by count");
      spin_for(300us);
      turn.send(1);
    }
    turn.close();
  });
}

/// On one P. It is lent to a woken goroutine, and the lender parks before it is stopped, so nobody asks for it back.
void abandoned_loan() {
  for (int round = 0; round < 20; ++round) {
    std::atomic<bool> borrowed{false};
    std::atomic<bool> ran{false};
    std::thread outsider([&] {
      await_flag(borrowed);
      weft::go([&] { ran = true; });
    });
    weft::run([&] {
      const weft::chan<int> wake;
      weft::wait_group borrower;
      borrower.go([&] {
        static_cast<void>(wake.recv());
        borrowed = true;
        spin_for(300us);
        while (!ran) {
          weft::yield();
        }
      });
      weft::yield();
      wake.send(1);
      while (!borrowed) {
      }
      borrower.wait();
    });
    outsider.join();
  }
}

/// On one P. A sleeper borrows it from each of a stream of short computations, and each lender has it back first.
void lenders_first() {
  weft::run([] {
    std::atomic<bool> done{false};
    std::atomic<long> progress{0};
    weft::wait_group group;
    group.go([&] {
      while (!done) {
        ++progress;
      }
    });
    group.go([&] {
      while (!done) {
        weft::sleep(100us);
      }
    });
    const auto task = [] {
      weft::wait_group child;
      child.go([] { spin_for(3ms); });
      child.wait();
    };
    for (int turn = 0; turn < 4; ++turn) {
      task();  // A goroutine that has lost its P runs on for a moment.
      task();
      const long before = progress;
      for (int tasks = 0; progress == before; ++tasks) {
        require(tasks < 300, "a preempted goroutine gets its turn among lenders");
        task();
      }
    }
    done = true;
  });
}

/// On one P. Each hand-off of the mutex begins with a loan, during which the backlog has to wait.
void turns_during_loans() {
  std::atomic<bool> done{false};
  std::atomic<int> sections{0};
  weft::mutex lock;
  weft::wait_group group;
  for (int i = 0; i < 4; ++i) {
    group.go([&] {
      for (; !done; ++sections) {
        const std::scoped_lock hold(lock);
        spin_for(16us);
      }
    });
  }
  for (int round = 0; round < 5; ++round) {
    ::usleep(5000);
    std::atomic<bool> ran{false};
    group.go([&] { ran = true; });
    for (const int before = sections; !ran; ::usleep(200)) {
      require(sections - before < 40'000 || ran, "the backlog keeps a turn that falls within a loan");
    }
  }
  done = true;
}

/// On two Ps. One of the two goroutines holds the P that is to go.
void pinned_yield() {
  for (int round = 0; round < 10; ++round) {
    weft::set_max_procs(2);
    std::atomic<int> arrived{0};
    weft::wait_group group;
    for (int i = 0; i < 2; ++i) {
      group.go([&] {
        const weft::thread_lock pinned;
        for (++arrived; weft::max_procs() != 1;) {
          weft::yield();
        }
        weft::yield();
        const weft::detail::nonpreemptible_section scope;
        require(scope.p == nullptr || scope.p->id == 0, "a yield gives up a P that is one too many");
      });
    }
    while (arrived != 2) {
      ::usleep(200);
    }
    weft::set_max_procs(1);
  }
}

/// The notification comes while the waiter is still in its lock's `unlock`, waiting there for something else.
void unlock_that_waits() {
  struct slow_lock {
    weft::chan<int> entered{1};
    weft::chan<int> may_leave;

    void lock() const {}
    void unlock() const {
      entered.send(1);
      require(may_leave.recv() == 2, "a notification does not end another wait");
    }
  };
  weft::run([] {
    const slow_lock lock;
    weft::condition_variable changed;
    weft::wait_group waiter;
    waiter.go([&] { changed.wait(lock); });
    static_cast<void>(lock.entered.recv());
    changed.notify_one();
    weft::sleep(1ms);
    lock.may_leave.send(2);
  });
}

/// A thread is slow to leave it, as one is that the kernel has not yet scheduled.
class slow_source final : public weft::detail::event_source {
 public:
  [[nodiscard]] bool is_awaited() const noexcept override { return true; }
  void poll(int /*processor_id*/) noexcept override {}
  void poll_all() noexcept override {}
  void interrupt() noexcept override { bell_.notify(); }

  [[nodiscard]] bool wait(weft::time_point deadline) noexcept override {
    require(!occupied_.exchange(true), "one thread at a time waits for events, or it could take another's interrupt");
    bell_.wait(deadline);
    ::usleep(2000);
    occupied_ = false;
    return false;
  }

 private:
  weft::detail::platform::wake_event bell_;
  std::atomic<bool> occupied_{false};
};

/// Each goroutine uses up a thread, so that the keeper is the one to be given a P, and a new thread comes meanwhile.
void two_keepers() {
  static auto* const source = new slow_source;
  weft::detail::install_event_source(*source);
  weft::detail::attend_to_events();
  const weft::chan<int> release;
  weft::wait_group group;
  for (int i = 0; i < 10; ++i) {
    ::usleep(5000);
    group.go([&] {
      const weft::thread_lock pinned;
      static_cast<void>(release.recv());
    });
  }
  release.close();
}

/// The only worker is blocked, and work has just come for it. A second supervisor stands for one that slept a minute.
void work_after_long_sleep() {
  weft::set_max_threads(1);
  std::atomic<bool> blocked{false};
  const weft::chan<int> release;
  weft::wait_group group;
  group.go([&] {
    const weft::thread_lock pinned;
    blocked = true;
    static_cast<void>(release.recv());
  });
  await_flag(blocked);
  while (!weft::detail::is_short_of_threads() || weft::detail::sched.get_busy_processor_count() != 0) {
    ::usleep(200);
  }
  group.go([] {});
  require(weft::detail::supervisor().run_round(weft::now() + 1min).work_waits, "the work is seen to wait");
  release.close();
}

std::atomic<long> steps{0};

void expect_no_more_steps() {
  const long before = steps;
  ::usleep(10'000);  // The runtime stays frozen.
  require(steps - before <= 4, "no goroutine runs beside the destructors");
}

/// The goroutines spend most of their time inside the runtime, where they cannot be stopped.
void exit_in_runtime() {
  static_cast<void>(std::atexit(expect_no_more_steps));
  for (int i = 0; i < 4; ++i) {
    weft::go([] {
      for (const weft::timer never_due = weft::after_func(1h, [] {});; ++steps) {
        never_due.reset(1h);
      }
    });
  }
  ::usleep(50'000);
}

// NOLINTNEXTLINE(misc-no-recursion)
[[gnu::noinline]] void descend_and_yield(const std::atomic<bool>& go_on) {
  weft::yield();
  if (go_on) {
    descend_and_yield(go_on);
  }
  asm volatile("");
}

/// The deepest write of each round is the switch's own, made when the thread already counts as the next goroutine's.
void overflow_in_switch() {
  weft::run([] {
    const std::atomic<bool> go_on{true};
    weft::go([&] { descend_and_yield(go_on); });
    while (go_on) {
      weft::yield();
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv,
                                  {{"due_timers", due_timers},
                                   {"slow_ticks", slow_ticks},
                                   {"abandoned_loan", abandoned_loan},
                                   {"lenders_first", lenders_first},
                                   {"turns_during_loans", turns_during_loans},
                                   {"pinned_yield", pinned_yield},
                                   {"unlock_that_waits", unlock_that_waits},
                                   {"two_keepers", two_keepers},
                                   {"work_after_long_sleep", work_after_long_sleep},
                                   {"exit_in_runtime", exit_in_runtime},
                                   {"overflow_in_switch", overflow_in_switch}});
}
