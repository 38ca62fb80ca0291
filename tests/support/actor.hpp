// For tests of things that wait, which must work alike in goroutines and on plain threads.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <concepts>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "support/build.hpp"
#include "support/wait_until.hpp"
#include "weft/base/detail/callback.hpp"
#include "weft/sync/wait_group.hpp"

/// Defines two tests with one body: `name/goroutine` runs it as a goroutine, and `name/thread` on a plain thread.
#define TEST_ANYWHERE(suite, name)                                                         \
  void suite##_##name();                                                                   \
  [[maybe_unused]] const bool suite##_##name##_is_registered =                             \
      ::weft::test::register_anywhere(#suite, #name, __FILE__, __LINE__, &suite##_##name); \
  void suite##_##name()

/// Defines two tests with one body, which runs in a `synctest` bubble: once with no seed, and then with many.
#define TEST_IN_BUBBLE(suite, name)                                                         \
  void suite##_##name();                                                                    \
  [[maybe_unused]] const bool suite##_##name##_is_registered =                              \
      ::weft::test::register_in_bubble(#suite, #name, __FILE__, __LINE__, &suite##_##name); \
  void suite##_##name()

namespace weft::detail {
struct goroutine;
}

namespace weft::test {

bool register_anywhere(const char* suite, const char* name, const char* file, int line, void (*body)());
bool register_in_bubble(const char* suite, const char* name, const char* file, int line, void (*body)());

enum class runs_as : std::uint8_t { goroutine, thread };

[[nodiscard]] runs_as kind_of_caller() noexcept;

/// Runs a function concurrently, by default in the way that its creator runs. The destructor joins.
class actor {
 public:
  template <std::invocable F>
  explicit actor(F f, runs_as kind = kind_of_caller())
      : actor(new F(std::move(f)), kind, [](void* body) {
          (*static_cast<F*>(body))();
          delete static_cast<F*>(body);
        }) {}
  ~actor();

  /// Returns once the function is in its first wait in weft, so that a test can queue waiters in a known order. The
  /// test fails if the function ends instead.
  void await_parked() const;
  void join();
  [[nodiscard]] bool finished() const noexcept { return finished_.load(); }

 private:
  actor(void* body, runs_as kind, void (*run)(void*));

  [[nodiscard]] bool is_parked() const;

  std::atomic<const detail::goroutine*> goroutine_{nullptr};
  std::atomic<int> thread_id_{0};
  std::atomic<bool> finished_{false};
  std::thread thread_;
  wait_group group_;
};

/// An actor that is waiting by the time that it is constructed.
struct parked : actor {
  template <std::invocable F>
  explicit parked(F f, runs_as kind = kind_of_caller()) : actor(std::move(f), kind) {
    await_parked();
  }
};

/// Keeps the order in which things happened.
class journal {
 public:
  void add(std::string_view event);
  [[nodiscard]] std::string text() const;

 private:
  mutable std::mutex guard_;
  std::string text_;
};

namespace erased {
void in_parallel(int count, const void* body, void (*run)(const void*, int));
std::string panic_of(detail::callback body);
}  // namespace erased

/// Calls `f(0)` to `f(count - 1)` at once and joins them. Every fourth, from `f(1)`, has a plain thread.
template <std::invocable<int> F>
void in_parallel(int count, const F& f) {
  erased::in_parallel(count, &f, [](const void* body, int index) { (*static_cast<const F*>(body))(index); });
}

/// The message of the panic that leaves `f`, or "no panic".
template <std::invocable F>
[[nodiscard]] std::string panic_of(F f) {
  auto body = [&f] { static_cast<void>(f()); };
  return erased::panic_of(detail::callback(body));
}

/// Starts `body` as a goroutine, which is then abandoned. True if it parked, and stayed so for a while.
[[nodiscard]] bool blocks_for_ever(void (*body)());

/// Runs `body` in a new process, and expects status 2 and a standard error that matches. For a plain `TEST`.
void expect_death(void (*body)(), const char* pattern);

}  // namespace weft::test
