// Twins of reference/heap.go.
#include <array>
#include <atomic>

#include <weft/gc.hpp>

#include "bench.hpp"
#include "heap_workloads.hpp"

namespace bench {
namespace {

namespace gc = weft::gc;

struct managed_heap {
  template <class T>
  using ptr = gc::ptr<T>;

  template <class T, class... Args>
  static ptr<T> make(Args&&... args) {
    return gc::make<T>(std::forward<Args>(args)...);
  }
  template <class T>
  static ptr<T[]> make_array(integer count) {
    return gc::make<T[]>(static_cast<std::size_t>(count));
  }
  static auto* get(const auto& pointer) { return pointer.get(); }
  static void each(integer count, const auto& body) { bench::each(count, body); }
};

using managed = heap_workloads<managed_heap>;

struct record {
  gc::ptr<record> next;
  std::array<integer, 3> payload;
};

gc::ptr<record> make_record(const gc::ptr<record>& next, integer key) {
  gc::ptr<record> made = gc::make<record>(next);
  made->payload[0] = key;
  return made;
}

// Allocates 32-byte objects of which only the newest 1024 stay reachable.
void alloc_small() {
  const integer n = scaled(30'000'000);
  const auto recent = gc::make<gc::ptr<record>[]>(1024);
  per_op("alloc_small", n, [&] {
    for (integer i = 0; i < n; ++i) recent[i % 1024] = make_record(nullptr, i);
  });
  expect(recent[(n - 1) % 1024]->payload[0], n - 1);
}

gc::ptr<record> five_records(integer key) {
  gc::ptr<record> head;
  for (int i = 0; i < 5; ++i) head = make_record(head, key);
  return head;
}

// Replaces random entries of a large table of five-record lists and times each batch of 100 replacements: the stalls
// that collection causes are the tail.
void gc_cache() {
  constexpr integer goroutines = 2;
  constexpr integer batch = 100;
  const integer slots = scaled(500'000);
  const integer batches = scaled(20'000);
  const auto tables = gc::make<gc::ptr<gc::ptr<record>[]>[]>(goroutines);
  each(goroutines, [&](integer g) {
    tables[g] = gc::make<gc::ptr<record>[]>(static_cast<std::size_t>(slots));
    for (integer key = 0; key < slots; ++key) tables[g][key] = five_records(key);
  });
  std::vector<weft::duration> took(static_cast<std::size_t>(goroutines * batches));
  std::atomic<std::size_t> next{0};
  per_op("gc_cache", goroutines * batches * batch, [&] {
    each(goroutines, [&](integer g) {
      auto x = static_cast<std::uint64_t>(g + 1);
      for (integer b = 0; b < batches; ++b) {
        const weft::time_point start = weft::now();
        for (integer i = 0; i < batch; ++i) {
          x = xorshift(x);
          const auto key = static_cast<integer>(x % static_cast<std::uint64_t>(slots));
          expect(tables[g][key]->next->payload[0], key);
          tables[g][key] = five_records(key);
        }
        took[next++] = weft::now() - start;
      }
    });
  });
  report_quantile("gc_cache.p999", took, 0.999);
  report_peak("gc_cache");
}

// Has 64 clients each build lists and send them to 8 servers. A server keeps the newest for each key in a map, and
// answers with the one before.
void gc_sessions() {
  struct call {
    gc::ptr<record> list;
    weft::chan<gc::ptr<record>> reply;
  };
  constexpr integer clients = 64;
  const integer keys = scaled(2'000);
  const integer rounds = 20 * keys;
  std::vector<weft::chan<call>> servers;
  for (int i = 0; i < 8; ++i) servers.emplace_back(clients);
  weft::wait_group serving;
  for (const weft::chan<call>& calls : servers) {
    serving.go([&calls] {
      gc::map<integer, gc::ptr<record>> newest;
      for (const call& next : calls) next.reply.send(std::exchange(newest[next.list->payload[0]], next.list));
    });
  }
  wall_and_cpu("gc_sessions", clients * rounds, [&] {
    each(clients, [&](integer client) {
      const weft::chan<gc::ptr<record>> reply(1);
      for (integer i = 0; i < rounds; ++i) {
        const integer key = client * keys + i % keys;
        servers[static_cast<std::size_t>(key) % servers.size()].send({five_records(key), reply});
        const gc::ptr<record> before = *reply.recv();
        expect(before ? before->next->payload[0] : -1, i < keys ? -1 : key);
      }
    });
  });
  for (const weft::chan<call>& calls : servers) calls.close();
  serving.wait();
  report_peak("gc_sessions");
}

// Inserts, finds and deletes a million random keys.
void map_int() {
  const integer n = scaled(1'000'000);
  gc::map<std::uint64_t, integer> table;
  const auto pass = [n](const auto& visit) {
    std::uint64_t x = 1;
    for (integer i = 0; i < n; ++i) {
      x = xorshift(x);
      visit(x, i);
    }
  };
  per_op("map_int", 3 * n, [&] {
    pass([&](std::uint64_t key, integer i) { table[key] = i; });
    pass([&](std::uint64_t key, integer i) { expect(table.at(key), i); });
    pass([&](std::uint64_t key, integer /*i*/) { table.erase(key); });
  });
  expect(static_cast<integer>(table.size()), 0);
}

const registration managed_workloads{
    {"binary_trees", managed::binary_trees},
    {"gc_persistent", managed::gc_persistent},
    {"gc_old_data", managed::gc_old_data},
    {"gc_graph", managed::gc_graph},
    {"gc_interpreter", managed::gc_interpreter},
    {"alloc_small", alloc_small},
    {"gc_cache", gc_cache},
    {"gc_sessions", gc_sessions},
    {"map_int", map_int},
};

}  // namespace
}  // namespace bench
