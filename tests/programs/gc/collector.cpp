// What the managed heap does to a whole process. tests/process/collector_test.cpp runs these.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "support/build.hpp"
#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/chan.hpp"
#include "weft/diag.hpp"
#include "weft/gc.hpp"
#include "weft/os.hpp"
#include "weft/sched.hpp"
#include "weft/sync.hpp"
#include "weft/time.hpp"

namespace {

namespace gc = weft::gc;
using weft::test::require;
using weft::test::status_field;

constexpr long mib = 1 << 20;

struct cell {
  gc::ptr<cell> next;
  long value = 0;
};

gc::ptr<cell> make_list(long count) {
  gc::ptr<cell> head;
  for (long i = 0; i < count; ++i) {
    head = gc::make<cell>(head, i);
  }
  return head;
}

void require_intact(const gc::ptr<cell>& head, long count) {
  for (const cell* each = head.get(); each != nullptr; each = each->next.get()) {
    require(each->value == --count, "the values in order");
  }
  require(count == 0, "the whole list");
}

void limit_addresses(long bytes) { weft::test::limit_addresses(static_cast<rlim_t>(bytes)); }

void allocate_garbage(long bytes) {
  for (long i = 0; i < bytes / 1024; ++i) {
    static_cast<void>(gc::make<std::array<long, 128>>());
  }
}

void nothing() {}

void long_list() {
  limit_addresses(4096 * mib);
  weft::run([] {
    constexpr long count = 50'000'000;
    const gc::ptr<cell> head = make_list(count);
    gc::collect();
    require(gc::stats().live_bytes == count * sizeof(cell), "all of it live");
    require_intact(head, count);
  });
}

void out_of_memory() {
  limit_addresses(768 * mib);
  weft::run([] {
    const gc::ptr<cell> kept = make_list(1000);
    gc::set_percent(-1);
    allocate_garbage(1024 * mib);  // Only the collections of a full heap make room for this.
    for (const std::size_t size : {1000U, 3'000'000U}) {
      struct piece {
        gc::ptr<piece> next;
        gc::ptr<char[]> bytes;
      };
      long total = 0;
      try {
        for (gc::ptr<piece> retained;; total += static_cast<long>(size)) {
          retained = gc::make<piece>(retained, gc::make<char[]>(size));
        }
      } catch (const std::bad_alloc&) {
        require(total > 100 * mib, "a fair part of the addresses");
      }
      require_intact(kept, 1000);
    }
    require_intact(make_list(100'000), 100'000);
  });
}

void memory_limit() {
  const gc::ptr<cell> kept = make_list(mib / 2);
  allocate_garbage(300 * mib);
  const gc::statistics statistics = gc::stats();
  require(gc::set_memory_limit(-1) == 32 * mib && gc::set_percent(-1) == -1, "the environment's settings");
  require(statistics.cycles > 5 && statistics.forced_cycles == 0, "cycles for the limit alone");
  require(statistics.resident_bytes < 40 * mib, "a heap near the limit");
  require(statistics.total_bytes == 308 * mib && statistics.total_objects == mib / 2 + 300 * 1024, "exact totals");
  require_intact(kept, mib / 2);
}

void collection_off() {
  allocate_garbage(32 * mib);
  require(gc::stats().cycles == 0 && gc::stats().heap_bytes == 32 * mib, "no cycle");
}

void slow_destructors() {
  struct slow {
    ~slow() { weft::test::compute_for(std::chrono::microseconds(20)); }
    std::array<long, 2048> bulk;
  };
  for (int i = 0; i < 10'000; ++i) {
    static_cast<void>(gc::make<slow>());
  }
  require(gc::stats().resident_bytes < 80 * mib, "an allocator that waits for destructors");
}

void sleeping_destructors() {
  struct sleeping {
    ~sleeping() { weft::sleep(std::chrono::milliseconds(30)); }
    std::array<long, mib / 8> bulk;
  };
  for (int i = 0; i < 40; ++i) {
    static_cast<void>(gc::make<sleeping>());
    require(gc::stats().dying_bytes < 24 * mib, "a bounded backlog of destructors");
  }
}

/// The sanitizers' allocators keep hundreds of megabytes of freed memory.
void require_peak_below(long bytes) {
  require(weft::test::sanitized || status_field("VmHWM") < bytes / 1024, "bounded resident memory");
}

struct document {
  std::string text;
};

void owned_memory() {
  for (int i = 0; i < 300; ++i) {
    gc::make<document>()->text.assign(mib, 'x');
  }
  require(gc::stats().cycles != 0, "a cycle for external memory alone");
  require_peak_below(100 * mib);
}

void memory_acquired_without_allocating() {
  std::vector<gc::ptr<document>> documents(32);
  std::ranges::generate(documents, [] { return gc::make<document>(); });
  for (gc::ptr<document>& each : documents) {
    std::exchange(each, nullptr)->text.assign(mib, 'x');
  }
  require(weft::test::wait_until([] { return gc::stats().cycles != 0; }), "a cycle that the collector's thread starts");
}

void unrelated_memory() {
  std::vector<std::string> texts;
  for (int i = 0; i < 2000; ++i) {
    texts.emplace_back(mib / 16, 'x');
    static_cast<void>(gc::make<document>());
  }
  require(gc::stats().cycles < 100, "few cycles for memory that no managed object owns");
}

void finalizer_records() {
  for (int i = 0; i < (weft::test::sanitized ? 50'000 : 400'000); ++i) {
    gc::set_finalizer(gc::make<cell>(),
                      [payload = std::array<long, 32>()](cell& /*dead*/) { static_cast<void>(payload); });
  }
  require_peak_below(80 * mib);
}

void gives_memory_back() {
  const auto fill_and_drop = [] {
    const std::vector<gc::ptr<cell>> roots(mib, make_list(4 * mib));
    require(gc::stats().resident_bytes > 64 * mib && gc::stats().root_bytes >= 8 * mib, "a large heap");
  };
  const auto is_small = [] { return gc::stats().resident_bytes < mib && gc::stats().root_bytes < mib; };
  fill_and_drop();
  gc::free_os_memory();
  require(is_small(), "a small heap at once");
  require(weft::test::sanitized || status_field("VmRSS") < 24 * 1024, "a small process");
  fill_and_drop();
  gc::collect();
  require(weft::test::wait_until(is_small, std::chrono::milliseconds(20)), "a small heap in the background");
}

void one_cycle() {
  const gc::ptr<cell> kept = make_list(mib / 8);
  gc::collect();
}

void use_after_collection() {
  const volatile long* const raw = &make_list(1)->value;
  gc::collect();
  std::printf("%ld\n", *raw);
}

/// A copy as bytes goes round the barrier: it puts a white object, that nothing else reaches, behind a black one.
void missed_edge() {
  gc::set_percent(-1);
  const gc::ptr<cell> live_list = make_list(mib / 4);
  std::thread([] {
    for (;;) {
      gc::collect();
    }
  }).detach();
  for (;;) {
    std::array<char, sizeof(void*)> hidden{};
    gc::ptr<cell> target = make_list(1);
    std::memcpy(hidden.data(), static_cast<const void*>(&target), hidden.size());
    target.reset();
    ::usleep(500);
    const gc::ptr<cell> owner = make_list(1);
    std::memcpy(static_cast<void*>(&owner->next), hidden.data(), hidden.size());
    ::usleep(500);
  }
}

void second_finalizer() {
  const gc::ptr<cell> object = make_list(1);
  for (int i = 0; i < 2; ++i) {
    gc::set_finalizer(object, [](cell& /*dead*/) {});
  }
}

void concurrent_map_writes() {
  struct waits_inside {
    explicit waits_inside(const weft::chan<int>& inside) {
      inside.send(0);
      inside.send(0);
    }
  };
  gc::map<int, waits_inside> table;
  const weft::chan<int> inside;
  weft::go([&] { table.try_emplace(1, inside); });
  static_cast<void>(inside.recv());
  table.erase(2);
}

void deadlock() {
  weft::run([] {
    one_cycle();
    static_cast<void>(weft::chan<int>().recv());
  });
}

void exit_while_busy() {
  static const struct allocates_at_exit {
    ~allocates_at_exit() {
      const gc::ptr<cell> late = make_list(1000);
      allocate_garbage(16 * mib);
      gc::collect();
      require_intact(late, 1000);
    }
  } last;
  for (int i = 0; i < 4; ++i) {
    weft::go([] {
      for (;;) {
        require_intact(make_list(1000), 1000);
        static_cast<void>(gc::make<std::string>());
      }
    });
  }
  gc::collect();
}

/// Pages of shadow slots are given back while threads store roots in them.
void roots_come_and_go() {
  std::atomic<bool> done{false};
  std::vector<gc::ptr<cell>> roots(4096);
  std::vector<std::jthread> threads;
  for (std::size_t own = 0; own < 3; ++own) {
    threads.emplace_back([&, own] {
      for (std::size_t i = 0; !done; ++i) {
        gc::ptr<cell>& root = roots[i % 8 * 512 + own];
        root = make_list(3);
        std::this_thread::yield();
        require_intact(root, 3);
        root.reset();
      }
    });
  }
  for (int i = 0; i < 50; ++i) {
    gc::free_os_memory();
  }
  done = true;
}

/// With a private member, `make` cannot reject it.
class leaky {
 public:
  void add(const gc::ptr<leaky>& other) { others_.push_back(other); }

 private:
  std::vector<gc::ptr<leaky>> others_;
};

[[gnu::noinline]] void make_leaking_cycles() {
  for (int i = 0; i < 7; ++i) {
    const auto object = gc::make<leaky>();
    object->add(object);
  }
}

void exact_profile() {
  const gc::ptr<cell> kept = make_list(100);
  static_cast<void>(make_list(200));
  make_leaking_cycles();
  require(weft::diag::refresh_profile("heap").has_value(), "a collection");
  require(weft::diag::write_profile("heap", weft::os::standard_output(), 1).has_value(), "a profile");
}

/// Two places take turns, in step with the claiming of slots.
void sampled_profile() {
  const std::array<void (*)(), 2> call_sites{[] { static_cast<void>(gc::make<cell>()); },
                                             [] { static_cast<void>(gc::make<cell>(nullptr, 1)); }};
  for (std::size_t i = 0; i < 256 * 1024; ++i) {
    call_sites[i % 2]();
  }
  gc::collect();
  require(weft::diag::write_profile("allocs", weft::os::standard_output(), 1).has_value(), "a profile");
}

void mixed_profile() {
  for (std::size_t i = 0; i < 64 * 1024; ++i) {
    static_cast<void>(gc::make<char[]>(i % 4096 == 0 ? 1U << 20U : 32U));
  }
  gc::collect();
  require(weft::diag::write_profile("allocs", weft::os::standard_output(), 1).has_value(), "a profile");
}

void traced_cycle() {
  const auto recorder = weft::diag::flight_recorder::start();
  gc::collect();
  require(recorder->write(weft::os::standard_output()).has_value(), "a trace");
  require(std::get<std::uint64_t>(weft::diag::read_metric("/gc/cycles/forced:gc-cycles")->value) == 1, "one cycle");
}

}  // namespace

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv,
                                  {{"nothing", nothing},
                                   {"exact_profile", exact_profile},
                                   {"sampled_profile", sampled_profile},
                                   {"mixed_profile", mixed_profile},
                                   {"traced_cycle", traced_cycle},
                                   {"long_list", long_list},
                                   {"out_of_memory", out_of_memory},
                                   {"memory_limit", memory_limit},
                                   {"collection_off", collection_off},
                                   {"slow_destructors", slow_destructors},
                                   {"sleeping_destructors", sleeping_destructors},
                                   {"owned_memory", owned_memory},
                                   {"memory_acquired_without_allocating", memory_acquired_without_allocating},
                                   {"unrelated_memory", unrelated_memory},
                                   {"finalizer_records", finalizer_records},
                                   {"gives_memory_back", gives_memory_back},
                                   {"one_cycle", one_cycle},
                                   {"use_after_collection", use_after_collection},
                                   {"missed_edge", missed_edge},
                                   {"second_finalizer", second_finalizer},
                                   {"concurrent_map_writes", concurrent_map_writes},
                                   {"deadlock", deadlock},
                                   {"exit_while_busy", exit_while_busy},
                                   {"roots_come_and_go", roots_come_and_go}});
}
