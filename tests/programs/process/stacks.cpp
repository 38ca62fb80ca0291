// Stacks that overflow, stacks in great numbers, and what becomes of their memory.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <new>
#include <vector>

#include "support/build.hpp"
#include "support/observe.hpp"
#include "support/scenario.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::test;

constexpr std::size_t kib = 1024;

constinit volatile bool bottomless = true;

// ThreadSanitizer cannot recover from an overflow inside its own code, so that is kept out of the recursion.
#if WEFT_TEST_TSAN && defined(__clang__)
[[clang::disable_sanitizer_instrumentation]]
#endif
[[gnu::noinline]] void recurse() {
  auto* const frame = static_cast<volatile char*>(__builtin_alloca(100));
  *frame = 1;
  if (bottomless) {
    recurse();
  }
  *frame = 2;
}

template <std::size_t Size>
[[gnu::noinline]] void fill_a_local_array() {
  void* const array = __builtin_alloca(Size);
  std::memset(array, 1, Size);
  asm volatile("" : : "r"(array) : "memory");
}

/// Goroutines that stay parked, each inside a call of `around`, until this is destroyed.
class crowd {
 public:
  using wrapper = void (*)(const std::function<void()>& park);

  explicit crowd(int size, wrapper around = [](const std::function<void()>& park) { park(); }) {
    parked_.add(size);
    for (int i = 0; i < size; ++i) {
      all_.go([this, around] {
        around([this] {
          parked_.done();
          static_cast<void>(release_.recv());
        });
      });
    }
    parked_.wait();
  }
  crowd(const crowd&) = delete;
  crowd& operator=(const crowd&) = delete;
  ~crowd() { release_.close(); }

 private:
  weft::chan<void> release_;
  weft::wait_group parked_;
  weft::wait_group all_;
};

constexpr std::size_t neighbours = 40;
constexpr std::size_t canary_size = 200 * kib;
std::array<const char*, neighbours> canaries;

/// A fatal error flushes the standard output last of all, which is the chance to look at the other stacks.
void report_on_canaries_at_death() {
  cookie_io_functions_t stream{};
  stream.write = [](void*, const char* text, std::size_t length) {
    for (const char* const canary : canaries) {
      if (std::string_view(canary, canary_size).find_first_not_of('c') != std::string_view::npos) {
        return ssize_t{-1};
      }
    }
    return ::write(STDOUT_FILENO, text, length);
  };
  stdout = ::fopencookie(nullptr, "w", stream);
  std::printf("neighbours intact");
}

void overflow_among_neighbours(void (*overflow)()) {
  const crowd::wrapper with_canary = [](const std::function<void()>& park) {
    static std::atomic<std::size_t> count{0};
    canaries.at(count++) = static_cast<char*>(std::memset(__builtin_alloca(canary_size), 'c', canary_size));
    park();
  };
  const weft::chan<void> begin;
  const crowd older(neighbours / 2, with_canary);
  weft::wait_group culprit;
  culprit.go([&] {
    begin.send();
    begin.send();
    overflow();
  });
  static_cast<void>(begin.recv());
  const crowd younger(neighbours / 2, with_canary);
  report_on_canaries_at_death();
  static_cast<void>(begin.recv());
  culprit.wait();
}

void overflow_named() { weft::run({.name = "parser", .stack_size = 1024 * kib}, recurse); }
void overflow_segment() {
  weft::run([] { weft::with_stack(100 * kib, recurse); });
}
void overflow_segment_of_thread() { weft::with_stack(100 * kib, recurse); }
void overflow_thread_stack() {
  weft::run([] { weft::on_thread_stack(recurse); });
}

/// More than can have a scarce guard, with the usual limit on mappings.
constexpr int too_many_for_guards = 20'000;

/// The oldest goroutine overflows after `wait`, which lasts until the argument is set and the channel is closed.
void overflow_oldest(int others, const std::function<void(const std::atomic<bool>&, weft::chan<void>)>& wait) {
  std::atomic<bool> started{false};
  std::atomic<bool> over{false};
  const weft::chan<void> closed;
  weft::wait_group oldest;
  oldest.go([&] {
    started = true;
    wait(over, closed);
    recurse();
  });
  require(wait_until([&] { return started.load(); }), "a start");
  const crowd rest(others);
  over = true;
  closed.close();
  oldest.wait();
}

void overflow_after_parking() {
  overflow_oldest(too_many_for_guards, [](auto&, const auto& closed) { static_cast<void>(closed.recv()); });
}

void overflow_after_parking_on_segment() {
  overflow_oldest(too_many_for_guards,
                  [](auto&, const auto& closed) { weft::with_stack(kib, [&] { static_cast<void>(closed.recv()); }); });
}

void overflow_after_preemption() {
  overflow_oldest(too_many_for_guards, [](auto& over, const auto&) {
    while (!over) {
    }
  });
}

void overflow_after_blocking() {
  overflow_oldest(too_many_for_guards, [](auto& over, const auto&) {
    while (!over) {
      ::usleep(1000);
    }
  });
}

/// Prints the mappings and the KiB of memory in use while they are parked.
void park(int count) {
  weft::run([count] {
    const crowd parked(count);
    require(weft::num_goroutines() == count + 1, "all to be alive");
    std::printf("%ld %ld\n", count_mappings(), status_field("VmRSS"));
  });
  require(weft::num_goroutines() == 1, "all to have ended");
}

void park_on_segments() {
  const crowd parked(too_many_for_guards, [](const std::function<void()>& wait) { weft::with_stack(kib, wait); });
}

void leave_address_space(long spare_kib) {
  weft::test::limit_addresses(static_cast<rlim_t>(status_field("VmSize") + spare_kib) * kib);
}

void no_room_for_stacks() {
  weft::run([] {
    leave_address_space(100 * 1024);
    const crowd parked(10'000);
  });
}

bool throws_bad_alloc(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

void no_room_for_segment() {
  weft::run([] {
    leave_address_space(300 * 1024);
    require(throws_bad_alloc([] { weft::with_stack(500 * kib * kib, [] {}); }), "bad_alloc");
    require(weft::with_stack(kib, [] { return true; }), "a smaller segment");
  });
}

void no_room_for_goroutines() {
  weft::run([] {
    std::atomic<long> ran{0};
    long started = 0;
    weft::wait_group group;
    group.go([] {});  // Leaves a stack in the pool.
    group.wait();
    leave_address_space(1024);
    const auto start_for_ever = [&] {
      for (;; ++started) {
        group.go([&] { ++ran; });
      }
    };
    require(throws_bad_alloc(start_for_ever), "bad_alloc");
    group.wait();
    require(ran == started, "every goroutine that was started to run");
  });
}

void overflow_beyond_large_stack_limit() {
  weft::run([] {
    const crowd parked(70'000);
    weft::wait_group group;
    group.go({.stack_size = 8192 * kib}, fill_a_local_array<4096 * kib>);
    group.wait();
    group.go(recurse);
  });
}

void overflow_under_address_space_limit() {
  leave_address_space(4096 * 1024);
  const crowd parked(5000);
  weft::wait_group().go(recurse);
}

void print_default_stack_size() { std::printf("%zu", weft::default_stack_size()); }

/// Touches 2 MiB of stack, and returns an address in the middle of that.
[[gnu::noinline]] const char* touch_deep_stack() {
  fill_a_local_array<2048 * kib>();
  return static_cast<const char*>(__builtin_frame_address(0)) - 1024 * kib;
}

/// One goroutine waits for long, one wakes often, and one waits on a segment. Their live frames must stay intact.
void shrink_stacks() {
  const weft::chan<void> done;
  const weft::chan<const char*> deep_addresses;
  const auto wait_after_deep_call = [&](weft::duration wake_interval) {
    constexpr std::size_t live_size = 10 * kib;
    const std::string_view live(static_cast<char*>(std::memset(__builtin_alloca(live_size), 'c', live_size)),
                                live_size);
    deep_addresses.send(touch_deep_stack());
    while (weft::select(weft::on_recv(done, [] { return false; }),
                        weft::on_recv(weft::after(wake_interval), [] { return true; }))) {
    }
    require(live.find_first_not_of('c') == std::string_view::npos, "the live frame to be intact");
  };
  weft::wait_group group;
  group.go([&] { wait_after_deep_call(1h); });
  group.go([&] { wait_after_deep_call(50ms); });
  group.go([&] { weft::with_stack(3000 * kib, [&] { wait_after_deep_call(1h); }); });
  for (const char* const address : {*deep_addresses.recv(), *deep_addresses.recv(), *deep_addresses.recv()}) {
    require(wait_until([address] { return !is_resident(address); }, 50ms), "the deep pages to be discarded");
  }
  done.close();
}

void burst() {
  weft::run([] {});
  const long calm_memory = status_field("VmRSS") + status_field("VmPTE");
  const long calm_threads = status_field("Threads");
  long peak_memory = 0;
  long peak_threads = 0;
  weft::run([&] {
    const crowd deep(4000, [](const std::function<void()>& wait) {
      fill_a_local_array<64 * kib>();
      wait();
    });
    constexpr int blockers = 200;
    std::atomic<int> blocked{0};
    std::mutex gate;
    weft::wait_group group;
    const std::scoped_lock shut(gate);
    for (int i = 0; i < blockers; ++i) {
      group.go([&] {
        ++blocked;
        const std::scoped_lock pass(gate);
      });
    }
    require(wait_until([&] { return blocked == blockers; }), "all to block");
    peak_memory = status_field("VmRSS") + status_field("VmPTE");
    peak_threads = status_field("Threads");
  });
  require(peak_memory - calm_memory > 4000 * 64 && peak_threads > 200, "a burst");
  const auto memory_is_back = [&] {
    return status_field("VmRSS") + status_field("VmPTE") - calm_memory < (peak_memory - calm_memory) / 10;
  };
  require(wait_until(memory_is_back, 50ms), "nine tenths of the memory to go");
  require(wait_until([&] { return status_field("Threads") - calm_threads < (peak_threads - calm_threads) / 10; }, 50ms),
          "nine tenths of the threads to go");
  const crowd again(1000);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {
                          {"overflow_by_recursion", [] { overflow_among_neighbours(recurse); }},
                          {"overflow_by_array", [] { overflow_among_neighbours(fill_a_local_array<9000 * kib>); }},
                          {"overflow_named", overflow_named},
                          {"overflow_segment", overflow_segment},
                          {"overflow_segment_of_thread", overflow_segment_of_thread},
                          {"overflow_thread_stack", overflow_thread_stack},
                          {"overflow_after_parking", overflow_after_parking},
                          {"overflow_after_parking_on_segment", overflow_after_parking_on_segment},
                          {"overflow_after_preemption", overflow_after_preemption},
                          {"overflow_after_blocking", overflow_after_blocking},
                          {"park_200000", [] { park(200'000); }},
                          {"park_on_segments", park_on_segments},
                          {"no_room_for_stacks", no_room_for_stacks},
                          {"no_room_for_segment", no_room_for_segment},
                          {"no_room_for_goroutines", no_room_for_goroutines},
                          {"overflow_beyond_large_stack_limit", overflow_beyond_large_stack_limit},
                          {"overflow_under_address_space_limit", overflow_under_address_space_limit},
                          {"print_default_stack_size", print_default_stack_size},
                          {"shrink_stacks", shrink_stacks},
                          {"burst", burst},
                      });
}
