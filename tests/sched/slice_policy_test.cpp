// The policy on a fake clock: one P, and goroutines that compute for seeded lengths of time.
#include "sched/slice_policy.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <list>
#include <optional>
#include <random>
#include <ranges>

#include "sched/admission_gate.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using detail::computation;
using detail::time_slice;

struct fake_job : computation {
  duration remaining{};
  duration used{};
  duration max_delay{};  ///< What the policy promises for its current wait.
};

/// Carries out the policy as sysmon and a P's holder do, in steps of one round of sysmon.
class fake_processor {
 public:
  static constexpr duration step = 1ms;

  void start_job(duration length, priority level = priority::normal) {
    // Each goroutine ahead, and the running one, takes at most one queue turn and two thread turns.
    const auto position = static_cast<int>(queued_.size()) + 2;
    queued_.push_back(
        {{.started_at = time_, .preempted_at = time_, .level = level}, length, {}, position * 3 * time_slice});
  }

  void run_for(duration length) {
    for (const time_point end = time_ + length; time_ < end; time_ += step) {
      if (!running_) {
        pick_after_exit();
      }
      if (running_) {
        run_step();
      }
    }
  }

  [[nodiscard]] std::size_t get_queued_count() const { return queued_.size(); }
  [[nodiscard]] bool is_idle() const { return !running_ && queued_.empty() && preempted_.empty(); }

  std::size_t max_thread_count = 0;
  int late_count = 0;
  std::array<duration, 3> cpu_time_by_level{};

 private:
  [[nodiscard]] bool is_crowded() const { return detail::is_crowded(static_cast<int>(preempted_.size()), 1); }

  void run_job(const fake_job& job) {
    late_count += time_ - job.preempted_at > job.max_delay ? 1 : 0;
    running_ = job;
    running_->used = {};
  }

  void start_queued_job() {
    run_job(queued_.front());
    running_->started_at = time_;
    queued_.pop_front();
  }

  void resume_job(const computation& chosen) {
    turn_.begin_turn(time_);
    run_job(static_cast<const fake_job&>(chosen));
    preempted_.remove_if([&](const fake_job& job) { return &job == &chosen; });
  }

  void pick_after_exit() {
    if (!preempted_.empty() && (queued_.empty() || turn_.has_ended(time_, false))) {
      resume_job(preempted_.front());
    } else if (!queued_.empty()) {
      start_queued_job();
    }
  }

  void run_step() {
    running_->used += step;
    cpu_time_by_level.at(std::to_underlying(running_->level)) += step;
    if ((running_->remaining -= step) <= 0ms) {
      running_.reset();
    } else if (running_->has_used_slice(running_->used, running_->used, is_crowded())) {
      end_slice();
    }
  }

  void end_slice() {
    const detail::queued_demand demand{.has_goroutines = !queued_.empty(), .crowded = is_crowded()};
    fake_job& ended = preempted_.emplace_back(*std::exchange(running_, std::nullopt));
    ++ended.finished_slice_count;
    ended.preempted_at = time_;
    // Each thread ahead takes a turn, beside a turn of the oldest and two queue turns.
    ended.max_delay = static_cast<int>(preempted_.size()) * 4 * time_slice;
    max_thread_count = std::max(max_thread_count, preempted_.size());
    const auto as_base = [](const fake_job& job) -> const computation& { return job; };
    if (const computation* const next =
            policy_.choose_next_turn(ended, preempted_ | std::views::transform(as_base), demand, time_)) {
      if (demand.crowded) {
        turn_.allow_extension();
      }
      resume_job(*next);
    } else {
      turn_.begin_turn(time_);
      start_queued_job();
    }
  }

  time_point time_{1h};
  detail::slice_policy policy_;
  detail::processor_turn turn_;
  std::optional<fake_job> running_;
  std::deque<fake_job> queued_;
  std::list<fake_job> preempted_;
};

TEST(SlicePolicy, EveryDelayIsBoundedByTheNumberOfGoroutinesAhead) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::minstd_rand random(seed + 1);
    fake_processor processor;
    for (int burst = 0; burst < 12; ++burst) {
      constexpr std::array lengths{1ms, 3ms, 12ms, 25ms, 80ms, 600ms};
      for (auto count = random() % 16; count != 0; --count) {
        processor.start_job(lengths.at(random() % lengths.size()));
      }
      processor.run_for(random() % 800 * 1ms);
    }
    while (!processor.is_idle()) {
      processor.run_for(1s);
    }
    EXPECT_EQ(processor.late_count, 0) << "seed " << seed;
  }
}

TEST(SlicePolicy, NoDelayDependsOnTheLengthOfAJobThatHasEnded) {
  fake_processor processor;
  processor.start_job(2500ms);
  processor.run_for(2400ms);
  for (int index = 0; index < 16; ++index) {
    processor.start_job(1h);
  }
  for (int index = 0; index < 200; ++index) {
    processor.start_job(1ms);
    processor.run_for(50ms);
  }
  EXPECT_EQ(processor.late_count, 0);
}

TEST(SlicePolicy, FiniteJobsTakeFarFewerThreadsThanThereAreJobs) {
  fake_processor processor;
  for (int index = 0; index < 100; ++index) {
    processor.start_job(21ms);
  }
  processor.run_for(2200ms);
  EXPECT_TRUE(processor.is_idle());
  EXPECT_LT(processor.max_thread_count, 50U);
}

TEST(SlicePolicy, HigherLevelsGetMoreTimeAndNoneStarves) {
  fake_processor processor;
  for (const priority level : {priority::high, priority::normal, priority::low}) {
    processor.start_job(1h, level);
  }
  processor.run_for(20s);
  const auto [low, normal, high] = processor.cpu_time_by_level;
  EXPECT_GT(high, 3 * normal);
  EXPECT_GT(normal, 3 * low);
  EXPECT_GT(low, 200ms);
}

TEST(SlicePolicy, AQueuedGoroutineRunsBesideComputationsOfTwoLevels) {
  fake_processor processor;
  processor.start_job(1h, priority::high);
  processor.start_job(1h);
  processor.run_for(1s);
  processor.start_job(1ms);
  processor.run_for(120ms);
  EXPECT_EQ(processor.get_queued_count(), 0U);
}

TEST(SlicePolicy, ASliceEndsByElapsedTimeOnlyAfterSomeProgress) {
  const computation job{.started_at = {}};
  EXPECT_FALSE(job.has_used_slice(9ms, 9ms, false));
  EXPECT_TRUE(job.has_used_slice(10ms, 10ms, false));
  EXPECT_TRUE(job.has_used_slice(5ms, 15ms, false));
  EXPECT_FALSE(job.has_used_slice(1ms, 1s, false));
}

TEST(SlicePolicy, OnlyAnEqualOrHigherLevelGetsATemporaryHandoff) {
  const time_point time{1h};
  const computation normal{.started_at = time};
  const computation high{.started_at = time, .level = priority::high};
  detail::slice_policy policy;
  EXPECT_TRUE(policy.allows_handoff(normal, priority::normal, 1ms, time));
  EXPECT_FALSE(policy.allows_handoff(normal, priority::normal, 500us, time));
  EXPECT_FALSE(policy.allows_handoff(high, priority::normal, 5ms, time));
  policy.suspend_handoffs(time);
  EXPECT_FALSE(policy.allows_handoff(normal, priority::normal, 5ms, time));
  EXPECT_TRUE(policy.allows_handoff(normal, priority::high, 0ms, time));
  EXPECT_TRUE(policy.allows_handoff(normal, priority::normal, 5ms, time + 2 * time_slice));
}

TEST(AdmissionGate, ClosesBelowTheReserveAndOpensOnlyAboveIt) {
  using enum detail::gate_level;
  EXPECT_EQ(choose_gate_level(open, 4, 4), open);
  EXPECT_EQ(choose_gate_level(open, 3, 4), defers_new);
  EXPECT_EQ(choose_gate_level(defers_new, 4, 4), defers_new);
  EXPECT_EQ(choose_gate_level(defers_new, 5, 4), open);
  EXPECT_EQ(choose_gate_level(defers_new, 0, 4), defers_woken_too);
  EXPECT_EQ(choose_gate_level(defers_woken_too, 1, 4), defers_woken_too);
  EXPECT_EQ(choose_gate_level(open, 0, 1), defers_new);
}

}  // namespace
}  // namespace weft::test
