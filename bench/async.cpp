// Other workloads once more, with tasks in place of goroutines.
#include <algorithm>
#include <atomic>
#include <optional>

#include <weft/async.hpp>

#include "bench.hpp"

namespace bench {
namespace {

namespace async = weft::async;
using weft::task;

// Holds n tasks blocked on one channel, then wakes them all.
void async_parked() {
  const integer n = scaled(1'000'000);
  const weft::chan<void> gate;
  weft::wait_group started;
  weft::wait_group finished;
  const double before = footprint();
  per_op("async_parked.create", n, [&] {
    started.add(n);
    for (integer i = 0; i < n; ++i) {
      finished.go([&]() -> task<> {
        started.done();
        co_await async::recv(gate);
      });
    }
    started.wait();
  });
  weft::sleep(3s);
  report("async_parked.memory", (footprint() - before) / static_cast<double>(n), "B/goroutine");
  per_op("async_parked.wake", n, [&] {
    gate.close();
    finished.wait();
  });
}

// One round trip between two tasks, over two unbuffered channels, is one operation.
void async_pingpong() {
  const integer n = scaled(2'000'000);
  const weft::chan<integer> ping;
  const weft::chan<integer> pong;
  weft::go([ping, pong]() -> task<> {
    while (const auto v = co_await async::recv(ping)) co_await async::send(pong, *v + 1);
  });
  per_op("async_pingpong", n, [&] {
    weft::wait_group player;
    player.go([&]() -> task<> {
      for (integer i = 0; i < n; ++i) {
        co_await async::send(ping, i);
        expect((co_await async::recv(pong)).value(), i + 1);
      }
    });
    player.wait();
  });
}

task<> async_skynet_node(const weft::chan<integer>& out, integer first, integer size) {
  if (size == 1) {
    co_await async::send(out, first);
    co_return;
  }
  const integer fan = std::min<integer>(size, 10);
  const weft::chan<integer> results(static_cast<std::size_t>(fan));
  for (integer i = 0; i < fan; ++i) {
    const integer from = i * size / fan;
    const integer to = (i + 1) * size / fan;
    weft::go([up = results, start = first + from, count = to - from] { return async_skynet_node(up, start, count); });
  }
  integer sum = 0;
  for (integer i = 0; i < fan; ++i) sum += (co_await async::recv(results)).value();
  co_await async::send(out, sum);
}

// Sums 0 to n - 1 over a ten-way tree of tasks.
void async_skynet() {
  const integer n = scaled(1'000'000);
  per_op("async_skynet", n, [&] {
    const weft::chan<integer> out(1);
    weft::go([out, n] { return async_skynet_node(out, 0, n); });
    expect(out.recv().value(), triangle(n));
  });
}

void async_yield() {
  constexpr integer tasks = 100;
  const integer rounds = scaled(50'000);
  per_op("async_yield", tasks * rounds, [&] {
    each(tasks, [&](integer) -> task<> {
      for (integer i = 0; i < rounds; ++i) co_await async::yield();
    });
  });
}

void async_chan_mpmc() {
  constexpr integer pairs = 8;
  const integer n = scaled(10'000'000) / pairs;
  const weft::chan<integer> items(128);
  std::atomic<integer> total = 0;
  per_op("async_chan_mpmc", n * pairs, [&] {
    weft::go([items, n] {
      each(pairs, [&](integer) -> task<> {
        for (integer i = 0; i < n; ++i) co_await async::send(items, i);
      });
      items.close();
    });
    each(pairs, [&](integer) -> task<> {
      integer sum = 0;
      while (const auto v = co_await async::recv(items)) sum += *v;
      total += sum;
    });
  });
  expect(total, pairs * triangle(n));
}

void async_mutex_contended() {
  constexpr integer tasks = 64;
  const integer rounds = scaled(20'000'000) / tasks;
  weft::mutex mutex;
  integer count = 0;
  per_op("async_mutex_contended", tasks * rounds, [&] {
    each(tasks, [&](integer) -> task<> {
      for (integer i = 0; i < rounds; ++i) {
        const auto lock = co_await async::unique_lock(mutex);
        ++count;
      }
    });
  });
  expect(count, tasks * rounds);
}

void async_rwmutex_read_mostly() {
  constexpr integer tasks = 16;
  const integer rounds = scaled(1'000'000);
  weft::shared_mutex mutex;
  integer a = 0;
  integer b = 0;
  per_op("async_rwmutex_read_mostly", tasks * rounds, [&] {
    each(tasks, [&](integer) -> task<> {
      for (integer i = 0; i < rounds; ++i) {
        if (i % 1000 == 0) {
          const auto lock = co_await async::unique_lock(mutex);
          ++a;
          ++b;
        } else {
          const auto lock = co_await async::shared_lock(mutex);
          expect(a, b);
        }
      }
    });
  });
}

void async_fan_out() {
  constexpr integer clients = 16;
  constexpr int width = 8;
  const integer rounds = scaled(10'000);
  wall_and_cpu("async_fan_out", clients * rounds, [&] {
    each(clients, [&](integer) -> task<> {
      for (integer i = 0; i < rounds; ++i) {
        const weft::cancel_context ctx = weft::context::background().with_cancel();
        const weft::chan<integer> answers;
        weft::wait_group group;
        for (int asked = 0; asked < width; ++asked) {
          group.go([&]() -> task<> {
            co_await async::select(weft::on_send(answers, i, [] {}), weft::on_recv(ctx.done(), [] {}));
          });
        }
        expect((co_await async::recv(answers)).value(), i);
        ctx.cancel();
        co_await async::wait(group);
      }
    });
  });
}

void async_select_timeout() {
  const integer n = scaled(1'000'000);
  const weft::chan<integer> items;
  integer sum = 0;
  per_op("async_select_timeout", n, [&] {
    weft::go([items, n]() -> task<> {
      for (integer i = 0; i < n; ++i) co_await async::send(items, i);
    });
    each(1, [&](integer) -> task<> {
      for (integer i = 0; i < n; ++i) {
        co_await async::select(weft::on_recv(items, [&](std::optional<integer> v) { sum += v.value(); }),
                               weft::on_timeout(1min, [] { weft::panic("timed out"); }));
      }
    });
  });
  expect(sum, triangle(n));
}

void async_sleepers() {
  constexpr integer tasks = 2000;
  const integer rounds = scaled(50);
  cpu_per_op("async_sleepers", tasks * rounds, [&] {
    each(tasks, [&](integer g) -> task<> {
      auto x = static_cast<std::uint64_t>(g + 1);
      for (integer i = 0; i < rounds; ++i) {
        x = xorshift(x);
        co_await async::sleep(std::chrono::microseconds(5000 + x % 10'000));
      }
    });
  });
}

const registration async_workloads{
    {"async_yield", async_yield},
    {"async_chan_mpmc", async_chan_mpmc},
    {"async_mutex_contended", async_mutex_contended},
    {"async_rwmutex_read_mostly", async_rwmutex_read_mostly},
    {"async_fan_out", async_fan_out},
    {"async_select_timeout", async_select_timeout},
    {"async_sleepers", async_sleepers},
    {"async_parked", async_parked},
    {"async_pingpong", async_pingpong},
    {"async_skynet", async_skynet},
};

}  // namespace
}  // namespace bench
