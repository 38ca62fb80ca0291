// The benchmarks of these names, with work in proportion to the cores.
#include "models/simulator/workloads.hpp"

#include <array>
#include <vector>

#include "models/checks.hpp"
#include "models/simulator/cores.hpp"
#include "platform/random.hpp"
#include "sched/locked_scheduler.hpp"
#include "weft/chan.hpp"
#include "weft/sched.hpp"
#include "weft/sync/wait_group.hpp"

namespace weft::test::model {
namespace {

using namespace std::chrono_literals;

/// Each goroutine keeps its P until `start`, so that every P has one by then.
template <std::invocable<int> Body>
void run_on_each_core(int core_count, time_point start, Body body) {
  detail::locked_scheduler::raise_cpu_count(core_count);
  start_runtime(core_count, core_count + 1);
  for (int index = 0; index < core_count; ++index) {
    go([=] {
      compute_until(start);
      body(index);
    });
  }
  compute_until(start);
  start_sysmon();
}

void spawn_batches(int /*index*/) {
  for (;;) {
    wait_group group;
    for (int count = 0; count < 1000; ++count) {
      group.go(count_operation);
    }
  }
}

void exchange_messages(int /*index*/) {
  const chan<int> requests;
  const chan<int> replies;
  go([=] {
    for (const int value : requests) {
      replies.send(value);
    }
  });
  for (;; count_operation()) {
    requests.send(1);
    static_cast<void>(replies.recv());
  }
}

void sum_tree(const chan<long>& parent, int leaf_count) {  // NOLINT(misc-no-recursion)
  constexpr int branch_count = 10;
  long sum = 1;
  if (leaf_count > 1) {
    const chan<long> children(branch_count);
    for (int branch = 0; branch < branch_count; ++branch) {
      go([&children, leaf_count] { sum_tree(children, leaf_count / branch_count); });
    }
    for (int branch = 0; branch < branch_count; ++branch) {
      sum += *children.recv();
    }
  }
  count_operation();
  parent.send(sum);
}

void sum_trees(int /*index*/) {
  for (const chan<long> root(1);; static_cast<void>(root.recv())) {
    sum_tree(root, 1000);
  }
}

/// Each core starts a server and eight clients. A client calls any server, with a timeout and a new reply channel.
void launch_requests(int core_count, time_point start) {
  const auto* const servers = new std::vector<chan<chan<int>>>(static_cast<std::size_t>(core_count));
  run_on_each_core(core_count, start, [servers](int index) {
    for (int client = 0; client < 8; ++client) {
      go([servers] {
        for (;; count_operation()) {
          const chan<int> reply(1);
          (*servers)[detail::random_below(static_cast<std::uint32_t>(servers->size()))].send(reply);
          select(on_recv(reply, [] {}), on_timeout(1s, [] {}));
        }
      });
    }
    for (const chan<int>& reply : (*servers)[static_cast<std::size_t>(index)]) {
      reply.send(index);
    }
  });
}

/// One plain thread for every four Ps starts goroutines.
void launch_thread_feed(int core_count, time_point start) {
  run_on_each_core(core_count, start, [](int /*index*/) {});
  for (int feeder = 0; feeder < core_count; feeder += 4) {
    spawn([] {
      for (;;) {
        go(count_operation);
      }
    });
  }
}

template <void (*Body)(int)>
void launch_on_each_core(int core_count, time_point start) {
  run_on_each_core(core_count, start, Body);
}

constexpr auto workloads = std::to_array<workload>({{"spawn", launch_on_each_core<spawn_batches>},
                                                    {"pingpong", launch_on_each_core<exchange_messages>},
                                                    {"skynet", launch_on_each_core<sum_trees>},
                                                    {"requests", launch_requests},
                                                    {"thread_feed", launch_thread_feed}});

}  // namespace

std::span<const workload> get_workloads() { return workloads; }

}  // namespace weft::test::model
