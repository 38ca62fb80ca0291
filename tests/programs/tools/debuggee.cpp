// Goroutines in every state, for gdb to look at once `ready_for_gdb` is called.
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string>

#include "support/observe.hpp"
#include "weft/async.hpp"
#include "weft/diag.hpp"
#include "weft/gc.hpp"
#include "weft/weft.hpp"

namespace debuggee {

using namespace std::chrono_literals;

constinit std::atomic<int> spins{0};
constinit std::mutex locked_mutex;

struct link {
  weft::gc::ptr<link> next;
  int value;
};

// Their work after the wait keeps each frame, and its variables, alive.

[[gnu::noinline]] void await_order(const weft::chan<int>& orders, int table) {
  orders.recv();
  spins += table;
}

[[gnu::noinline]] void await_lock(weft::mutex& lock) {
  const std::scoped_lock hold(lock);
  ++spins;
}

[[gnu::noinline]] void take_a_nap() {
  weft::sleep(1h);
  ++spins;
}

[[gnu::noinline]] void nap_on_a_segment() {
  weft::with_stack(100'000, take_a_nap);
  ++spins;
}

[[gnu::noinline]] void block_the_thread() {
  weft::blocking([] {
    while (::pause() != 0) {
    }
  });
  ++spins;
}

[[gnu::noinline]] void lock_standard_mutex(std::mutex& mutex) {
  const std::scoped_lock lock(mutex);
  ++spins;
}

weft::task<void> inner_task(weft::chan<void> never) { co_await weft::async::recv(never); }

weft::task<void> outer_task(weft::chan<void> never) { co_await inner_task(std::move(never)); }

[[gnu::noinline]] void ready_for_gdb() { ++spins; }

bool have_all_settled() {
  const std::string all = weft::diag::all_stacks();
  int waiting = 0;
  for (const char* const state : {"[chan receive", "[sync.Mutex.Lock", "[sleep", "[syscall"}) {
    for (std::size_t at = all.find(state); at != std::string::npos; at = all.find(state, at + 1)) {
      ++waiting;
    }
  }
  return waiting == 7;
}

[[gnu::noinline]] void stage() {
  const weft::chan<int> orders;
  const weft::chan<void> never;
  const weft::chan<int> nil = nullptr;
  const weft::chan<int> numbers(3);
  for (int i = 5; i < 9; ++i) {  // So that the buffer wraps.
    numbers.send(i);
    if (i < 7) {
      numbers.recv();
    }
  }
  numbers.close();
  const weft::receiver<int> outlet = numbers;
  weft::mutex lock;
  lock.lock();

  weft::go({.name = "the \"waiter\"\n"}, [&] { await_order(orders, 42); });
  weft::go([&] { await_lock(lock); });
  weft::go(take_a_nap);
  weft::go(nap_on_a_segment);
  weft::go(block_the_thread);
  weft::go(outer_task(never));
  weft::go([] { lock_standard_mutex(locked_mutex); });
  if (weft::test::wait_until(have_all_settled)) {
    const weft::gc::ptr<link> ring = weft::gc::make<link>(nullptr, 10);
    ring->next = weft::gc::make<link>(ring, 11);
    ready_for_gdb();
  }
  weft::exit(nil || !outlet ? 1 : 0);
}

}  // namespace debuggee

int main() {
  debuggee::locked_mutex.lock();
  weft::run(debuggee::stage);
}
