// Destructors, finalizers, cleanups and weak pointers.
#include <array>
#include <mutex>
#include <variant>
#include <vector>

#include "gc/helpers.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"
#include "weft/sync.hpp"
#include "weft/synctest/bubble.hpp"

namespace weft {
namespace {

using test::counted;
using test::link;
using test::object_counter;

/// Runs a function as its destructor.
struct destructor_hook {
  ~destructor_hook() { callback(*this); }
  std::function<void(destructor_hook&)> callback;
  gc::ptr<counted> member;
};

void drop_with_destructor(std::function<void(destructor_hook&)> callback, gc::ptr<counted> member = nullptr) {
  static_cast<void>(gc::make<destructor_hook>(std::move(callback), std::move(member)));
}

TEST_ANYWHERE(Destructor, FindsItsPointersNullAndMayAllocateLockAndCollect) {
  const object_counter objects;
  mutex guard;
  bool ran = false;
  drop_with_destructor(
      [&](destructor_hook& self) {
        EXPECT_EQ(self.member, nullptr);
        self.member = objects.make(5);
        gc::collect();
        gc::collect();
        const std::scoped_lock lock(guard);
        ran = self.member->value == 5;
      },
      objects.make());
  gc::collect();
  EXPECT_TRUE(ran);
  EXPECT_EQ(objects.collect_and_count(), 2);
}

TEST_ANYWHERE(Destructor, OneThatWaitsForTheAllocatorsLockHoldsUpNothing) {
  const object_counter objects;
  mutex guard;
  std::atomic<bool> waiting{false};
  std::unique_lock lock(guard);
  drop_with_destructor([&](destructor_hook& /*self*/) {
    waiting = true;
    const std::scoped_lock inner(guard);
  });
  int created = 0;
  for (int count_before = 0; !waiting || objects.destroyed_count() < count_before + 1000; ++created) {
    count_before = waiting ? count_before : objects.destroyed_count();
    static_cast<void>(objects.make());
    static_cast<void>(gc::make<long[]>(100));
  }
  lock.unlock();
  EXPECT_EQ(objects.collect_and_count(), created);
}

TEST(Destructor, StuckOnesDoNotHangAnAllocatorInABubble) {
  struct stuck {
    ~stuck() { const std::scoped_lock lock(*guard); }
    mutex* guard;
    std::array<long, 1000> bulk;
  };
  mutex guard;
  guard.lock();
  synctest::run([&] {
    for (int i = 0; i < 1500; ++i) {
      static_cast<void>(gc::make<stuck>(&guard));
    }
    EXPECT_EQ(now(), synctest::epoch);
  });
  guard.unlock();
  gc::collect();
}

TEST(Destructor, FindsIntegersUnchangedThatLookLikePointers) {
  struct record {
    ~record() {
      EXPECT_EQ(pointer, nullptr);
      EXPECT_EQ(shared.load(), nullptr);
      seen->send(integer);
      seen->send(std::get<std::uint64_t>(reused));
    }
    const chan<std::uint64_t>* seen = nullptr;
    std::uint64_t integer = 0;
    gc::ptr<link> pointer;
    gc::atomic_ptr<link> shared;
    std::variant<gc::ptr<link>, std::uint64_t> reused;
  };
  const auto target = gc::make<link>();
  const std::uint64_t pointer_bits = detail::managed::access::slot(target);
  const chan<std::uint64_t> seen(4);
  const auto fill = [&](record& object) {
    object.seen = &seen;
    object.integer = pointer_bits;
    object.pointer = target;
    object.shared = target;
    object.reused = target;
    object.reused = pointer_bits;
  };
  fill(*gc::make<record>());
  fill(gc::make<record[]>(1)[0]);
  gc::collect();
  ASSERT_EQ(seen.size(), 4U);
  while (seen.size() != 0) {
    EXPECT_EQ(seen.recv(), pointer_bits);
  }
}

TEST(Destructor, BlockedOnesDoNotStopOthersInTheirSpan) {
  constexpr int object_count = 12;
  const chan<int> gate;
  std::atomic<int> started_count{0};
  for (int i = 0; i < object_count; ++i) {
    drop_with_destructor([&](destructor_hook& /*self*/) {
      if (++started_count == object_count) {
        gate.close();
      }
      static_cast<void>(gate.recv());
    });
  }
  gc::collect();
  EXPECT_EQ(started_count, object_count);
  gc::collect();
  EXPECT_EQ(gc::stats().dying_bytes, 0U);
}

TEST(Destructor, GoexitEndsOnlyThatDestructor) {
  struct exiting {
    ~exiting() noexcept(false) {
      ++*call_count;
      goexit();
    }
    std::atomic<int>* call_count;
  };
  std::atomic<int> call_count{0};
  for (int i = 0; i < 3; ++i) {
    static_cast<void>(gc::make<exiting>(&call_count));
  }
  gc::collect();
  EXPECT_EQ(call_count, 3);
}

TEST(Finalizer, OneThatBlocksOrExitsDoesNotStopOthers) {
  for (const bool as_cleanup : {false, true}) {
    const chan<int> gate;
    const chan<int> finished(3);
    const auto call_count = std::make_shared<std::atomic<int>>(0);
    const auto callback = [=](const auto&... /*object*/) {
      const int index = (*call_count)++;
      const defer report{[&] { finished.send(index); }};
      if (index == 0) {
        static_cast<void>(gate.recv());
      } else if (index == 1) {
        goexit();
      }
    };
    for (int i = 0; i < 3; ++i) {
      as_cleanup ? static_cast<void>(gc::add_cleanup(gc::make<link>(), callback))
                 : gc::set_finalizer(gc::make<link>(), callback);
    }
    gc::collect();
    EXPECT_EQ(*finished.recv() + *finished.recv(), 3);
    gate.close();
    EXPECT_EQ(finished.recv(), 0);
  }
}

TEST(Finalizer, SeesItsObjectWholeAndMayReviveIt) {
  const object_counter objects;
  const chan<gc::ptr<counted>> revived(1);
  gc::ptr<counted> object = objects.make(1);
  object->next = objects.make(2);
  const gc::weak<counted> watcher = object;
  gc::set_finalizer(object, [=](gc::ptr<counted> dead) { revived.send(std::move(dead)); });
  object.reset();
  EXPECT_EQ(objects.collect_and_count(), 0);
  object = *revived.recv();
  EXPECT_EQ(objects.collect_and_count(), 0);
  EXPECT_EQ(object->next->value, 2);
  EXPECT_EQ(watcher.lock(), nullptr);
  object.reset();
  EXPECT_TRUE(test::wait_until([&] { return objects.collect_and_count() == 2; }));
}

TEST(Finalizer, RunsInTheOrderOfPointersAndBeforeCleanups) {
  const chan<int> order(3);
  {
    const auto outer = gc::make<link>(gc::make<link>(nullptr, 2), 1);
    gc::add_cleanup(outer->next, [order](int value) { order.send(value); }, 3);
    gc::set_finalizer(outer->next, [order](link* dead) { order.send(dead->value); });
    gc::set_finalizer(outer, [order](link& dead) { order.send(dead.value); });
  }
  EXPECT_TRUE(test::wait_until([&] {
    gc::collect();
    return order.size() == 3;
  }));
  for (const int expected : {1, 2, 3}) {
    EXPECT_EQ(order.recv(), expected);
  }
}

TEST(Finalizer, CanBeRemovedAndIsSetOnlyOnce) {
  const object_counter objects;
  gc::ptr<counted> object = objects.make();
  gc::set_finalizer(object, [](counted& /*dead*/) { ADD_FAILURE(); });
  gc::set_finalizer(object, nullptr);
  object.reset();
  EXPECT_EQ(objects.collect_and_count(), 1);
  EXPECT_EQ(test::panic_of([&] { gc::set_finalizer(object, nullptr); }), "runtime.SetFinalizer: first argument is nil");
}

TEST(Cleanup, RunsForACycleUnlessStopped) {
  const chan<int> ran(3);
  {
    const auto ring = gc::make<link>();
    ring->next = ring;
    const auto report = [ran](int value) { ran.send(value); };
    gc::add_cleanup(ring, report, 1);
    gc::add_cleanup(ring, report, 100).stop();
    gc::add_cleanup(ring, report, 2);
    EXPECT_EQ(test::panic_of([&] { return gc::add_cleanup(ring, [](const gc::ptr<link>& /*self*/) {}, ring); }),
              "runtime.AddCleanup: ptr is equal to arg, cleanup will never run");
  }
  gc::collect();
  EXPECT_EQ(*ran.recv() + *ran.recv(), 3);
  EXPECT_EQ(ran.size(), 0U);
}

TEST_ANYWHERE(Weak, ExpiresWithItsObjectAndStaysComparable) {
  const object_counter objects;
  gc::ptr<counted> object = objects.make(3);
  const gc::weak first = object;
  const gc::weak second = object;
  const gc::weak other = objects.make();
  EXPECT_EQ(objects.collect_and_count(), 1);
  EXPECT_EQ(first.lock(), object);
  EXPECT_TRUE(other.expired());
  object.reset();
  EXPECT_EQ(objects.collect_and_count(), 2);
  EXPECT_EQ(first.lock(), nullptr);
  EXPECT_TRUE(first == second);
  EXPECT_FALSE(first == other);
  EXPECT_EQ(std::hash<gc::weak<counted>>()(first), std::hash<gc::weak<counted>>()(second));
}

TEST(Weak, LockingRacesTheEndOfMarking) {
  const test::continuous_collection collection;
  const std::uint64_t until = gc::stats().cycles + 20;
  test::in_parallel(3, [&](int /*worker*/) {
    std::vector<gc::weak<link>> watchers(256);
    for (std::size_t i = 0; i % 256 != 0 || gc::stats().cycles < until; ++i) {
      const std::size_t index = i * i % 251;
      if (const gc::ptr<link> alive = watchers[index].lock()) {
        ASSERT_EQ(alive->next->value, static_cast<int>(index));
      } else {
        watchers[index] = gc::make<link>(gc::make<link>(nullptr, static_cast<int>(index)));
      }
    }
  });
}

}  // namespace
}  // namespace weft
