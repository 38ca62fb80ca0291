#include <coroutine>
#include <stdexcept>
#include <thread>

#include "async/helpers.hpp"
#include "support/actor.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using handle = std::coroutine_handle<>;

/// An awaiter of another library's, which does with the coroutine whatever it is told.
template <class Suspend>
struct scripted {
  static bool await_ready() { return false; }
  auto await_suspend(handle coroutine) { return suspend(coroutine); }
  static int await_resume() { return 7; }

  Suspend suspend;
};

template <class Suspend>
int await_scripted(Suspend suspend) {
  int answer = 0;
  run_task([&]() -> task<> { answer = co_await scripted<Suspend>{suspend}; });
  return answer;
}

/// Another library's coroutine, which starts at once.
struct eager {
  struct promise_type {
    static eager get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
};

struct with_member_operator {
  std::suspend_never operator co_await() const { return {}; }
};

struct with_free_operator {};
std::suspend_never operator co_await(with_free_operator /*awaitable*/) { return {}; }

TEST(Foreign, ATaskComesBackToWeftFromAnotherThread) {
  constexpr int count = tsan ? 200 : scaled(3000);
  const chan<handle> jobs(1);
  const std::jthread executor([&] {
    for (const handle job : jobs) {
      job.resume();
    }
  });
  const auto post = [&](handle coroutine) { jobs.send(coroutine); };
  int total = 0;
  run_task([&]() -> task<> {
    const std::uint64_t id = goroutine_id();
    for (int i = 0; i < count; ++i) {
      total += co_await scripted<decltype(post)>{post};
      EXPECT_EQ(goroutine_id(), id);
    }
  });
  jobs.close();
  EXPECT_EQ(total, 7 * count);
}

TEST(Foreign, TheWaitHoldsNoStack) {
  handle kept;
  const auto keep = [&](handle coroutine) { kept = coroutine; };
  expect_stackless_wait([&] { return scripted<decltype(keep)>{keep}; }, [&] { kept.resume(); });
}

TEST(Foreign, EveryAnswerOfAwaitSuspendWorks) {
  EXPECT_EQ(await_scripted([](handle coroutine) { coroutine.resume(); }), 7);
  EXPECT_EQ(await_scripted([](handle) { return false; }), 7);
  EXPECT_EQ(await_scripted([](handle coroutine) { return coroutine; }), 7);
  EXPECT_EQ(await_scripted([](handle coroutine) { return go(coroutine), true; }), 7);
  EXPECT_THROW(await_scripted([](handle) { throw std::range_error("refused"); }), std::range_error);
}

TEST(Foreign, AnAwaiterMayWaitInWeftWhileItsCoroutineIsResumed) {
  const auto resume_then_sleep = [](handle coroutine) {
    const time_point start = now();
    go(coroutine);
    sleep(2ms);
    EXPECT_GE(now() - start, 2ms);
  };
  EXPECT_EQ(await_scripted(resume_then_sleep), 7);
}

TEST(Foreign, DestroyingTheCoroutineIsAPanicInTheTask) {
  EXPECT_THROW(await_scripted([](handle coroutine) { go([coroutine] { coroutine.destroy(); }); }), panic_error);
}

TEST(Foreign, OperatorsAreFoundAndGetWaitsToo) {
  const auto later = [](handle coroutine) { after_func(100us, coroutine); };
  const auto body = [&]() -> task<int> {
    co_await with_member_operator();
    co_await with_free_operator();
    scripted<decltype(later)> named{later};
    co_return co_await named;
  };
  EXPECT_EQ(body().get(), 7);
}

TEST(Foreign, AnotherLibrarysCoroutineCanAwaitWaitsAndTasks) {
  const chan<int> in;
  const chan<int> out(1);
  const auto add_one = [](chan<int> from) -> task<int> { co_return (co_await async::recv(from)).value() + 1; };
  const auto body = [&](chan<int> from, chan<int> to) -> eager {
    int sum = (co_await async::recv(from)).value();
    sum += co_await add_one(from);
    try {
      from.close();
      co_await async::select(on_send(from, 0, [] {}));
    } catch (const panic_error&) {
      to.send(sum);
    }
  };
  body(in, out);
  in.send(10);
  in.send(20);
  EXPECT_EQ(out.recv(), 31);
}

/// An eager coroutine that counts its frames.
struct counted_eager {
  struct promise_type : eager::promise_type {
    promise_type() { ++frame_count; }
    ~promise_type() { --frame_count; }
    static counted_eager get_return_object() { return {}; }
  };

  static inline std::atomic<int> frame_count{0};
};

TEST_ANYWHERE(Foreign, AnEagerCoroutineIsResumedWhileItsCallerGoesOnAndLeaksNoFrame) {
  constexpr int coroutine_count = tsan ? 100 : scaled(2000);
  const auto start_coroutine = []() -> counted_eager { co_await async::yield(); };
  for (int index = 0; index < coroutine_count; ++index) {
    start_coroutine();
  }
  EXPECT_TRUE(wait_until([] { return counted_eager::frame_count == 0; }, [] {}));
}

}  // namespace
}  // namespace weft::test
