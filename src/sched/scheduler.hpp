// What all Ps share, as anyone may read it. Without the scheduler's lock each value is a hint. locked_scheduler.hpp
// has the operations that change it, which only the layers `sched` and `runtime` may include.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <span>

#include "sched/admission_gate.hpp"
#include "sched/event_source.hpp"
#include "sched/global_run_queue.hpp"
#include "sched/machine.hpp"
#include "sched/processor.hpp"
#include "sched/processor_mask.hpp"

#pragma GCC visibility push(default)

namespace weft::detail {

/// A list that is changed under the scheduler's lock, and whose size anyone may read.
template <class T>
class counted_list {
 public:
  [[nodiscard]] int size(std::memory_order order = std::memory_order_relaxed) const noexcept {
    return size_.load(order);
  }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] T* front() const noexcept { return items_.front(); }

  void insert(T& item, queue_end end) noexcept {
    end == queue_end::front ? items_.push_front(item) : items_.push_back(item);
    size_.store(size() + 1);
  }
  void erase(T& item) noexcept {
    items_.erase(item);
    size_.store(size() - 1, std::memory_order_relaxed);
  }

 private:
  list<T> items_;
  std::atomic<int> size_{0};
};

/// The parts of the scheduler that need no lock, or that have their own.
struct lock_free_state {
  // Seldom written, and only by sysmon or once.
  std::atomic<event_source*> events{nullptr};
  std::atomic<bool> has_priorities{false};           ///< A goroutine has had a priority other than normal.
  std::atomic<bool> has_stuck_processor{false};      ///< In sysmon's last round. Kept only with more Ps than CPUs.
  std::atomic<processor*> most_overflowed{nullptr};  ///< Had the longest overflow queue in sysmon's last round.
  admission_gate gate;

  /// Threads that hold a P and look for work.
  alignas(cache_line) std::atomic<int> spinning_count{0};

  /// Rises when there is something that a spinning thread should not make wait.
  alignas(cache_line) platform::futex offers{0};
  std::atomic<int> backoff_count{0};  ///< Spinning threads that sleep on `offers` for a moment.

  global_run_queue global_queue;
  locked_run_queue deferred;  ///< What `gate` has turned away.
};

class scheduler {
 public:
  [[nodiscard]] static constexpr const scheduler& get() noexcept { return instance_; }

  /// The Ps that may be used: `GOMAXPROCS`, unless there cannot be that many threads.
  [[nodiscard]] int get_processor_count() const noexcept { return processor_count_.load(std::memory_order_relaxed); }
  [[nodiscard]] int get_idle_processor_count() const noexcept { return idle_processors_.size(); }
  [[nodiscard]] int get_busy_processor_count() const noexcept {
    return get_processor_count() - get_idle_processor_count();
  }
  /// The most CPUs that the process has been allowed to use.
  [[nodiscard]] int get_cpu_count() const noexcept { return cpu_count_.load(std::memory_order_relaxed); }

  /// Every P that has ever been made, disabled ones included.
  [[nodiscard]] std::span<processor* const> get_processors() const noexcept {
    return {table_.data(), table_size_.load(std::memory_order_acquire)};
  }
  [[nodiscard]] processor& get_random_processor() const noexcept;

  /// The first P that has a holder and satisfies `matches`, from the id `first` on and then from zero. Null if none.
  template <std::predicate<processor&> Matches>
  processor* find_held_processor(Matches matches, std::size_t first = 0) const {
    return find_processor(held_mask_, matches, first);
  }
  template <std::invocable<processor&> Visit>
  void for_each_held_processor(Visit visit) const {
    find_held_processor([&](processor& p) { return visit(p), false; });
  }
  /// It may visit some that have none.
  template <std::invocable<processor&> Visit>
  void for_each_processor_with_timers(Visit visit) const {
    find_processor(timer_mask_, [&](processor& p) { return visit(p), false; }, 0);
  }

  /// The process is exiting, and no goroutine may run.
  [[nodiscard]] bool is_frozen() const noexcept { return is_frozen_.load(); }
  [[nodiscard]] bool is_disabled(const processor& p) const noexcept {
    return p.id >= get_processor_count() || is_frozen_.load(std::memory_order_relaxed);
  }

  /// The head of the list of all machines, which `next_machine` links. It only grows, at the head.
  [[nodiscard]] machine* get_first_machine() const noexcept { return first_machine_.load(std::memory_order_acquire); }
  [[nodiscard]] const void* get_machine_list_address() const noexcept { return &first_machine_; }

  [[nodiscard]] int get_spinning_count() const noexcept {
    return shared_.spinning_count.load(std::memory_order_relaxed);
  }
  [[nodiscard]] int get_backoff_count() const noexcept { return shared_.backoff_count.load(std::memory_order_relaxed); }
  [[nodiscard]] int get_preempted_count() const noexcept { return preempted_.size(); }
  /// The netpoll thread included.
  [[nodiscard]] int get_idle_thread_count() const noexcept {
    return idle_threads_.size() + (has_netpoll_thread() ? 1 : 0);
  }
  /// Beside preempted threads, the reserved ones are started in advance: the system's limit shows only in a refusal.
  [[nodiscard]] int get_target_idle_thread_count() const noexcept {
    return preempted_.empty() ? 1 : 1 + max_reserved_thread_count;
  }
  [[nodiscard]] bool has_netpoll_thread() const noexcept {
    return netpoll_thread_.load(std::memory_order_relaxed) != nullptr;
  }
  [[nodiscard]] bool has_returning_threads() const noexcept { return !returning_.empty(); }
  [[nodiscard]] bool has_waiting_threads() const noexcept { return !returning_.empty() || !preempted_.empty(); }

  /// Whether a thread could be woken to look for work, and none is looking.
  [[nodiscard]] bool needs_spinning_thread(std::memory_order order = std::memory_order_seq_cst) const noexcept {
    return idle_processors_.size(order) != 0 && shared_.spinning_count.load(order) == 0;
  }
  /// Whether some P has nothing to run.
  [[nodiscard]] bool has_free_processor() const noexcept {
    return !idle_processors_.empty() || get_spinning_count() != 0;
  }
  /// False if every CPU has a thread that is getting through its goroutines. That takes more Ps than CPUs.
  [[nodiscard]] bool has_cpu_for_stealing() const noexcept {
    return get_busy_processor_count() < get_cpu_count() || shared_.has_stuck_processor.load(std::memory_order_relaxed);
  }

  [[nodiscard]] const global_run_queue& get_global_queue() const noexcept { return shared_.global_queue; }
  [[nodiscard]] bool has_global_work() const noexcept { return !shared_.global_queue.empty(); }
  /// The runnable goroutines that are on no P.
  [[nodiscard]] std::size_t get_global_count() const noexcept {
    return shared_.global_queue.get_size() + shared_.deferred.items.size();
  }
  [[nodiscard]] bool has_stealable_work() const noexcept;
  /// Every P is idle, and no goroutine is runnable.
  [[nodiscard]] bool is_idle() const noexcept { return get_busy_processor_count() == 0 && get_global_count() == 0; }

  [[nodiscard]] time_point get_earliest_timer() const noexcept;
  /// The event source, if anything waits for it.
  [[nodiscard]] event_source* get_awaited_events() const noexcept {
    event_source* const source = shared_.events.load(std::memory_order_acquire);
    return source != nullptr && source->is_awaited() ? source : nullptr;
  }

  /// Count the times that a P was given to a thread, and to a returning one.
  [[nodiscard]] std::uint64_t get_grant_count() const noexcept { return grant_count_.read(); }
  [[nodiscard]] std::uint64_t get_return_count() const noexcept { return return_count_.read(); }

 private:
  friend class locked_scheduler;

  template <std::predicate<processor&> Matches>
  processor* find_processor(const processor_mask& mask, Matches&& matches, std::size_t first) const {
    processor* found = nullptr;
    const auto test = [&](std::size_t id) { return matches(*(found = table_[id])); };
    const std::size_t end = get_processors().size();
    return mask.contains_match(first, end, test) || mask.contains_match(0, first, test) ? found : nullptr;
  }

  static scheduler instance_;

  // Seldom written.
  std::atomic<int> processor_count_{0};
  std::atomic<int> cpu_count_{1};
  std::atomic<bool> is_frozen_{false};
  std::atomic<std::size_t> table_size_{0};
  std::atomic<machine*> first_machine_{nullptr};
  std::array<processor*, max_processor_count> table_{};

  // Read whenever a goroutine enters a local queue; written only as threads run out of work or find it.
  alignas(cache_line) counted_list<processor> idle_processors_;
  counted_list<machine> returning_;
  counted_list<machine> preempted_;

  alignas(cache_line) processor_mask held_mask_;
  /// Has every P that is held or has timers.
  alignas(cache_line) processor_mask timer_mask_;

  alignas(cache_line) lock_free_state shared_;

  /// Guards the changes of all but `shared_`. A worker takes it only inside a non-preemptible section.
  alignas(cache_line) spin_lock lock_;
  counted_list<machine> idle_threads_;
  list<machine> unused_machines_;
  std::atomic<machine*> netpoll_thread_{nullptr};
  time_point netpoll_deadline_ = never;
  time_point timers_last_served_;
  event_source* netpoll_source_ = nullptr;  ///< What the netpoll thread sleeps in, if not on its `wakeup`.
  /// Also by a former netpoll thread, which clears it without the lock as it leaves.
  std::atomic<bool> is_source_in_use_{false};
  single_writer_counter grant_count_;
  single_writer_counter return_count_;
};

inline constexpr const scheduler& sched = scheduler::get();

}  // namespace weft::detail

#pragma GCC visibility pop
