// The lifetime of contexts, and trees that are large or that change while they are cancelled.
#include <memory>
#include <random>
#include <vector>

#include "support/actor.hpp"
#include "weft/context.hpp"
#include "weft/sched/thread.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// Shows whether a context still exists, through a timeout's cause that only the context holds.
class watcher {
 public:
  [[nodiscard]] cancel_context derive(const context& parent, interval timeout = 1h) const {
    return parent.with_timeout(timeout, error(std::make_exception_ptr(token_)));
  }
  [[nodiscard]] long alive() const { return token_.use_count() - 1; }

 private:
  std::shared_ptr<int> token_ = std::make_shared<int>();
};

TEST_ANYWHERE(ContextTree, TheLastHandleChildOrChannelReleasesAContext) {
  const cancel_context parent = context().with_cancel();
  const watcher watch;
  context handle = watch.derive(parent);
  context child = handle.with_cancel();
  receiver<void> done = handle.done();
  handle = {};
  done = nullptr;
  EXPECT_EQ(watch.alive(), 1);
  EXPECT_FALSE(child.error());
  done = child.done();
  child = {};
  EXPECT_EQ(watch.alive(), 1);
  done = nullptr;
  EXPECT_EQ(watch.alive(), 0);
}

TEST_IN_BUBBLE(ContextTree, AContextWithNoHandleStillPassesOnItsDeadline) {
  const receiver<void> done = context().with_timeout(1ms).with_cancel().with_cancel().done();
  EXPECT_FALSE(done.recv());

  const chan<void> ran;
  context().with_timeout(1ms).with_cancel().after_func([ran] { ran.send(); });
  EXPECT_TRUE(ran.recv());
}

TEST_ANYWHERE(ContextTree, ACallbackIsReleasedOnceNothingCanCancelIt) {
  const auto capture = std::make_shared<int>();
  context top = context().with_cancel();
  top.with_cancel().with_cancel().after_func([capture] { ADD_FAILURE(); });
  EXPECT_EQ(capture.use_count(), 2);
  top = {};
  EXPECT_EQ(capture.use_count(), 1);
  context().after_func([capture] { ADD_FAILURE(); });
  EXPECT_EQ(capture.use_count(), 1);
}

TEST(ContextTree, ALongChainNeedsNoDeepStack) {
  static constinit const context_key<int> first_key;
  static constinit const context_key<int> depth_key;
  for (const bool cancels : {true, false}) {
    run({.stack_size = 64 << 10}, [cancels] {
      cancel_context top = context().with_value(first_key, 7).with_cancel();
      context leaf = top;
      for (int depth = 0; depth < test::scaled(100'000); ++depth) {
        leaf = leaf.with_cancel().with_value(depth_key, depth);
      }
      EXPECT_EQ(*leaf.value(first_key), 7);
      if (cancels) {
        top.cancel();
      }
      top = {};
      EXPECT_EQ(static_cast<bool>(leaf.error()), cancels);
    });
  }
}

// Whoever is woken sooner would block its thread in `cancel` until the rest of the tree was done.
TEST(ContextTree, NobodyIsWokenUntilTheWholeTreeIsCancelled) {
  const cancel_context top = context().with_cancel();
  context leaf = top;
  for (int depth = 0; depth < test::scaled(100'000); ++depth) {
    leaf = leaf.with_cancel();
  }
  const test::parked woken(
      [&] {
        top.done().recv();
        EXPECT_EQ(leaf.error(), errc::canceled);
      },
      test::runs_as::thread);
  top.cancel();
}

TEST_ANYWHERE(ContextTree, AStopCallbackMayWaitForAnAfterFunc) {
  const cancel_context top = context().with_cancel();
  const chan<void> ran(1);
  const context_callback later = top.with_cancel().after_func([ran] { ran.send(); });
  const std::stop_callback waits(top.stop_token(), [&] {
    EXPECT_FALSE(later.stop());
    EXPECT_TRUE(blocking([&] { return ran.recv(); }));
  });
  top.cancel();
}

TEST(ContextTree, ABusyParentForgetsChildrenThatAreGoneAndCancelsTheRest) {
  const cancel_context parent = context().with_cancel();
  const watcher watch;
  std::vector<std::vector<context>> kept(8);
  test::in_parallel(8, [&](int who) {
    for (int i = 0; i < 500; ++i) {
      const context child = watch.derive(parent);
      if (i % 10 == 0) {
        kept[static_cast<std::size_t>(who)].push_back(child);
      }
    }
  });
  EXPECT_EQ(watch.alive(), 400);
  parent.cancel();
  for (const std::vector<context>& children : kept) {
    for (const context& child : children) {
      ASSERT_EQ(child.error(), errc::canceled);
    }
  }
}

/// The oracle is the array of parents: a context is cancelled if it or an ancestor was, by the first such call.
void compare_tree_with_oracle(unsigned seed) {
  struct node {
    std::size_t parent;
    std::optional<cancel_context> handle;
    std::string cause;
  };
  std::mt19937 random(seed);
  std::vector<node> nodes{{0, context().with_cancel(), ""}};
  for (int step = 0; step < 150; ++step) {
    const std::size_t index = nodes.size() - 1 - random() % std::min<std::size_t>(nodes.size(), 12);
    const auto action = random() % 16;
    if (!nodes[index].handle) {
      continue;
    }
    if (const cancel_context picked = *nodes[index].handle; action < 11) {
      nodes.push_back({index, action < 8 ? picked.with_cancel() : picked.with_timeout(1h), nodes[index].cause});
    } else if (action < 15) {
      nodes[index].handle.reset();
    } else {
      picked.cancel(std::to_string(step));
      for (std::size_t i = index; i < nodes.size(); ++i) {
        if (nodes[i].cause.empty()) {
          nodes[i].cause = i == index ? std::to_string(step) : nodes[nodes[i].parent].cause;
        }
      }
    }
  }
  for (const node& one : nodes) {
    ASSERT_TRUE(!one.handle || one.handle->cause().message() == one.cause) << "seed " << seed;
  }
}

TEST(ContextTree, AgreesWithAnOracle) {
  for (int seed = 0; seed < test::scaled(500) && !HasFailure(); ++seed) {
    compare_tree_with_oracle(static_cast<unsigned>(seed));
  }
}

TEST(ContextTree, NoDescendantEscapesAConcurrentCancel) {
  for (int round = 0; round < test::scaled(200); ++round) {
    const cancel_context top = context().with_cancel();
    const cancel_context middle = top.with_cancel();
    test::in_parallel(4, [&](int who) {
      std::vector<context> mine;
      for (int i = 0; i < (round * (who + 1)) % 150; ++i) {
        mine.push_back(middle.with_timeout(i % 2 == 0 ? duration(1h) : 10us).with_cancel());
        static_cast<void>(middle.with_cancel());
      }
      (who % 2 == 0 ? top : middle).cancel();
      for (const context& one : mine) {
        ASSERT_TRUE(one.error());
      }
    });
  }
}

TEST(ContextTree, HandlesMayGoInAnyOrderAtOnce) {
  const auto capture = std::make_shared<int>();
  wait_group group;
  for (int round = 0; round < test::scaled(2000); ++round) {
    cancel_context ctx = context().with_cancel();
    for (int depth = 0; depth < 4; ++depth) {
      cancel_context child = (round + depth) % 5 == 0 ? ctx.with_timeout(round % 40 * 1us) : ctx.with_cancel();
      child.after_func([capture] {});
      group.go([cancels = (round + depth) % 7 == 0, held = std::exchange(ctx, std::move(child))] {
        if (cancels) {
          held.cancel();
        }
      });
    }
  }
  group.wait();
  EXPECT_TRUE(test::wait_until([&] { return capture.use_count() == 1; }));
}

TEST_ANYWHERE(ContextTree, AWokenWaiterMayDestroyTheHandleThatIsCancelling) {
  for (int round = 0; round < test::scaled(2000); ++round) {
    const auto ctx = std::make_unique<cancel_context>(context().with_cancel());
    go([borrowed = ctx.get()] { borrowed->cancel(); });
    ASSERT_FALSE(ctx->done().recv());
  }
}

}  // namespace
}  // namespace weft
