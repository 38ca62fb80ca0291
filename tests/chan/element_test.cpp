// Channels of awkward types.
#include <array>
#include <memory>

#include "support/actor.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"

namespace weft {
namespace {

using test::panic_of;
using test::parked;

template <class T>
concept sends_a_copy = requires(chan<T> c, T value) { c.send(value); };
static_assert(sends_a_copy<int> && !sends_a_copy<std::unique_ptr<int>>);

TEST_ANYWHERE(Element, MoveOnlyValuesMoveOnlyWhenSent) {
  const chan<std::unique_ptr<int>> c(1);
  c.send(std::make_unique<int>(1));
  auto kept = std::make_unique<int>(2);
  EXPECT_FALSE(c.try_send(std::move(kept)));
  c.close();
  // NOLINTBEGIN(bugprone-use-after-move): a send that fails leaves the value.
  EXPECT_EQ(panic_of([&] { c.send(std::move(kept)); }), "send on closed channel");
  EXPECT_NE(kept, nullptr);
  // NOLINTEND(bugprone-use-after-move)
  for (std::unique_ptr<int> value : c) {
    EXPECT_EQ(*value, 1);
  }
}

TEST(Element, ANamedValueIsCopiedAndTheLastHandleDestroysTheRest) {
  auto value = std::make_shared<int>();
  chan<std::shared_ptr<int>> c(3);
  receiver<std::shared_ptr<int>> last = c;
  for (int i = 0; i < 5; ++i) {  // So that what is left wraps round.
    c.send(value);
    if (i < 2) {
      c.recv();
    }
  }
  c = nullptr;
  EXPECT_EQ(value.use_count(), 4);
  last = nullptr;
  EXPECT_EQ(value.use_count(), 1);
}

/// It has no default constructor and no assignment either.
struct alignas(512) bulky {
  explicit bulky(char fill) noexcept { bytes.fill(fill); }
  bulky(bulky&& other) noexcept : bytes(other.bytes) {
    void* const volatile address = this;  // Or the compiler would take the alignment for granted.
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(address) % alignof(bulky), 0U);
  }
  void operator&() const = delete;

  std::array<char, 10'000> bytes;
};

TEST_ANYWHERE(Element, MayBeLargeAndOverAligned) {
  for (const int capacity : {0, 3}) {
    const chan<bulky> c(capacity);
    const test::actor producer([c] {
      for (char fill = 0; fill < 9; ++fill) {
        c.send(bulky(fill));
      }
    });
    const auto last_byte = [](const std::optional<bulky>& value) { return value->bytes.back(); };
    char expected = 0;
    selector dynamic;
    dynamic.on_recv(c, [&](const std::optional<bulky>& value) { EXPECT_EQ(last_byte(value), expected++); });
    while (expected < 9) {
      EXPECT_EQ(last_byte(c.recv()), expected++);
      EXPECT_EQ(select(on_recv(c, last_byte)), expected++);
      dynamic.wait();
    }
  }
}

struct chain_link {
  chan<chain_link> next = nullptr;
  int number = 0;
};

TEST(Element, MayHoldAChannelOfItself) {
  const chan<chain_link> c(1);
  c.send({c, 4});
  const chain_link got = c.recv().value();
  EXPECT_TRUE(got.next == c);
  EXPECT_EQ(got.number, 4);
}

/// Its move throws, with no effect, for as long as `failures` is above zero.
struct fragile {
  fragile(int value, std::atomic<int>& count) : number(value), failures(&count) {}
  fragile(fragile&& other) : number(other.number), failures(other.failures) {
    if (*failures > 0) {
      --*failures;
      panic("move failed");
    }
    other.number = -1;
  }

  int number;
  std::atomic<int>* failures;
};

TEST_ANYWHERE(ThrowingMove, IntoOrOutOfTheBufferChangesNothing) {
  std::atomic<int> failures = 1;
  const chan<fragile> c(2);
  EXPECT_EQ(panic_of([&] { c.send({1, failures}); }), "move failed");
  EXPECT_EQ(c.size(), 0U);
  c.send({2, failures});
  failures = 3;
  EXPECT_EQ(panic_of([&] { c.recv(); }), "move failed");
  EXPECT_EQ(panic_of([&] { return c.try_recv(); }), "move failed");
  EXPECT_EQ(panic_of([&] { select(on_recv(c, [] {})); }), "move failed");
  EXPECT_EQ(c.recv()->number, 2);
}

TEST_ANYWHERE(ThrowingMove, LeavesAWaitingReceiverWaiting) {
  std::atomic<int> failures = 2;
  const chan<fragile> c;
  const parked plain([c] { EXPECT_EQ(c.recv()->number, 2); });
  const parked selecting([c] { select(on_recv(c, [](auto&& value) { EXPECT_EQ(value->number, 2); })); });
  EXPECT_EQ(panic_of([&] { c.send({1, failures}); }), "move failed");
  EXPECT_EQ(panic_of([&] { c.send({1, failures}); }), "move failed");
  c.send({2, failures});
  c.send({2, failures});
}

TEST_ANYWHERE(ThrowingMove, LeavesAWaitingSenderItsValue) {
  std::atomic<int> failures = 1;
  const chan<fragile> c;
  const parked sending([&] { c.send({1, failures}); });
  EXPECT_EQ(panic_of([&] { c.recv(); }), "move failed");
  EXPECT_EQ(c.recv()->number, 1);
}

TEST_ANYWHERE(ThrowingMove, IntoAFreedSlotFailsThatSenderAlone) {
  std::atomic<int> none = 0;
  std::atomic<int> failures = 2;
  const chan<fragile> c(1);
  c.send({1, none});
  const parked plain([&] { EXPECT_EQ(panic_of([&] { c.send({2, failures}); }), "move failed"); });
  const parked selecting(
      [&] { EXPECT_EQ(panic_of([&] { select(on_send(c, {3, failures}, [] {})); }), "move failed"); });
  const parked sound([&] { c.send({4, none}); });
  EXPECT_EQ(c.recv()->number, 1);
  EXPECT_EQ(c.recv()->number, 4);
}

struct payload_link {
  chan<payload_link> next;
  std::shared_ptr<void> payload;
};

TEST_ANYWHERE(Element, DroppingAChainOfChannelsNeedsNoDeepStack) {
  static constexpr int link_count = 5000;
  test::in_parallel(3, [](int /*index*/) {
    int destroyed_count = 0;
    const auto on_destroy = [&](void* /*payload*/) {
      if (++destroyed_count % 1000 == 0) {
        yield();  // Another goroutine may now drop its chain on this thread.
      }
    };
    chan<payload_link> head;
    for (int index = 0; index < link_count; ++index) {
      chan<payload_link> link(1);
      link.send({std::move(head), {nullptr, on_destroy}});
      head = std::move(link);
    }
    with_stack(48 << 10, [&] { head = {}; });
    EXPECT_EQ(destroyed_count, link_count);
  });
}

}  // namespace
}  // namespace weft
