#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "events/latency_counts.hpp"
#include "sched/global_run_queue.hpp"
#include "sched/goroutine.hpp"
#include "sched/goroutine_pool.hpp"
#include "sched/handoff_advisor.hpp"
#include "sched/run_queue.hpp"
#include "sched/single_writer_counter.hpp"
#include "sched/slice_policy.hpp"
#include "stack/stack_pool.hpp"
#include "timers/timer_queue.hpp"
#include "weft/base/detail/list.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

enum class processor_state : std::uint8_t {
  held,      ///< A thread has it.
  idle,      ///< In the idle list, with nothing queued.
  disabled,  ///< Beyond `max_procs`, or the process is exiting. It has nothing queued either.
};

/// How the goroutines that a thread wakes are queued.
enum class delivery : std::uint8_t {
  hand_off,        ///< By a running goroutine: each runs next, as in Go.
  first_of_batch,  ///< By timers or the poller: the first runs next,
  rest_of_batch,   ///< and the others follow in order.
};

/// What a P's holder remembers from one checkpoint to the next. See dispatch.cpp.
struct checkpoint_state {
  std::uint64_t clock_tick = 0;  ///< The tick and the time of the last checkpoint that read the clock.
  time_point clock_time;
  std::uint64_t observed_chain_start = 0;  ///< The `chain_start` that a checkpoint saw at `chain_time`.
  time_point chain_time;
  time_point polled_at;
  queue_rotation normal_rotation;
  queue_rotation low_rotation;
  bool prefers_overflow = false;                ///< Makes the overflow queue and the global queue take turns.
  std::array<std::uint8_t, 4> shard_cursors{};  ///< By `queue_class`.
  std::uint32_t offers_at_refill = 0;
};

/// Go's P: the right to run goroutines, and the caches that go with it. Immortal.
class alignas(cache_line) processor : public list_link<processor> {
 public:
  using local_queue_type = run_queue<goroutine, 256>;

  explicit processor(int index) noexcept : id(index) {}

  /// Under the scheduler's lock.
  [[nodiscard]] processor_state get_state() const noexcept { return state_; }
  /// Without the lock it is a hint, which the machine's `ownership` confirms. The acquire pairs with the grant.
  [[nodiscard]] machine* get_holder() const noexcept { return holder_.load(std::memory_order_acquire); }

  /// Goroutines that cannot be stolen.
  [[nodiscard]] bool has_private_work() const noexcept {
    return run_next.load(std::memory_order_relaxed) != nullptr || !yielded.empty();
  }
  [[nodiscard]] bool has_stealable_work() const noexcept { return !local_queue.empty() || !overflow.items.empty(); }
  [[nodiscard]] bool has_work() const noexcept { return has_private_work() || has_stealable_work(); }
  [[nodiscard]] std::size_t get_stealable_count() const noexcept { return local_queue.size() + overflow.items.size(); }

  /// For anyone: has the holder pass a checkpoint when it next schedules. If a race loses this, one comes soon anyway.
  void request_checkpoint() noexcept { checkpoint_at.store(0, std::memory_order_relaxed); }

  const int id;

 private:
  friend class locked_scheduler;

  processor_state state_ = processor_state::disabled;
  bool last_served_a_thread_ = false;  ///< Makes waiting threads and queued goroutines take turns.
  std::atomic<machine*> holder_{nullptr};

 public:
  // For the holder, inside a non-preemptible section; or for the scheduler's lock when there is no holder. Others read
  // the atomics only as hints.
  alignas(cache_line) std::atomic<goroutine*> run_next{nullptr};
  std::uint64_t tick = 0;  ///< Counts scheduling decisions.
  std::atomic<std::uint64_t> checkpoint_at{0};
  std::uint64_t chain_start = 0;  ///< The last tick that did not take `run_next`.
  delivery mode = delivery::hand_off;
  handoff_advisor advisor;
  descriptor_cache descriptors;
  std::uint64_t next_id = 0;
  std::uint64_t ids_end = 0;
  single_writer_counter started;
  single_writer_counter ended;
  stack_cache stacks;
  goroutine_list yielded;        ///< On their way to `overflow`, in a batch.
  std::uint32_t refill_end = 0;  ///< `local_queue.pushed()` after the last refill from an older queue.
  processor_turn turn;
  checkpoint_state checkpoints;
  latency_counts latencies;  ///< From runnable to running, for a sample of goroutines.

  alignas(cache_line) local_queue_type local_queue;
  /// What did not fit into `local_queue`. Go uses the global queue for that, whose lock every P would then take.
  locked_run_queue overflow;
  alignas(cache_line) timer_queue timers{timer_precision::batched};
};

}  // namespace weft::detail

#pragma GCC visibility pop
