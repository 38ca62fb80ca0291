// Twins of reference/mixed.go.
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "bench.hpp"

namespace bench {
namespace {

// Has 64 clients call 8 servers, with a fresh deadline and reply channel for each call.
void requests() {
  struct call {
    integer question;
    weft::chan<integer> reply;
  };
  constexpr integer clients = 64;
  const integer rounds = scaled(10'000);
  const weft::chan<call> calls;
  for (int server = 0; server < 8; ++server) {
    weft::go([calls] {
      for (const call& c : calls) c.reply.send(c.question + 1);
    });
  }
  const weft::cancel_context root = weft::context::background().with_cancel();
  const auto timed_out = [] { weft::panic("timed out"); };
  wall_and_cpu("requests", clients * rounds, [&] {
    each(clients, [&](integer) {
      for (integer i = 0; i < rounds; ++i) {
        const weft::cancel_context ctx = root.with_timeout(1min);
        const weft::chan<integer> reply(1);
        weft::select(weft::on_send(calls, call{i, reply}, [] {}), weft::on_recv(ctx.done(), timed_out));
        weft::select(weft::on_recv(reply, [i](std::optional<integer> answer) { expect(answer.value(), i + 1); }),
                     weft::on_recv(ctx.done(), timed_out));
        ctx.cancel();
      }
    });
  });
}

// Asks 8 goroutines, takes the first answer, cancels the rest and waits for them.
void fan_out() {
  constexpr integer clients = 16;
  constexpr int width = 8;
  const integer rounds = scaled(10'000);
  wall_and_cpu("fan_out", clients * rounds, [&] {
    each(clients, [&](integer) {
      for (integer i = 0; i < rounds; ++i) {
        const weft::cancel_context ctx = weft::context::background().with_cancel();
        const weft::chan<integer> answers;
        weft::wait_group group;
        for (int asked = 0; asked < width; ++asked) {
          group.go([&, i] { weft::select(weft::on_send(answers, i, [] {}), weft::on_recv(ctx.done(), [] {})); });
        }
        expect(answers.recv().value(), i);
        ctx.cancel();
        group.wait();
      }
    });
  });
}

// Splits each step into 4 parts of about 10 microseconds, and waits for them all.
void fork_join() {
  constexpr integer parts = 4;
  const integer steps = scaled(10'000);
  std::atomic<integer> nonzero = 0;
  wall_and_cpu("fork_join", steps, [&] {
    for (integer step = 0; step < steps; ++step) {
      each(parts, [&](integer part) {
        if (scramble(static_cast<std::uint64_t>(part + 1), 7000) != 0) ++nonzero;
      });
    }
  });
  expect(nonzero, parts * steps);
}

// Sets timers of up to 10 ms, and waits until all have fired.
void timers_firing() {
  const integer n = scaled(1'000'000);
  weft::wait_group fired;
  wall_and_cpu("timers_firing", n, [&] {
    fired.add(n);
    std::uint64_t x = 1;
    for (integer i = 0; i < n; ++i) {
      x = xorshift(x);
      weft::after_func(std::chrono::microseconds(x % 10'000), [&fired] { fired.done(); });
    }
    fired.wait();
  });
}

// Has 2,000 goroutines sleep for 5 to 15 ms at a time. Only the processor time is of interest.
void sleepers() {
  constexpr integer goroutines = 2000;
  const integer rounds = scaled(50);
  cpu_per_op("sleepers", goroutines * rounds, [&] {
    each(goroutines, [&](integer g) {
      auto x = static_cast<std::uint64_t>(g + 1);
      for (integer i = 0; i < rounds; ++i) {
        x = xorshift(x);
        weft::sleep(std::chrono::microseconds(5000 + x % 10'000));
      }
    });
  });
}

// Sends values of 1 KiB through a buffered channel.
void large_messages() {
  using message = std::array<integer, 128>;
  const integer n = scaled(2'000'000);
  const weft::chan<message> items(32);
  integer sum = 0;
  wall_and_cpu("large_messages", n, [&] {
    weft::go([items, n] {
      message sent{};
      for (integer i = 0; i < n; ++i) {
        sent[static_cast<std::size_t>(i % 128)] = i;
        items.send(sent);
      }
    });
    for (integer i = 0; i < n; ++i) sum += items.recv().value()[static_cast<std::size_t>(i % 128)];
  });
  expect(sum, triangle(n));
}

// Has 4 producers and 4 consumers share 16 places under a mutex and two condition variables.
void bounded_queue() {
  constexpr integer pairs = 4;
  constexpr integer places = 16;
  const integer rounds = scaled(500'000);
  weft::mutex mutex;
  weft::condition_variable not_full;
  weft::condition_variable not_empty;
  integer held = 0;
  wall_and_cpu("bounded_queue", pairs * rounds, [&] {
    each(2 * pairs, [&](integer g) {
      const bool produces = g % 2 == 0;
      for (integer i = 0; i < rounds; ++i) {
        std::unique_lock lock(mutex);
        (produces ? not_full : not_empty).wait(lock, [&] { return held != (produces ? places : 0); });
        held += produces ? 1 : -1;
        lock.unlock();
        (produces ? not_empty : not_full).notify_one();
      }
    });
  });
  expect(held, 0);
}

// Makes round trips between a plain thread and a goroutine.
void thread_pingpong() {
  const integer n = scaled(50'000);
  const weft::chan<integer> ping;
  const weft::chan<integer> pong;
  weft::go([ping, pong] {
    for (const integer v : ping) pong.send(v + 1);
  });
  wall_and_cpu("thread_pingpong", n, [&] {
    each_thread(1, [&](integer) {
      for (integer i = 0; i < n; ++i) {
        ping.send(i);
        expect(pong.recv().value(), i + 1);
      }
    });
  });
}

// Has a plain thread start a goroutine for each job.
void thread_feed() {
  const integer n = scaled(1'000'000);
  std::vector<std::uint8_t> seen(static_cast<std::size_t>(n));
  wall_and_cpu("thread_feed", n, [&] {
    each_thread(1, [&](integer) { each(n, [&](integer i) { ++seen[static_cast<std::size_t>(i)]; }); });
  });
  for (const std::uint8_t count : seen) expect(count, 1);
}

const registration mixed_workloads{
    {"requests", requests},           {"fan_out", fan_out},
    {"fork_join", fork_join},         {"timers_firing", timers_firing},
    {"sleepers", sleepers},           {"large_messages", large_messages},
    {"bounded_queue", bounded_queue}, {"thread_pingpong", thread_pingpong},
    {"thread_feed", thread_feed},
};

}  // namespace
}  // namespace bench
