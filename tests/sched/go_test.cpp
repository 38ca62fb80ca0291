#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "sched/helpers.hpp"
#include "support/build.hpp"
#include "support/observe.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(Run, GivesBackTheIntOrZero) {
  EXPECT_EQ(run([] { return 7; }), 7);
  EXPECT_EQ(run([] {}), 0);
  EXPECT_EQ(run([] { return run([] { return 3; }) + 1; }), 4);
  EXPECT_EQ(run([owned = std::make_unique<int>(5)] { return *owned; }), 5);
}

TEST(Run, RethrowsAnyException) {
  on_thread_and_goroutine([] {
    EXPECT_THROW(run([] { throw std::out_of_range("far"); }), std::out_of_range);
    EXPECT_THROW(run([] { throw 5; }), int);
  });
}

TEST(Run, LeavesOtherGoroutinesRunning) {
  const chan<int> numbers;
  run([numbers] { go([numbers] { numbers.send(numbers.recv().value() + 1); }); });
  numbers.send(1);
  EXPECT_EQ(numbers.recv(), 2);
}

TEST(Run, ServesManyThreadsAtOnce) {
  std::array<std::jthread, 6> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int i = 0; i < scaled(100); ++i) {
        ASSERT_EQ(run([i] { return i; }), i);
      }
    });
  }
}

constinit std::atomic<int> plain_calls{0};
void plain_function() { ++plain_calls; }

TEST(Go, TakesFunctionsPointersAndWrappers) {
  plain_calls = 0;
  const std::function<void()> wrapped = plain_function;
  go(plain_function);
  go(&plain_function);
  go(wrapped);
  go({.name = "named"}, plain_function);
  go([count = 0]() mutable { return plain_calls += ++count; });
  run(plain_function);
  EXPECT_TRUE(wait_until([] { return plain_calls == 6; }));
}

template <std::size_t Size, std::size_t Alignment>
void expect_closure_is_kept_whole() {
  struct alignas(Alignment) payload {
    std::array<char, Size> bytes;
  } sent{};
  sent.bytes.fill('x');
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> watch = token;
  wait_group group;
  group.go([sent, token = std::move(token)] {
    yield();
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&sent) % Alignment, 0U);
    EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(sent.bytes, 'x')), Size);
  });
  group.wait();
  EXPECT_TRUE(watch.expired());
}

TEST(Go, KeepsAndThenDestroysAClosureOfAnyShape) {
  on_thread_and_goroutine([] {
    expect_closure_is_kept_whole<48, 16>();
    expect_closure_is_kept_whole<49, 1>();
    expect_closure_is_kept_whole<8, 256>();
  });
}

TEST(Go, StartsNothingIfTheClosureCannotBeCopied) {
  struct uncopyable {
    uncopyable() = default;
    uncopyable(const uncopyable& /*other*/) { throw std::length_error("no copy"); }
    void operator()() const { ADD_FAILURE(); }
  };
  on_thread_and_goroutine([] {
    const uncopyable body;
    wait_group group;
    EXPECT_THROW(group.go({.name = "a name that is long enough to allocate"}, body), std::length_error);
    EXPECT_THROW(go(body), std::length_error);
  });
}

TEST(Go, TheDestructorOfACaptureMayWait) {
  const chan<int> last_words;
  go([farewell = std::shared_ptr<void>(nullptr, [last_words](void*) { last_words.send(9); })] {});
  EXPECT_EQ(last_words.recv(), 9);
}

TEST(Go, EveryGoroutineOfABurstRunsOnce) {
  on_thread_and_goroutine([] {
    std::vector<int> runs(scaled(20'000));
    in_goroutines(static_cast<int>(runs.size()), [&](int i) { ++runs[static_cast<std::size_t>(i)]; });
    EXPECT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
  });
}

int count_leaves(int depth) {
  std::atomic<int> leaves{depth == 0 ? 1 : 0};
  in_goroutines(depth == 0 ? 0 : 4, [&](int) { leaves += count_leaves(depth - 1); });
  return leaves;
}

TEST(Go, ATreeOfGoroutinesAddsUp) {
  constexpr int depth = sanitized ? 4 : 7;
  EXPECT_EQ(count_leaves(depth), 1 << (2 * depth));
}

TEST(Go, OnOnePTheNewestRunsFirstAndTheRestInOrder) {
  const with_procs one(1);
  mutex lock;
  std::string order;
  run([&] {
    in_goroutines(5, [&](int i) {
      const std::scoped_lock hold(lock);
      order += std::to_string(i);
    });
  });
  EXPECT_EQ(order, "40123");
}

TEST(Yield, LetsEveryOtherGoroutineRun) {
  constexpr int players = sanitized ? 30 : 300;  // The latter overflow a ring.
  std::atomic<int> arrivals{0};
  run([&] {
    in_goroutines(players, [&](int) {
      for (int meeting = 1; meeting <= 2; ++meeting) {
        for (++arrivals; arrivals < meeting * players;) {
          yield();
        }
      }
    });
  });
  yield();
  EXPECT_EQ(arrivals, 2 * players);
}

TEST(Fairness, APairThatHandsOffForEverStarvesNoQueue) {
  const with_procs one(1);
  std::atomic<int> served{0};
  std::atomic<bool> playing{false};
  const chan<void> ball;
  wait_group all;
  all.go([&] {
    all.go([&] {
      while (ball.recv()) {
      }
    });
    ball.send();
    all.go([&] { ++served; });  // In the ring, once the next hand-off displaces it.
    all.go([&] {
      sleep(1ms);
      ++served;
    });
    for (playing = true; served != 3;) {
      ball.send();
    }
    ball.close();
  });
  EXPECT_TRUE(wait_until([&] { return playing.load(); }));
  all.go([&] { ++served; });  // In the global queue.
  all.wait();
}

TEST(Goexit, RunsDestructorsAndIsNoPanic) {
  std::string trail;
  const int status = run([&] {
    const defer outer{[&] { trail += "outer"; }};
    static_cast<void>(recover([&] {
      const defer inner{[&] {
        yield();
        trail += "inner ";
      }};
      goexit();
    }));
    return 1;
  });
  EXPECT_EQ(status, 0);
  EXPECT_EQ(trail, "inner outer");
}

TEST(Goexit, PassesThroughOtherStacksAndBlockingCalls) {
  std::atomic<int> unwound{0};
  in_goroutines(4, [&](int i) {
    const defer count{[&] { ++unwound; }};
    if (i == 0) {
      with_stack(1 << 16, goexit);
    } else if (i == 1) {
      on_thread_stack(goexit);
    } else if (i == 2) {
      blocking(goexit);
    } else {
      goexit();
    }
    ADD_FAILURE() << i;
  });
  EXPECT_EQ(unwound, 4);
}

#if WEFT_TEST_THREAD_EXIT
TEST(Goexit, EndsAPlainThread) {
  int unwound = 0;
  std::thread([&] {
    const defer count{[&] { ++unwound; }};
    static_cast<void>(recover(goexit));
    ADD_FAILURE();
  }).join();
  EXPECT_EQ(unwound, 1);
}
#endif

TEST(GoroutineId, IsZeroOnAThreadAndOtherwiseUniqueAndConstant) {
  EXPECT_EQ(goroutine_id(), 0U);
  constexpr int each = scaled(600);
  std::vector<std::uint64_t> ids(std::size_t{4} * each);
  in_goroutines(4, [&](int parent) {
    in_goroutines(each, [&](int child) {
      const std::uint64_t id = ids.begin()[parent * each + child] = goroutine_id();
      yield();
      EXPECT_EQ(goroutine_id(), id);
    });
  });
  std::ranges::sort(ids);
  EXPECT_NE(ids.front(), 0U);
  EXPECT_EQ(std::ranges::adjacent_find(ids), ids.end());
}

TEST(NumGoroutines, CountsThoseThatHaveNotEnded) {
  run([] {
    ASSERT_TRUE(wait_until([] { return num_goroutines() == 1; }));
    const chan<void> release;
    wait_group group;
    for (int i = 0; i < 100; ++i) {
      group.go([release] { static_cast<void>(release.recv()); });
    }
    EXPECT_EQ(num_goroutines(), 101);
    release.close();
    group.wait();
    EXPECT_EQ(num_goroutines(), 1);
  });
  EXPECT_EQ(num_goroutines(), 1);
}

}  // namespace
}  // namespace weft::test
