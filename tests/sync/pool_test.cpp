#include <memory>

#include "support/actor.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST_ANYWHERE(Pool, MakesAnObjectOnlyWhenEmpty) {
  int made = 0;
  pool<int> numbers([&] { return ++made; });
  EXPECT_FALSE(numbers.try_get());
  EXPECT_EQ(numbers.get(), 1);
  numbers.put(10);
  EXPECT_EQ(numbers.get(), 10);
  EXPECT_EQ(numbers.get(), 2);
}

TEST(Pool, GivesAThreadItsNewestFirst) {
  pool<int> numbers;
  numbers.put(1);
  numbers.put(2);
  EXPECT_EQ(numbers.get(), 2);
  EXPECT_EQ(numbers.get(), 1);
  EXPECT_EQ(numbers.get(), 0);
}

TEST(Pool, IgnoresNull) {
  pool<std::unique_ptr<int>> owners;
  owners.put(nullptr);
  EXPECT_FALSE(owners.try_get());
  EXPECT_EQ(owners.get(), nullptr);
  pool<int*> pointers;
  pointers.put(nullptr);
  EXPECT_FALSE(pointers.try_get());
}

TEST_ANYWHERE(Pool, FindsWhatOtherCoresPut) {
  pool<int> numbers;
  test::in_parallel(8, [&](int who) { numbers.put(1 << who); });
  int found = 0;
  while (const std::optional<int> number = numbers.try_get()) {
    found += *number;
  }
  EXPECT_EQ(found, 255);
}

TEST(Pool, NeverSharesAnObject) {
  pool<std::unique_ptr<int>> objects([] { return std::make_unique<int>(); });
  test::in_parallel(8, [&](int who) {
    for (int i = 0; i < test::scaled(10'000); ++i) {
      std::unique_ptr<int> object = objects.get();
      *object = who;
      if (i % 100 == who) {
        yield();
      }
      ASSERT_EQ(*object, who);
      objects.put(std::move(object));
    }
  });
}

TEST(Pool, DestroysItsObjectsWithItself) {
  const auto object = std::make_shared<int>();
  pool<std::shared_ptr<int>>().put(object);
  EXPECT_EQ(object.use_count(), 1);
}

/// The state of a pool whose one object is old, and runs `last_words` when it is destroyed.
template <std::invocable F>
auto with_an_old_object(F last_words) {
  detail::ref state(new detail::pool_state<std::shared_ptr<void>>);
  state->give({nullptr, [last_words](void* /*object*/) { last_words(); }});
  static_cast<void>(state->take_turn_at_aging());
  return state;
}

TEST_ANYWHERE(Pool, ItsEndWaitsForAnObjectThatAgingIsDestroying) {
  const chan<void> gate;
  const auto state = with_an_old_object([gate] { gate.recv(); });
  const test::parked ager([&] { static_cast<void>(state->take_turn_at_aging()); });
  const test::parked ending([&] { state->clear(); });
  gate.close();
}

TEST(Pool, AnObjectThatAgingDestroysMayOwnThePool) {
  detail::ref<detail::pool_state<std::shared_ptr<void>>> state;
  bool ended = false;
  state = with_an_old_object([&] {
    state->clear();
    ended = true;
  });
  run([&] { static_cast<void>(state->take_turn_at_aging()); });
  EXPECT_TRUE(ended);
}

TEST(Pool, AgesByItselfWhileDestructorsInOtherPoolsBlock) {
  if (max_procs() != 2) {
    GTEST_SKIP() << "it takes seconds, and does not depend on the number of Ps";
  }
  const chan<void> gate;
  pool<std::shared_ptr<void>> earlier;
  pool<std::shared_ptr<int>> objects;
  pool<std::shared_ptr<void>> later;
  const auto block = [gate](void* /*object*/) { gate.recv(); };
  auto object = std::make_shared<int>();
  const std::weak_ptr watch = object;
  earlier.put({&earlier, block});
  objects.put(std::move(object));
  later.put({&later, block});
  EXPECT_TRUE(test::wait_until([&] {
    sleep(20ms);
    return watch.expired();
  }));
  gate.close();
}

}  // namespace
}  // namespace weft
