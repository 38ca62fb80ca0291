#include <memory>

#include "support/actor.hpp"
#include "weft/sync.hpp"

namespace weft {
namespace {

using test::panic_of;
using test::parked;

TEST_ANYWHERE(Once, OtherCallersWaitForTheFirst) {
  once init;
  wait_group gate;
  gate.add();
  int calls = 0;
  const auto call = [&] {
    init([&] {
      gate.wait();
      ++calls;
    });
    EXPECT_EQ(calls, 1);
  };
  const parked first(call);
  const parked second(call);
  gate.done();
  call();
}

TEST_ANYWHERE(Once, APanicCountsAsDone) {
  once init;
  EXPECT_EQ(panic_of([&] { init.call([] { panic("first"); }); }), "first");
  EXPECT_EQ(panic_of([&] { init.call([] { panic("second"); }); }), "no panic");
}

TEST(Once, ReentryDeadlocks) {
  static once init;
  EXPECT_TRUE(test::blocks_for_ever([] { init([] { init([] {}); }); }));
}

TEST(OnceValue, EveryCallerSharesOneResult) {
  int calls = 0;
  const auto value = once_value([&] { return std::make_unique<int>(++calls); });
  test::in_parallel(8, [copy = value](int /*who*/) { EXPECT_EQ(*copy(), 1); });
  EXPECT_EQ(&value(), &value());

  const auto action = once_value([&] { ++calls; });
  action();
  action();
  EXPECT_EQ(calls, 2);
}

TEST(OnceValue, RepeatsItsPanic) {
  int calls = 0;
  const auto value = once_value([&]() -> int { panic(++calls); });
  EXPECT_EQ(panic_of(value), "1");
  EXPECT_EQ(panic_of(value), "1");
}

TEST(OnceValue, DestroysItsFunctionAfterTheCall) {
  const auto capture = std::make_shared<int>(7);
  const auto succeeding = once_value([capture] { return *capture; });
  const auto failing = once_value([capture] { panic("failed"); });
  EXPECT_EQ(capture.use_count(), 3);
  EXPECT_EQ(succeeding(), 7);
  EXPECT_EQ(panic_of(failing), "failed");
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_EQ(succeeding(), 7);
}

}  // namespace
}  // namespace weft
