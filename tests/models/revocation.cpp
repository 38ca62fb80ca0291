// A P is taken from its thread: first the lease alone, then with the real sysmon, workers and stop signal.
#include "models/checks.hpp"
#include "platform/thread.hpp"
#include "sched/machine.hpp"
#include "sched/notify.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"
#include "weft/time/sleep.hpp"

namespace weft::test::model {
namespace {

using namespace std::chrono_literals;

detail::processor contested(0);

/// `tick` is plain memory, so two users of the P at once are a race. The requests only allow a switch there.
template <bool HasMembarrier>
void revoke_between_sections() {
  detail::platform::heavy_fence_reaches_threads = HasMembarrier;
  detail::processor& p = contested;
  detail::processor_ownership ownership;
  ownership.grant(p);
  spawn([&] {
    for (int i = 0; i < 2; ++i) {
      if (detail::processor* const held = ownership.enter()) {
        held->request_checkpoint();
        ++held->tick;
        expect(i == 0 || ownership.held() == held, "the P to stay for the whole bracket");
      }
      ownership.leave();
    }
  });
  begin();
  if (ownership.begin_revocation(p) && ownership.complete_revocation(p)) {
    ++p.tick;
    ownership.grant(p);
    p.request_checkpoint();
  }
  settle();
  expect(ownership.held() == &p, "the P to be back");
}

/// The only P's goroutine starts another, and gets in its way.
template <void (*Obstruct)(const milestone&)>
void share_one_processor() {
  start_runtime(1, 2);
  std::array<milestone, 3> ran;
  start_sysmon();
  go([&] {
    go([&] {
      ran[0].reach();
      yield();
    });
    begin();
    Obstruct(ran[0]);
    go([&] { ran[1].reach(); });
    yield();
    ran[2].reach();
  });
  for (const milestone& each : ran) {
    each.await();
  }
}

void block_unannounced(const milestone& /*other*/) { detail::platform::sleep_thread(2ms); }
void compute_until(const milestone& other) { other.await(); }

/// sysmon lends the P to a woken goroutine, but the computation ends at that moment and its thread keeps the P.
void end_a_computation_as_its_processor_is_lent() {
  start_runtime(1, 2);
  const chan<void> signal;
  milestone has_computed;
  std::array<milestone, 2> ran;
  go([&] {
    go([&] {
      signal.send();
      has_computed.await();
      yield();
      ran[0].reach();
    });
    static_cast<void>(signal.recv());
    ran[1].reach();
  });
  settle();
  start_sysmon();
  begin();
  detail::platform::sleep_thread(3ms);
  has_computed.reach();
  ran[0].await();
  ran[1].await();
}

// The explorer's clock does not depend on the machine's load, so these can ask for promptness.

void wake_a_receiver_and_compute() {
  start_runtime(2, 2);
  const chan<time_point> channel;
  milestone received;
  go([&] {
    const time_point sent = *channel.recv();
    expect(now() - sent < 1ms, "the receiver to start within a millisecond");
    received.reach();
  });
  settle();
  start_sysmon();
  begin();
  go([&] {
    channel.send(now());
    received.await();
  });
  received.await();
}

void sleep_beside_a_busy_loop() {
  start_runtime(1, 2);
  milestone slept;
  start_sysmon();
  begin();
  go([&] {
    go([&] { slept.await(); });
    for (int i = 0; i < 10; ++i) {
      const time_point due = now() + 1ms;
      sleep_until(due);
      expect(now() - due < detail::time_slice / 2, "the sleeper not to wait out a slice");
    }
    slept.reach();
  });
  slept.await();
}

}  // namespace

std::vector<check> revocation_checks() {
  using enum damage;
  using enum operation;
  return {
      {"revocation.ownership",
       revoke_between_sections<true>,
       unlimited,
       0,
       {{drop, fence, {"heavy_fence"}},
        {drop, store, {"enter"}},
        {drop, load, {"begin_revocation", "is_nonpreemptible"}},
        {drop, update, {"held"}},
        {force, update, {"complete_revocation"}},
        {force, update, {"held"}},
        {relax, store, {"leave"}},
        {relax, load, {"is_nonpreemptible"}},
        {relax, store, {"grant"}},
        {relax, load, {"held"}}}},
      {"revocation.ownership_without_membarrier",
       revoke_between_sections<false>,
       unlimited,
       0,
       {{drop, fence, {"heavy_fence"}}, {drop, fence, {"light_fence"}}}},
      {"revocation.blocked", share_one_processor<block_unannounced>, 1, 1000},
      {"revocation.computing", share_one_processor<compute_until>, 1, 1000},
      {"revocation.ended_handoff", end_a_computation_as_its_processor_is_lent, 1, 1000},
      {"revocation.prompt_receiver", wake_a_receiver_and_compute, 0},
      {"revocation.prompt_sleeper", sleep_beside_a_busy_loop, 0},
  };
}

}  // namespace weft::test::model
