#include <limits>
#include <memory>

#include "support/actor.hpp"
#include "weft/context.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::panic_of;
using test::parked;

TEST_ANYWHERE(Semaphore, Counts) {
  semaphore room(3);
  room.acquire(2);
  EXPECT_FALSE(room.try_acquire(2));
  {
    const std::scoped_lock hold(room);
    EXPECT_FALSE(room.try_lock());
  }
  room.release(4);
  EXPECT_TRUE(room.acquire(context(), 5));
  EXPECT_FALSE(room.try_acquire());
}

TEST_ANYWHERE(Semaphore, ALargeRequestIsNotOvertaken) {
  semaphore room(1);
  parked large([&] { room.acquire(3); });
  EXPECT_FALSE(room.try_acquire());
  const parked small([&] { room.acquire(); });
  const parked another([&] { room.acquire(); });
  room.release(2);
  large.join();
  EXPECT_FALSE(small.finished());
  room.release(2);
}

TEST_ANYWHERE(Semaphore, ACancelledWaiterTakesNothingAndUnblocksThoseBehind) {
  semaphore room(2);
  const cancel_context ctx = context().with_cancel();
  const parked large([&] { EXPECT_EQ(room.acquire(ctx, 3).error(), errc::canceled); });
  parked small([&] { EXPECT_TRUE(room.acquire(context().with_cancel())); });
  ctx.cancel();
  small.join();
  EXPECT_EQ(room.acquire(ctx).error(), errc::canceled);
  EXPECT_TRUE(room.try_acquire());
}

TEST_ANYWHERE(Semaphore, TimesOut) {
  semaphore room(0);
  const time_point start = now();
  EXPECT_FALSE(room.try_acquire_for(1ms));
  EXPECT_GE(now() - start, 1ms);
  EXPECT_FALSE(room.try_acquire_for(-1s));
  EXPECT_FALSE(room.try_acquire_until(time_point::min()));
  EXPECT_EQ(room.acquire(context().with_timeout(100us)).error(), errc::deadline_exceeded);
  const parked patient([&] { EXPECT_TRUE(room.try_acquire_for(std::chrono::hours::max())); });
  room.release();
}

TEST_IN_BUBBLE(Semaphore, AUnitThatComesAtTheDeadlineIsTakenOrLeft) {
  semaphore room(0);
  const time_point start = now();
  after_func(1s, [&] { room.release(); });
  const bool taken = room.try_acquire_for(1s);
  EXPECT_EQ(now() - start, 1s);
  sleep(1ns);
  EXPECT_NE(room.try_acquire(), taken);
}

TEST(Semaphore, ABadAmountPanicsAndChangesNothing) {
  EXPECT_EQ(panic_of([] { semaphore(-1).release(); }), "semaphore: negative amount");
  semaphore room(1);
  EXPECT_EQ(panic_of([&] { room.acquire(-1); }), "semaphore: negative amount");
  EXPECT_EQ(panic_of([&] { return room.try_acquire(-1); }), "semaphore: negative amount");
  EXPECT_EQ(panic_of([&] { room.release(-1); }), "semaphore: negative amount");
  EXPECT_EQ(panic_of([&] { room.release(std::numeric_limits<std::ptrdiff_t>::max()); }), "semaphore: count overflows");
  EXPECT_TRUE(room.try_acquire());
  EXPECT_FALSE(room.try_acquire());
}

TEST(Semaphore, TimeoutsAndCancellationsNeitherLoseNorMakeUnits) {
  semaphore room(4);
  std::atomic<int> in_use = 0;
  test::in_parallel(8, [&](int who) {
    for (int i = 0; i < test::scaled(1000); ++i) {
      const int amount = 1 + (who + i) % 3;
      const duration timeout = i % 30 * 1us;
      if (i % 2 == 0 ? room.try_acquire_for(timeout, amount)
                     : room.acquire(context().with_timeout(timeout), amount).has_value()) {
        EXPECT_LE(in_use += amount, 4);
        if (i % 4 < 2) {
          sleep(5us);
        }
        in_use -= amount;
        room.release(amount);
      }
    }
  });
  EXPECT_TRUE(room.try_acquire(4));
  EXPECT_FALSE(room.try_acquire());
}

TEST_ANYWHERE(Semaphore, TheAcquirerMayDestroyItAtOnce) {
  for (int round = 0; round < test::scaled(2000); ++round) {
    const auto room = std::make_unique<semaphore>(0);
    go([borrowed = room.get()] { borrowed->release(); });
    ASSERT_TRUE(room->acquire(round % 2 == 0 ? context() : context().with_cancel()));
  }
}

}  // namespace
}  // namespace weft
