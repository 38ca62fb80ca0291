#include <sys/time.h>

#include <array>
#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "gc/helpers.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"

namespace weft {
namespace {

using detail::managed::needs_destructor;
using detail::managed::needs_scan;
using test::counted;
using test::link;
using test::object_counter;

struct with_text {
  gc::ptr<link> next;
  std::string text;
};
struct with_body {
  gc::ptr<link> next;
  ~with_body() {}  // NOLINT(modernize-use-equals-default): it must be the program's own.
};
struct with_constexpr_body {
  int* count;
  constexpr ~with_constexpr_body() {}  // NOLINT(modernize-use-equals-default): as above.
};
struct with_nested_body {
  int first;
  with_body inner;
};
struct with_containers {
  gc::vector<with_containers> children;
  gc::map<int, std::string> names;
  std::array<gc::ptr<link>, 3> links;
};
struct numbers {
  double x;
  std::array<long, 4> y;
};
struct storage {
  alignas(8) std::byte bytes[16];
};

static_assert(!needs_destructor<link> && !needs_destructor<with_containers>);
static_assert(needs_destructor<with_text> && needs_destructor<with_body> && needs_destructor<with_nested_body>);
static_assert(needs_destructor<with_constexpr_body>);
static_assert(needs_scan<link> && needs_scan<storage> && !needs_scan<numbers> && !needs_scan<char>);
static_assert(sizeof(gc::ptr<link>) == sizeof(void*));

TEST_ANYWHERE(Ptr, KeepsItsObjectAndCyclesDie) {
  const object_counter objects;
  gc::ptr<counted> first = objects.make(1);
  first->next = objects.make(2);
  first->next->next = first;
  EXPECT_EQ(objects.collect_and_count(), 0);
  EXPECT_EQ(first->next->next->value, 1);
  first = nullptr;
  EXPECT_EQ(objects.collect_and_count(), 2);
}

TEST(Ptr, RootsHiddenInStandardContainers) {
  constexpr int count = 10'000;
  const object_counter objects;
  {
    std::vector<gc::ptr<counted>> in_vector;
    std::map<int, gc::ptr<counted>> in_map;
    std::vector<std::function<int()>> in_functions;
    for (int i = 0; i < count; ++i) {
      in_vector.push_back(objects.make(i));
      in_map[i] = objects.make(i);
      in_functions.emplace_back([held = objects.make(i)] { return held->value; });
    }
    for (int round = 0; round < 3; ++round) {
      ASSERT_EQ(objects.collect_and_count(), 0);
    }
    for (int i = 0; i < count; ++i) {
      const auto index = static_cast<std::size_t>(i);
      ASSERT_EQ(in_vector[index]->value + in_map[i]->value + in_functions[index](), 3 * i);
    }
  }
  EXPECT_EQ(objects.collect_and_count(), 3 * count);
  EXPECT_EQ(objects.collect_and_count(), 3 * count);
}

TEST_ANYWHERE(Ptr, LivesInGlobalsChannelsExceptionsAndSegments) {
  static gc::ptr<counted> global;
  const object_counter objects;
  const chan<gc::ptr<counted>> channel(1);
  global = objects.make();
  channel.send(objects.make());
  try {
    throw objects.make();
  } catch (const gc::ptr<counted>&) {
    with_stack(std::size_t{1} << 20U, [&] {
      const gc::ptr<counted> on_segment = objects.make();
      EXPECT_EQ(objects.collect_and_count(), 0);
    });
  }
  global.reset();
  static_cast<void>(channel.recv());
  EXPECT_EQ(objects.collect_and_count(), 4);
}

TEST(Ptr, AThreadLocalHoldsUntilItsThreadEnds) {
  const object_counter objects;
  std::thread([&] {
    thread_local const gc::ptr<counted> own = objects.make();
    EXPECT_EQ(objects.collect_and_count(), 0);
  }).join();
  EXPECT_EQ(objects.collect_and_count(), 1);
}

TEST(Ptr, ParkedGoroutinesAndTheirClosuresHoldObjects) {
  constexpr int count = 200;
  const object_counter objects;
  const chan<int> gate;
  wait_group group;
  for (int i = 0; i < count; ++i) {
    group.go([&, i, captured = objects.make(i)] {
      const gc::ptr<counted> own = objects.make(i);
      static_cast<void>(gate.recv());
      EXPECT_EQ(own->value + captured->value, 2 * i);
    });
  }
  EXPECT_EQ(objects.collect_and_count(), 0);
  gate.close();
  group.wait();
  EXPECT_TRUE(test::wait_until([&] { return objects.collect_and_count() == 2 * count; }));
}

TEST(Ptr, IsFoundInUnionsAndRawStorage) {
  struct holder {
    std::variant<long, gc::ptr<counted>> either;
    std::optional<gc::ptr<counted>> maybe;
  };
  const object_counter objects;
  const auto typed = gc::make<holder>(objects.make(), objects.make());
  const auto raw = gc::make<storage>();
  auto* const placed = ::new (raw->bytes) gc::ptr<counted>(objects.make());
  EXPECT_EQ(objects.collect_and_count(), 0);
  typed->either = 1L;
  typed->maybe.reset();
  std::destroy_at(placed);
  EXPECT_EQ(objects.collect_and_count(), 3);
}

TEST(Ptr, PointsToBasesAndMembers) {
  struct left {
    virtual ~left() = default;
    long a = 1;
  };
  struct right {
    virtual ~right() = default;
    long b = 2;
  };
  struct both : left, right {
    gc::ptr<counted> witness;
  };
  const object_counter objects;
  gc::ptr<right> base = gc::make<both>();
  gc::dynamic_pointer_cast<both>(base)->witness = objects.make();
  EXPECT_EQ(gc::static_pointer_cast<both>(base), base);
  EXPECT_EQ(gc::dynamic_pointer_cast<both>(gc::make<right>()), nullptr);
  gc::ptr<const long> member = gc::ptr_to(&base->b);
  base.reset();
  EXPECT_EQ(objects.collect_and_count(), 0);
  EXPECT_EQ(*gc::const_pointer_cast<long>(member), 2);
  member.reset();
  EXPECT_EQ(objects.collect_and_count(), 1);

  long outside = 0;
  EXPECT_EQ(test::panic_of([&] { return gc::ptr_to(&outside); }),
            "gc: pointer to something that is not part of a live managed object");
}

TEST(Ptr, ComparesHashesAndSwaps) {
  gc::ptr<int> a = gc::make<int>(1);
  gc::ptr<int> b = gc::make<int>(2);
  EXPECT_EQ((std::unordered_set{a, b, a}).size(), 2U);
  EXPECT_EQ(a < b, a.get() < b.get());
  swap(a, b);
  EXPECT_EQ(*a, 2);
  b = std::move(a);
  EXPECT_EQ(a, nullptr);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(*b, 2);
}

struct chain_node {
  gc::ptr<chain_node> next;
  std::array<long, 12> bulk;  // For a size class of its own.
};
constexpr int chain_length = 3000;

gc::ptr<chain_node> make_chain() {
  gc::ptr<chain_node> top;
  for (int i = 0; i < chain_length; ++i) {
    top = gc::make<chain_node>(top);
  }
  return top;
}

// The signal stands for a thread that loses its processor for a whole cycle, at any instruction outside a section.
TEST(Ptr, AMoveDoesNotWriteToTheObjectThatItHasDropped) {
  if (test::tsan) {
    GTEST_SKIP() << "ThreadSanitizer defers signals";
  }
  static thread_local std::atomic<bool> descending;
  static gc::ptr<chain_node> in_freed_slots;
  const auto before = std::signal(SIGALRM, [](int /*number*/) {
    if (descending && !detail::this_thread_state().heap->in_section) {
      gc::collect();
      in_freed_slots = make_chain();
    }
  });
  for (int round = 0; round < test::scaled(200); ++round) {
    gc::ptr<chain_node> top = make_chain();
    in_freed_slots = nullptr;
    const itimerval soon{{}, {0, 5 + round % 10}};
    const itimerval off{};
    descending = true;
    ::setitimer(ITIMER_REAL, &soon, nullptr);
    while (top) {
      top = std::move(top->next);
    }
    descending = false;
    ::setitimer(ITIMER_REAL, &off, nullptr);
    int count = 0;
    for (const chain_node* each = in_freed_slots.get(); each != nullptr; each = each->next.get()) {
      ++count;
    }
    EXPECT_EQ(count % chain_length, 0);
  }
  in_freed_slots = nullptr;
  static_cast<void>(std::signal(SIGALRM, before));
}

template <std::size_t Alignment, std::size_t Size = Alignment>
void expect_aligned() {
  struct alignas(Alignment) block {
    std::array<char, Size> bytes;
  };
  const std::array created{gc::make<block>(), gc::make<block>()};
  gc::collect();
  for (const gc::ptr<block>& each : created) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(each.get()) % Alignment, 0U);
    EXPECT_EQ(each->bytes.back(), 0);
  }
  EXPECT_NE(created[0], created[1]);
}

TEST(Make, GivesAnyAlignmentAndSize) {
  expect_aligned<1>();
  expect_aligned<2, 6>();
  expect_aligned<64, 192>();
  expect_aligned<8192>();
  expect_aligned<8, 40'000>();
  expect_aligned<65536>();
}

TEST(Make, ArraysAreInitialisedScannedAndDestroyed) {
  constexpr std::size_t count = 300'000;
  const object_counter objects;
  auto slots = gc::make<gc::ptr<counted>[]>(count);
  for (std::size_t i = 0; i < count; i += 1000) {
    ASSERT_EQ(slots[i + 999], nullptr);
    slots[i + 999] = objects.make();
  }
  const auto text = std::make_shared<int>();
  auto owners = gc::make<std::shared_ptr<int>[]>(5, text);
  EXPECT_EQ(objects.collect_and_count(), 0);
  EXPECT_EQ(text.use_count(), 6);
  slots.reset();
  owners.reset();
  EXPECT_EQ(objects.collect_and_count(), 300);
  EXPECT_EQ(text.use_count(), 1);
  EXPECT_NE(gc::make<int[]>(0), nullptr);
  EXPECT_THROW(static_cast<void>(gc::make<int[]>(SIZE_MAX / 2)), std::bad_alloc);
  EXPECT_THROW(static_cast<void>(gc::make<char[]>(std::size_t{1} << 50U)), std::bad_alloc);
}

TEST_ANYWHERE(Make, AConstructorMayAllocateWaitAndThrow) {
  static std::atomic<int> destroyed;
  struct throwing_object {
    throwing_object(const object_counter& objects, bool fail) : part(objects.make(7)) {
      gc::collect();
      EXPECT_EQ(gc::ptr_to(this)->part->value, 7);
      if (fail) {
        throw std::runtime_error("no");
      }
    }
    ~throwing_object() { ++destroyed; }
    gc::ptr<counted> part;
  };
  destroyed = 0;
  const object_counter objects;
  EXPECT_THROW(static_cast<void>(gc::make<throwing_object>(objects, true)), std::runtime_error);
  EXPECT_EQ(objects.collect_and_count(), 1);
  EXPECT_EQ(destroyed, 0);
  static_cast<void>(gc::make<throwing_object>(objects, false));
  EXPECT_EQ(objects.collect_and_count(), 2);
  EXPECT_EQ(destroyed, 1);
}

TEST(AtomicPtr, ALockFreeStackLosesNothing) {
  const int each = test::scaled(10'000);
  const test::continuous_collection collection;
  gc::atomic_ptr<link> as_root;
  const auto in_heap = gc::make<gc::atomic_ptr<link>>();
  std::atomic<long> sum{0};
  test::in_parallel(6, [&](int worker) {
    gc::atomic_ptr<link>& top = worker % 2 == 0 ? as_root : *in_heap;
    for (int i = 1; i <= each; ++i) {
      const gc::ptr<link> pushed = gc::make<link>(nullptr, i);
      gc::ptr<link> seen = top.load();
      do {
        pushed->next = seen;
      } while (!top.compare_exchange_weak(seen, pushed));
      for (seen = top; !top.compare_exchange_strong(seen, seen->next);) {
      }
      sum += seen->value;
    }
  });
  EXPECT_EQ(sum, 6L * each * (each + 1) / 2);
  EXPECT_EQ(as_root.exchange(nullptr), nullptr);
}

}  // namespace
}  // namespace weft
