#include <unistd.h>

#include <array>
#include <csignal>
#include <string>

#include "support/actor.hpp"
#include "support/observe.hpp"
#include "weft/os.hpp"

namespace weft::test {
namespace {

bool is_caught(int signal) {
  struct sigaction action = {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void send_signal(int signal) { ::kill(::getpid(), signal); }

TEST_ANYWHERE(Signals, ReachEverySubscriberThatWantsThem) {
  const chan<int> both(4);
  const chan<int> second(4);
  const os::subscription wide = os::notify(both, {SIGUSR1, SIGUSR2});
  {
    const os::subscription narrow = os::notify(second, {SIGUSR2});
    send_signal(SIGUSR1);
    EXPECT_EQ(both.recv(), SIGUSR1);
    send_signal(SIGUSR2);
    EXPECT_EQ(both.recv(), SIGUSR2);
    EXPECT_EQ(second.recv(), SIGUSR2);
  }
  send_signal(SIGUSR2);
  EXPECT_EQ(both.recv(), SIGUSR2);
  wide.stop();
  EXPECT_EQ(second.size(), 0U);
  EXPECT_FALSE(is_caught(SIGUSR1) || is_caught(SIGUSR2));
}

TEST_ANYWHERE(Signals, AFullOrClosedChannelHoldsNobodyUp) {
  const chan<int> full;
  const chan<int> closed(1);
  const chan<int> open(1);
  closed.close();
  const std::array subscriptions{os::notify(full, {SIGUSR1}), os::notify(closed, {SIGUSR1}), os::notify(open)};
  for (int i = 0; i < 200; ++i) {
    const int signal = i % 2 == 0 ? SIGUSR1 : SIGURG;
    send_signal(signal);
    ASSERT_EQ(open.recv(), signal);
  }
}

TEST_ANYWHERE(Signals, CancelAContextWhichStaysSubscribedUntilStopped) {
  const os::signal_context ctx = os::notify_context({}, {SIGTERM});
  const context child = ctx.with_cancel();
  send_signal(SIGTERM);
  child.done().recv();
  EXPECT_EQ(ctx.error(), errc::canceled);
  EXPECT_EQ(ctx.cause().message(), "terminated signal received");
  EXPECT_TRUE(is_caught(SIGTERM));
  ctx.stop();
  EXPECT_FALSE(is_caught(SIGTERM));
}

TEST_ANYWHERE(Signals, AContextIsSubscribedWhileAnyHandleLives) {
  const cancel_context parent = context().with_cancel();
  context plain = os::notify_context(parent, {SIGUSR1});
  EXPECT_TRUE(is_caught(SIGUSR1));
  parent.cancel();
  EXPECT_EQ(plain.error(), errc::canceled);
  plain = {};
  EXPECT_FALSE(is_caught(SIGUSR1));
}

TEST(Signals, MisuseIsAPanic) {
  EXPECT_EQ(panic_of([] { return os::notify(chan<int>(nullptr)); }), "os/signal: Notify using nil channel");
  EXPECT_EQ(panic_of([] { return os::ignore({65}); }), "os/signal: no signal has the number 65");
}

TEST(Signals, SigttouIsIgnoredByTheKernelButNotInChildren) {
  const auto original_action = std::signal(SIGTTOU, SIG_DFL);
  const os::subscription subscribed = os::notify(chan<int>(1), {SIGTTOU});
  const os::subscription ignored = os::ignore({SIGTTOU});
  struct sigaction action = {};
  ::sigaction(SIGTTOU, nullptr, &action);
  EXPECT_EQ(action.sa_handler, SIG_IGN);

  std::string status;
  EXPECT_TRUE(os::start({.args = {"grep", "SigIgn", "/proc/self/status"}, .out = status})->wait().success());
  EXPECT_EQ(std::stoull(status.substr(status.find('\t')), nullptr, 16) & (1ULL << (SIGTTOU - 1)), 0U);

  ignored.stop();
  EXPECT_TRUE(is_caught(SIGTTOU));
  subscribed.stop();
  EXPECT_EQ(std::signal(SIGTTOU, original_action), SIG_DFL);
}

}  // namespace
}  // namespace weft::test
