#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "weft/base/clock.hpp"
#include "weft/base/detail/callback.hpp"
#include "weft/base/panic.hpp"
#include "weft/sched/go.hpp"

#pragma GCC visibility push(default)

namespace weft {
namespace synctest {

/// What `now()` gives when a bubble begins: as far from the clock's zero as the year 2000 is from 1970.
inline constexpr time_point epoch{std::chrono::seconds(946'684'800)};

/// For a bubble with a seed.
struct limits {
  /// After this many operations the run fails as a livelock.
  std::uint64_t steps = 10'000'000;
  /// A goroutine that keeps the turn for this long in real time loses it, and the order may then not repeat.
  duration patience = std::chrono::seconds(1);
};

struct options {
  /// With one, goroutines take turns, and it decides their order and the choices of `select`.
  std::optional<std::uint64_t> seed = {};
  synctest::limits limits = {};
};

struct explore_options {
  std::uint64_t runs = 1000;
  std::uint64_t first_seed = 1;
  /// Asked after each run, for failures that throw nothing. With GoogleTest, give `testing::Test::HasFailure`.
  std::function<bool()> failed = {};
  synctest::limits limits = {};
};

enum class problem : std::uint8_t {
  deadlock,   ///< Every goroutine is blocked, and no timer is pending.
  leak,       ///< The function has returned, and goroutines are blocked.
  livelock,   ///< The limit of steps was reached.
  exception,  ///< An exception left a goroutine. `run` throws that itself.
  reported,   ///< `explore_options::failed` said so.
};

/// Its message has the stacks of the goroutines that were left.
class failure : public panic_error {
 public:
  failure(const std::string& message, problem kind, std::optional<std::uint64_t> seed, std::exception_ptr cause = {})
      : panic_error(message), kind_(kind), seed_(seed), cause_(std::move(cause)) {}

  [[nodiscard]] problem kind() const noexcept { return kind_; }
  [[nodiscard]] std::optional<std::uint64_t> seed() const noexcept { return seed_; }
  /// Null unless the problem is an exception.
  [[nodiscard]] const std::exception_ptr& cause() const noexcept { return cause_; }

 private:
  problem kind_;
  std::optional<std::uint64_t> seed_;
  std::exception_ptr cause_;
};

}  // namespace synctest

namespace detail {

/// `start` starts the first goroutine.
void run_bubble(const synctest::options& options, callback start);
void explore_bubbles(const synctest::explore_options& options, callback start);

template <class F>
concept bubble_body = std::invocable<F&> && std::is_void_v<main_result<F&>>;

template <bubble_body F>
[[nodiscard]] auto starter_of(F& f) noexcept {
  refuse_nil_function(f);
  return [&f] {
    const go_options options{.stack_size = main_stack_size};
    new_goroutine(&options, [&f] { return std::invoke(f); }).start(nullptr, nullptr);
  };
}

}  // namespace detail

namespace synctest {

/// Runs `f`, and every goroutine that descends from it, in a *bubble*, and returns when all have ended. The bubble's
/// clock moves only when all of them are blocked. Throws the first exception that left any of them, or a `failure`.
template <detail::bubble_body F>
void run(const options& chosen, F&& f) {
  auto start = detail::starter_of(f);
  detail::run_bubble(chosen, detail::callback(start));
}

template <detail::bubble_body F>
void run(F&& f) {
  synctest::run({}, std::forward<F>(f));
}

/// Runs `f` in a bubble for one seed after another. At the first that fails, prints it and throws a `failure`. If
/// `WEFT_SYNCTEST_SEED` is set, tries only that seed.
template <detail::bubble_body F>
void explore(const explore_options& chosen, F&& f) {
  auto start = detail::starter_of(f);
  detail::explore_bubbles(chosen, detail::callback(start));
}

template <detail::bubble_body F>
void explore(F&& f) {
  synctest::explore({}, std::forward<F>(f));
}

/// Waits until every other goroutine of the bubble is blocked or has ended. No time passes.
void wait();

}  // namespace synctest
}  // namespace weft

#pragma GCC visibility pop
