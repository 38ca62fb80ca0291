// Two senders and a timeout compete for one select, through the real channels, timers and switch.
#include "models/checks.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"

namespace weft::test::model {
namespace {

using namespace std::chrono_literals;

struct contest {
  /// Plain memory goes with each message.
  void compete(std::size_t index) {
    letters.at(index) = true;
    sent.at(index) = channels.at(index).try_send(index);
  }

  void decide() {
    const auto take = [this](std::optional<std::size_t> index) { received.at(index.value()) = letters.at(*index); };
    select(on_recv(channels[0], take), on_recv(channels[1], take), on_timeout(1ms, [this] { timed_out = true; }));
    decided.reach();
  }

  void judge() const {
    decided.await();
    settle();
    expect(sent == received, "just what was sent to arrive");
    expect(int{sent[0]} + int{sent[1]} + int{timed_out} == 1, "exactly one winner");
  }

  std::array<chan<std::size_t>, 2> channels;
  std::array<bool, 2> letters{};
  std::array<bool, 2> sent{};
  std::array<bool, 2> received{};
  bool timed_out = false;
  milestone decided;
};

void wake_a_thread() {
  contest match;
  spawn([&] { match.decide(); });
  spawn([&] { match.compete(0); });
  spawn([&] { match.compete(1); });
  begin();
  match.judge();
}

/// One sender is a goroutine on the other P.
void wake_a_goroutine() {
  start_runtime(2, 2);
  contest match;
  milestone has_started;
  milestone selects;
  go([&] {
    has_started.reach();
    selects.await();
    match.compete(0);
  });
  has_started.await();
  go([&] {
    begin();
    selects.reach();
    match.decide();
  });
  selects.await();
  match.compete(1);
  match.judge();
}

/// The sender's thread goes on with the receiver, which may not have left its stack yet.
void resume_on_another_thread() {
  start_runtime(2, 2);
  const chan<int> channel;
  milestone has_started;
  milestone receives;
  milestone received;
  go([&] {
    has_started.reach();
    receives.await();
    channel.send(1);
  });
  has_started.await();
  go([&] {
    begin();
    receives.reach();
    expect(channel.recv() == 1, "the value");
    received.reach();
  });
  received.await();
  settle();
}

}  // namespace

std::vector<check> waiter_checks() {
  using enum damage;
  using enum operation;
  return {
      {"waiter.thread",
       wake_a_thread,
       3,
       1000,
       {{force, update, {"claim_first", "claim"}},
        {force, update, {"block_thread", "claim"}},
        {relax, update, {"wake_thread"}},
        {relax, load, {"sleep_until_woken"}},
        {force, update, {"sleep_until_woken"}},
        {drop, update, {"finish", "try_lock"}}}},
      {"waiter.goroutine",
       wake_a_goroutine,
       1,
       1000,
       {{force, update, {"claim_first", "claim"}}, {force, update, {"fire", "claim"}}}},
      {"waiter.change_of_thread",
       resume_on_another_thread,
       1,
       1000,
       {{relax, load, {"prepare_resume"}}, {relax, store, {"switch_context"}}}},
  };
}

}  // namespace weft::test::model
