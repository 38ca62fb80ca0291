#include <charconv>
#include <cstdio>
#include <format>
#include <memory>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "synctest/bubble.hpp"
#include "traceback/traceback.hpp"

namespace weft {
namespace detail {
namespace {

using synctest::problem;

constexpr const char* seed_variable = "WEFT_SYNCTEST_SEED";

/// What must outlive the bubbles, and is never destroyed.
struct leftovers {
  static leftovers& get() {
    static auto* const only = new leftovers;
    return *only;
  }

  std::mutex lock;
  std::vector<timer_queue*> free_queues;  // An alarm remembers its last queue.
  timer_queue silent;                     // The alarms that were pending when their bubbles ended.
  list<bubble_state> abandoned;
};

struct queue_recycler {
  void operator()(timer_queue* queue) const {
    leftovers& kept = leftovers::get();
    const std::scoped_lock hold(kept.lock);
    queue->empty_into(kept.silent);
    kept.free_queues.push_back(queue);
  }
};

std::unique_ptr<timer_queue, queue_recycler> borrow_queue() {
  leftovers& kept = leftovers::get();
  const std::scoped_lock hold(kept.lock);
  if (kept.free_queues.empty()) {
    kept.free_queues.push_back(new timer_queue);
  }
  timer_queue* const queue = kept.free_queues.back();
  kept.free_queues.pop_back();
  return {queue, {}};
}

struct verdict {
  problem kind;
  std::string summary;
  std::string details;
  std::exception_ptr cause;
};

std::string summary_of(problem kind, const bubble_state& ended, const synctest::limits& limits) {
  switch (kind) {
    case problem::deadlock:
      return "deadlock: all goroutines in bubble are blocked";
    case problem::leak:
      return "deadlock: main bubble goroutine has exited but blocked goroutines remain";
    case problem::livelock:
      return std::format("livelock: the bubble is still running after {} steps", limits.steps);
    default:
      return "panic: " + describe(ended.exception());
  }
}

/// For the supervisor. Nothing if all went well.
std::optional<verdict> run_once(const synctest::options& options, callback start) {
  const bubble_registration registration;
  const auto alarms = borrow_queue();
  auto owned = std::make_unique<bubble_state>(options, registration.id(), *alarms);
  const bubble_state& state = *owned;
  const std::optional<problem> found = owned->supervise(start);
  if (state.has_goroutines()) {
    const std::scoped_lock hold(leftovers::get().lock);
    leftovers::get().abandoned.push_back(*owned.release());
  }
  if (!found) {
    return std::nullopt;
  }
  verdict judged{*found, summary_of(*found, state, options.limits), {}, state.exception()};
  if (options.seed && state.was_disturbed()) {
    judged.details +=
        "\nThis order may not repeat: a goroutine waited for something outside the bubble, or kept the "
        "turn for too long.";
  }
  if (*found == problem::exception) {
    judged.details += "\n\n" + traceback_of_throw(state.exception());
  } else {
    judged.details += "\n\n" + tracebacks([&](const goroutine_view& view) { return view.bubble == registration.id(); });
  }
  return judged;
}

/// Hand-offs between the supervisor and the members are then switches, whatever the caller is.
template <std::invocable Body>
void as_supervisor(const synctest::limits& limits, Body body) {
  if (own_bubble() != 0) {
    throw_panic("synctest.Run called from within a synctest bubble");
  }
  if (limits.patience <= duration::zero()) {
    throw_panic("synctest: patience must be above zero");
  }
  weft::run({.name = "synctest"}, body);  // The name gives it `extras`.
}

std::optional<std::uint64_t> seed_to_replay() {
  const std::string_view text = trim(environment(seed_variable));
  if (text.empty()) {
    return std::nullopt;
  }
  std::uint64_t seed = 0;
  if (const auto [end, failed] = std::from_chars(text.begin(), text.end(), seed);
      failed != std::errc() || end != text.end()) {
    panic(std::string(seed_variable) + " must be a whole number below 2^64, not \"" + std::string(text) + "\"");
  }
  return seed;
}

}  // namespace

void run_bubble(const synctest::options& options, callback start) {
  std::optional<verdict> judged;
  as_supervisor(options.limits, [&] { judged = run_once(options, start); });
  if (judged && judged->cause) {
    std::rethrow_exception(judged->cause);
  }
  if (judged) {
    const std::string seed = options.seed ? " (seed " + std::to_string(*options.seed) + ")" : "";
    throw synctest::failure(judged->summary + seed + judged->details, judged->kind, options.seed);
  }
}

void explore_bubbles(const synctest::explore_options& options, callback start) {
  if (options.runs == 0) {
    throw_panic("synctest: explore needs at least one run");
  }
  const std::optional<std::uint64_t> replay = seed_to_replay();
  std::uint64_t seed = 0;
  std::optional<verdict> judged;
  as_supervisor(options.limits, [&] {
    for (std::uint64_t tried = 0; !judged && tried < (replay ? 1 : options.runs); ++tried) {
      seed = replay.value_or(options.first_seed + tried);
      judged = run_once({.seed = seed, .limits = options.limits}, start);
      if (!judged && options.failed && options.failed()) {
        judged = verdict{problem::reported, "the test has reported a failure", {}, nullptr};
      }
    }
  });
  if (judged) {
    const std::string advice =
        std::format("synctest: seed {} fails; to replay it, set {}={}\n", seed, seed_variable, seed);
    static_cast<void>(std::fputs(advice.c_str(), stderr));
    throw synctest::failure(advice + judged->summary + judged->details, judged->kind, seed, judged->cause);
  }
}

}  // namespace detail

void synctest::wait() {
  detail::bubble_member* const member = detail::own_member();
  if (member == nullptr) {
    detail::throw_panic("goroutine is not in a bubble");
  }
  static_cast<detail::participant*>(member)->await_quiet();
}

}  // namespace weft
