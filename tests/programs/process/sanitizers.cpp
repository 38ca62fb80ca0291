// Sound code that a sanitizer must pass, and planted faults that it must still find.
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::test;

// Not inlined, since AddressSanitizer keeps the frame of a function with assembly off its fake stack.
[[gnu::noinline]] void escape(const void* address) { asm volatile("" : : "r"(address) : "memory"); }

/// Each frame has red zones, which stay poisoned if the sanitizer does not see it go.
template <std::size_t Size>
[[gnu::noinline]] void descend(int depth, void (*at_the_bottom)()) {
  std::array<char, Size> array{};
  escape(array.data());
  if (depth == 0) {
    at_the_bottom();
  } else {
    descend<Size>(depth - 1, at_the_bottom);
  }
  escape(array.data());
}

void throw_and_go_deeper() {
  require(weft::recover([] { descend<100>(5, [] { throw 1; }); }).has_value(), "an exception");
  weft::yield();
  descend<777>(10, weft::yield);
}

void sound() {
  weft::mutex lock;
  int total = 0;
  weft::wait_group group;
  for (int i = 0; i < 200; ++i) {
    group.go([&, i] {
      throw_and_go_deeper();
      weft::with_stack(100'000, throw_and_go_deeper);
      if (i % 20 == 0) {
        weft::on_thread_stack(throw_and_go_deeper);
      }
      const std::scoped_lock hold(lock);
      weft::yield();
      ++total;
      descend<50>(3, weft::goexit);
    });
  }
  group.wait();
  require(total == 200, "every increment");
}

constinit std::atomic<int> holders{0};

template <std::invocable Wait>
void hold_memory(Wait wait) {
  std::array<std::unique_ptr<int>, 8> only_pointers;  // Too many to survive in registers by chance.
  for (auto& pointer : only_pointers) {
    pointer = std::make_unique<int>();
  }
  escape(&only_pointers);
  ++holders;
  wait();
}

void abandoned_goroutines_hold_memory() {
  static constexpr auto park = [] { weft::sleep(1h); };
  weft::go([] { hold_memory(park); });
  weft::go([] { hold_memory([] { weft::with_stack(1000, [] { hold_memory(park); }); }); });
  weft::go([] { hold_memory([] { weft::on_thread_stack([] { hold_memory(park); }); }); });
  weft::go([] { hold_memory(::pause); });
  weft::go([] {
    hold_memory([] {
      while (holders != 0) {
      }
    });
  });
  weft::go({.name = "a name that is long enough to allocate"}, [captured = std::make_unique<int>()] { park(); });
  require(wait_until([] { return holders == 7; }), "all to start");
}

/// The exit cannot stop them if there is no signal to do it with, so their segments end while it looks at them.
void segments_end_during_the_exit() {
  for (int i = 0; i < 4; ++i) {
    weft::go([] {
      for (;;) {
        weft::with_stack(1000, [] { descend<100>(2, [] { ++holders; }); });
      }
    });
  }
  require(wait_until([] { return holders > 10; }), "them to start");
}

void planted_leak() {
  for (int i = 0; i < 10; ++i) {
    weft::run([] { escape(new int); });
  }
}

void planted_use_after_free() {
  weft::run([] {
    auto owner = std::make_unique<int>();
    const volatile int* const dangling = owner.get();
    weft::run([&] { owner.reset(); });
    return *dangling;
  });
}

void planted_stack_overrun() {
  weft::run([] {
    std::array<char, 10> array{};
    const volatile std::size_t past_the_end = array.size();
    const volatile char* volatile start = array.data();
    weft::sleep(1ms);
    return start[past_the_end];
  });
}

int balance = 0;

[[gnu::noinline]] void deposit() { ++balance; }
[[gnu::noinline]] void audit() { require(balance >= 0, "no debt"); }

void planted_race() {
  weft::wait_group group;
  group.go({.name = "depositor"}, deposit);
  group.go({.name = "auditor"}, audit);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"sound", sound},
                          {"abandoned_goroutines_hold_memory", abandoned_goroutines_hold_memory},
                          {"segments_end_during_the_exit", segments_end_during_the_exit},
                          {"planted_leak", planted_leak},
                          {"planted_use_after_free", planted_use_after_free},
                          {"planted_stack_overrun", planted_stack_overrun},
                          {"planted_race", planted_race},
                      });
}
