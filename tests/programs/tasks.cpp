#include <weft/async.hpp>
#include <weft/weft.hpp>

#include "support/observe.hpp"
#include "support/scenario.hpp"

namespace {

using weft::task;
namespace async = weft::async;

void park_tasks(int count, const weft::chan<void>& gate) {
  weft::wait_group started;
  started.add(count);
  for (int i = 0; i < count; ++i) {
    weft::go([&started, gate]() -> task<> {
      started.done();
      co_await async::recv(gate);
    });
  }
  started.wait();
}

void deadlock() {
  const weft::chan<void> gate;
  park_tasks(3, gate);
  gate.recv();
}

void panic() {
  weft::wait_group group;
  group.go([]() -> task<> {
    co_await async::yield();
    weft::panic("from a task");
  });
}

void exit_with_parked_tasks() { park_tasks(100, weft::chan<void>()); }

void memory() {
  weft::run([] {
    constexpr int count = 200'000;
    const weft::chan<void> gate;
    park_tasks(1000, gate);
    const long before = weft::test::status_field("RssAnon");
    park_tasks(count, gate);
    weft::test::require((weft::test::status_field("RssAnon") - before) * 1024 / count < 400, "under 400 bytes each");
  });
}

void burst() {
  const long before = weft::test::status_field("RssAnon");
  const weft::chan<void> gate;
  park_tasks(300'000, gate);
  const long added = weft::test::status_field("RssAnon") - before;
  gate.close();
  weft::test::require(weft::test::wait_until([&] { return weft::test::status_field("RssAnon") - before < added / 10; },
                                             std::chrono::milliseconds(50)),
                      "nine tenths of the memory go back");
}

}  // namespace

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv,
                                  {{"deadlock", deadlock},
                                   {"panic", panic},
                                   {"exit", exit_with_parked_tasks},
                                   {"memory", memory},
                                   {"burst", burst}});
}
