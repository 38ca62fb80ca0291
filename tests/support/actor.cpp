#include "support/actor.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <iterator>

#include "sched/machine.hpp"
#include "support/child.hpp"
#include "weft/sched.hpp"
#include "weft/synctest/bubble.hpp"
#include "weft/time/sleep.hpp"

namespace weft::test {
namespace {

class anywhere_test final : public testing::Test {
 public:
  anywhere_test(void (*body)(), runs_as kind) : body_(body), kind_(kind) {}

 private:
  void TestBody() override {
    if (kind_ == runs_as::goroutine) {
      run(body_);
    } else {
      run([] {});  // Starting the runtime waits too, which must not pass for an actor's wait.
      body_();
    }
  }

  void (*body_)();
  runs_as kind_;
};

class bubble_test final : public testing::Test {
 public:
  bubble_test(void (*body)(), bool seeded) : body_(body), seeded_(seeded) {}

 private:
  void TestBody() override {
    if (seeded_) {
      synctest::explore({.runs = sanitized ? 5 : 25, .failed = HasFailure}, body_);
    } else {
      synctest::run(body_);
    }
  }

  void (*body_)();
  bool seeded_;
};

/// The C library and the sanitizers wait with other futex operations than weft does.
bool thread_waits_in_weft(int thread_id) {
  std::ifstream state("/proc/self/task/" + std::to_string(thread_id) + "/syscall");
  long number = 0;
  std::uintptr_t address = 0;
  unsigned operation = 0;
  state >> number >> std::hex >> address >> operation;
  // Under an emulator the number is the host's.
  return state && (number == SYS_futex || !emulator_words().empty()) && operation == FUTEX_WAIT_BITSET_PRIVATE;
}

}  // namespace

bool register_anywhere(const char* suite, const char* name, const char* file, int line, void (*body)()) {
  for (const runs_as kind : {runs_as::goroutine, runs_as::thread}) {
    const std::string full_name = std::string(name) + (kind == runs_as::goroutine ? "/goroutine" : "/thread");
    testing::RegisterTest(suite, full_name.c_str(), nullptr, nullptr, file, line,
                          [=]() -> testing::Test* { return new anywhere_test(body, kind); });
  }
  return true;
}

bool register_in_bubble(const char* suite, const char* name, const char* file, int line, void (*body)()) {
  for (const bool seeded : {false, true}) {
    const std::string full_name = std::string(name) + (seeded ? "/explored" : "/bubble");
    testing::RegisterTest(suite, full_name.c_str(), nullptr, nullptr, file, line,
                          [=]() -> testing::Test* { return new bubble_test(body, seeded); });
  }
  return true;
}

runs_as kind_of_caller() noexcept { return goroutine_id() != 0 ? runs_as::goroutine : runs_as::thread; }

actor::actor(void* body, runs_as kind, void (*run)(void*)) {
  const auto act = [this, body, kind, run] {
    if (kind == runs_as::goroutine) {
      goroutine_ = detail::this_machine()->current;
    } else {
      thread_id_ = ::gettid();
    }
    run(body);
    finished_ = true;
  };
  if (kind == runs_as::goroutine) {
    group_.go(act);
  } else {
    thread_ = std::thread(act);
  }
}

actor::~actor() { join(); }

void actor::join() {
  group_.wait();
  if (thread_.joinable()) {
    blocking([this] { thread_.join(); });
  }
}

bool actor::is_parked() const {
  if (const detail::goroutine* const g = goroutine_) {
    return g->context.load() != nullptr && g->stamp.read().is_waiting();  // One that yields has a context too.
  }
  return thread_id_ != 0 && thread_waits_in_weft(thread_id_);
}

void actor::await_parked() const {
  const auto let_it_run = [] { weft::sleep(std::chrono::microseconds(50)); };
  EXPECT_TRUE(wait_until([this] { return finished() || is_parked(); }, let_it_run));
  EXPECT_FALSE(finished()) << "it should have had to wait";
}

void journal::add(std::string_view event) {
  const std::scoped_lock hold(guard_);
  text_ += event;
}

std::string journal::text() const {
  const std::scoped_lock hold(guard_);
  return text_;
}

void erased::in_parallel(int count, const void* body, void (*run)(const void*, int)) {
  std::deque<actor> all;
  for (int i = 0; i < count; ++i) {
    all.emplace_back([=] { run(body, i); }, i % 4 == 1 ? runs_as::thread : runs_as::goroutine);
  }
}

std::string erased::panic_of(detail::callback body) {
  const auto panicked = recover(body);
  return panicked ? panicked->message() : "no panic";
}

bool blocks_for_ever(void (*body)()) {
  static auto* const abandoned = new std::deque<actor>;
  const actor& one = abandoned->emplace_back(body, runs_as::goroutine);
  one.await_parked();
  weft::sleep(std::chrono::milliseconds(2));
  return !one.finished();
}

void expect_death(void (*body)(), const char* pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // GoogleTest starts this program again, with these words.
  std::vector<std::string> command = emulator_words();
  std::ranges::copy(testing::internal::GetArgvs(), std::back_inserter(command));
  testing::internal::SetInjectableArgvs(command);
  EXPECT_EXIT(body(), testing::ExitedWithCode(2), pattern);
}

}  // namespace weft::test
