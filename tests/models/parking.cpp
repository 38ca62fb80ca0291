// Work arrives while the workers go to sleep. This is the whole scheduler, with real goroutines, but without sysmon.
#include "models/checks.hpp"
#include "platform/futex.hpp"
#include "platform/thread.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"
#include "weft/time/sleep.hpp"

namespace weft::test::model {
namespace {

using namespace std::chrono_literals;

void notify_twice() {
  detail::platform::wake_event wakeup;
  int letter = 0;
  std::atomic<bool> more{false};
  spawn([&] {
    letter = 1;
    wakeup.notify();
    more.store(true, std::memory_order_relaxed);
    wakeup.notify();
  });
  begin();
  wakeup.wait();
  expect(letter == 1, "what was written before the ring");
  while (!more.load(std::memory_order_relaxed)) {
    wakeup.wait();
  }
  settle();
}

/// Each goroutine is started just as the worker that ran the last one runs out of work.
template <int Procs>
void feed_from_a_thread() {
  start_runtime(Procs, Procs);
  std::array<milestone, 2> ran;
  begin();
  for (milestone& each : ran) {
    go([&each] { each.reach(); });
    each.await();
  }
  settle();
}

/// The first goroutine keeps its P, so the second needs the other; but its starter may count on the first's spinner.
void start_two_that_need_each_other() {
  start_runtime(2, 2);
  std::array<milestone, 2> ran;
  begin();
  for (std::size_t i = 0; i < ran.size(); ++i) {
    go([&ran, i] {
      ran.at(i).reach();
      ran.at(1 - i).await();
    });
    if (i == 0) {
      detail::platform::sleep_thread(1s);  // One departure ends it, at any moment.
    }
  }
  ran[0].await();
  ran[1].await();
}

/// The sleeper's thread gives its P up for good, so another must be told to keep the timer.
void leave_a_timer_behind() {
  start_runtime(1, 2);
  milestone woke;
  milestone sleeps;
  begin();
  go([&] {
    sleeps.reach();
    sleep(5ms);
    woke.reach();
  });
  sleeps.await();
  go([] {
    const thread_lock pinned;
    static_cast<void>(chan<void>().recv());
  });
  woke.await();
}

/// A thread that wants a P back queues for one just as the holder lets go of it.
void return_from_a_pinned_wait() {
  start_runtime(1, 2);
  std::array<milestone, 2> ran;
  begin();
  go([&] {
    const thread_lock pinned;
    go([&] { ran[0].reach(); });
    sleep(100us);
    ran[1].reach();
  });
  ran[0].await();
  ran[1].await();
  settle();
}

}  // namespace

std::vector<check> parking_checks() {
  using enum damage;
  using enum operation;
  return {
      {"parking.wake_event",
       notify_twice,
       8,
       0,
       {{relax, update, {"notify"}}, {relax, update, {"wait"}}, {force, update, {"wait"}}, {drop, wake, {"notify"}}}},
      {"parking.one_worker",
       feed_from_a_thread<1>,
       3,
       1000,
       {{drop, load, {"release_processor_if_idle|plan_sleep", "has_global_work"}},
        {drop, update, {"detach"}},
        {drop, load, {"offer_work", "size"}},
        {relax, store, {"unlock"}},
        {relax, store, {"grant"}}}},
      {"parking.two_workers", feed_from_a_thread<2>, 1, 1000},
      {"parking.spinner_passes_on",
       start_two_that_need_each_other,
       2,
       1000,
       {{drop, load, {"stop_spinning", "needs_spinning_thread"}}, {relax, load, {"stop_spinning"}}}},
      {"parking.netpoll_thread", leave_a_timer_behind, 1, 1000, {{drop, load, {"ensure_netpoll_thread", "empty"}}}},
      {"parking.returning",
       return_from_a_pinned_wait,
       1,
       1000,
       {{drop, update, {"regain_processor", "try_lock"}}, {drop, update, {"release_processor_if_idle", "notify"}}}},
  };
}

}  // namespace weft::test::model
