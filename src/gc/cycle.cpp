#include "gc/cycle.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <optional>

#include "gc/audit.hpp"
#include "gc/destructors.hpp"
#include "gc/marker.hpp"
#include "gc/profile.hpp"
#include "gc/roots.hpp"
#include "gc/specials.hpp"
#include "gc/state.hpp"
#include "gc/wakeup.hpp"
#include "sched/waiter.hpp"

namespace weft::detail::managed {
namespace {

duration collector_time() noexcept {
  return pace.get_cpu_time(marker_role::background) + pace.get_cpu_time(marker_role::assist);
}

void raise_to(std::atomic<cycle_number>& counter, cycle_number minimum) noexcept {
  for (cycle_number seen = counter.load(); seen < minimum && !counter.compare_exchange_weak(seen, minimum);) {
  }
}

/// What `GODEBUG=gctrace=1` prints for a cycle.
struct cycle_trace {
  time_point origin = never;
  duration assist_before{};
  duration background_before{};
  pacer::bytes heap_at_start = 0;
  pacer::bytes goal = 0;

  void begin(time_point start) noexcept {
    *this = {std::min(origin, start), pace.get_cpu_time(marker_role::assist),
             pace.get_cpu_time(marker_role::background), pace.heap_bytes(), pace.goal()};
  }

  void print(cycle_number cycle, time_point start, pacer::bytes heap_at_end, const char* suffix) const noexcept {
    const auto ms = [](duration length) { return std::chrono::duration<double, std::milli>(length).count(); };
    const auto mb = [](pacer::bytes amount) { return static_cast<long long>(amount >> 20U); };
    const int saved_error = errno;
    std::array<char, 256> line{};
    const int length = std::snprintf(
        line.data(), line.size(),
        "gc %llu @%.3fs %.0f%%: %.3f ms clock, %.3f/%.3f ms cpu, %lld->%lld->%lld MB, %lld MB goal, %lld MB roots, "
        "%d P%s\n",
        static_cast<unsigned long long>(cycle), ms(start - origin) / 1000,
        100 * ms(collector_time()) / ms(real_now() - origin) / parallelism(), ms(real_now() - start),
        ms(pace.get_cpu_time(marker_role::assist) - assist_before),
        ms(pace.get_cpu_time(marker_role::background) - background_before), mb(heap_at_start), mb(heap_at_end),
        mb(pace.live_bytes()), mb(goal), mb(static_cast<pacer::bytes>(root_bytes())), parallelism(), suffix);
    [[maybe_unused]] const ssize_t written =
        ::write(STDERR_FILENO, line.data(), std::min(static_cast<std::size_t>(length), line.size() - 1));
    errno = saved_error;
  }
};

/// The phase that an execution trace shows. It is never destroyed, since a cycle may run while the process exits.
union traced_phase {
  constexpr traced_phase() noexcept : current() {}
  constexpr ~traced_phase() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  std::optional<trace_phase> current;
};

class cycle_driver {
 public:
  bool advance(mutator& self) noexcept {
    const std::unique_lock lock_guard(lock_, std::try_to_lock);
    bool moved = false;
    while (lock_guard.owns_lock() && step(self)) {
      moved = true;
    }
    return moved;
  }

  [[nodiscard]] bool is_due() const noexcept { return is_major_requested() || pace.is_cycle_due(); }

  std::atomic<cycle_number> requested{0};
  std::atomic<cycle_number> requested_by_program{0};
  std::atomic<cycle_number> marked{0};
  std::atomic<cycle_number> completed{0};
  std::atomic<cycle_number> started_major{0};
  std::atomic<cycle_number> completed_major{0};
  std::atomic<cycle_number> forced{0};
  std::atomic<cycle_number> minor{0};
  std::atomic<time_point> started_at{};
  std::atomic<duration> time_before{};

  spin_lock waiters_lock;
  wait_queue waiters;

 private:
  [[nodiscard]] bool is_major_requested() const noexcept { return started_major.load() < requested.load(); }

  bool step(mutator& self) noexcept {
    update_view(self);
    if (handshake_pending_ && !poll_handshake(fenced_)) {
      return false;
    }
    handshake_pending_ = false;
    switch (self.seen().now()) {
      case phase::idle:
        return is_due() && age_cards() && begin_cycle();
      case phase::starting:
        begin_marking();
        return change_to(phase::marking, handshake::none);
      case phase::marking:
        return try_to_end_marking();
      case phase::auditing:
        audit_marks(self);
        return begin_clearing();
      case phase::clearing:
        return clear_some(self);
      case phase::sweeping:
        return try_to_end_sweeping();
    }
    return false;
  }

  enum class handshake : bool { none, needed };

  /// With no handshake, a thread may keep the view before for any length of time.
  bool change_to(view next, handshake mode = handshake::needed) noexcept {
    next.make_current();
    handshake_pending_ = mode == handshake::needed;
    fenced_ = false;
    return true;
  }
  bool change_to(phase next, handshake mode = handshake::needed) noexcept {
    return change_to(view::current().with_phase(next), mode);
  }

  /// Ages one slice of the card table, which bounds the delay of the calling thread. Returns true after the last.
  bool age_cards() noexcept {
    constexpr std::size_t slice_bytes = std::size_t{128} << 20U;
    const std::size_t heap_end = heap.pages().mapped_bytes();
    const std::size_t slice_end = std::min(aged_bytes_ + slice_bytes, heap_end);
    heap.cards().age(aged_bytes_, slice_end);
    aged_bytes_ = slice_end != heap_end ? slice_end : 0;
    return aged_bytes_ == 0;
  }

  bool begin_cycle() noexcept {
    const view next =
        view::current().with_next_cycle(is_major_requested() ? cycle_kind::major : pace.get_planned_kind());
    is_forced_ = next.kind() == cycle_kind::major && started_major.load() < requested_by_program.load();
    if (next.kind() == cycle_kind::major) {
      started_major.store(next.cycle());
    }
    started_at.store(real_now());
    time_before.store(collector_time());
    trace_.begin(started_at.load());
    traced_.current.emplace("GC mark");
    pace.begin_cycle(next.kind());
    work.begin_cycle();
    change_to(next);
    // The handshake would skip it if every record were up to date. But a thread that only copies pointers has none.
    platform::heavy_fence();
    fenced_ = true;
    if (pace.expected_work() > 4 * mark_slice || !is_leader_polling()) {
      wake_leader();
    }
    return true;
  }

  bool try_to_end_marking() noexcept {
    if (std::exchange(round_is_open_, false) && work.seal()) {
      forward_dropped_pointers();
      return debug.audit ? change_to(phase::auditing) : begin_clearing();
    }
    round_is_open_ = work.open_round();
    return round_is_open_ && change_to(phase::marking);
  }

  bool begin_clearing() noexcept {
    next_shard_ = 0;
    return has_specials() ? change_to(phase::clearing) : begin_sweeping();
  }

  /// Returns after about `batch_size` entries, which bounds the delay of the calling thread.
  bool clear_some(mutator& self) noexcept {
    constexpr std::size_t batch_size = 4096;
    for (std::size_t seen = 0; next_shard_ != special_shards && seen < batch_size;) {
      seen += clear_specials(self, next_shard_++);
    }
    self.publish_greys();
    return next_shard_ == special_shards && begin_sweeping();
  }

  bool begin_sweeping() noexcept {
    const view present = view::current();
    const cycle_number cycle = present.cycle();
    const pacer::bytes heap_at_end = pace.heap_bytes();
    const auto roots = static_cast<pacer::bytes>(root_bytes());
    const auto in_spans = static_cast<pacer::bytes>(heap.pages().used_bytes());
    pace.end_cycle(cycle, {roots, std::max<pacer::bytes>(in_spans - heap_at_end - dying_bytes(), 0)});
    if (debug.trace) {
      const char* const kind = present.kind() == cycle_kind::minor ? " (minor)" : "";
      trace_.print(cycle, started_at.load(), heap_at_end, is_forced_ ? " (forced)" : kind);
    }
    settle_samples(present);
    traced_.current.emplace("GC sweep");
    heap.begin_sweep(cycle, present.old_index());
    marked.store(cycle);
    spans_returned_ = false;
    return change_to(phase::sweeping);
  }

  bool try_to_end_sweeping() noexcept {
    if (!std::exchange(spans_returned_, true)) {
      heap.enable_shared_sweep();
    }
    if (!heap.is_swept()) {
      return false;
    }
    traced_.current.reset();
    forced.fetch_add(is_forced_ ? 1 : 0);
    minor.fetch_add(view::current().kind() == cycle_kind::minor ? 1 : 0);
    change_to(phase::idle, handshake::none);
    std::unique_lock lock_guard(waiters_lock);
    completed.store(view::current().cycle());
    completed_major.store(started_major.load());
    const wait_queue claimed = claim_all(waiters);
    lock_guard.unlock();
    wake_all(claimed);
    return true;
  }

  alignas(cache_line) spin_lock lock_;  // Guards all that follows, and every change of the view.
  bool handshake_pending_ = false;
  bool fenced_ = false;
  bool round_is_open_ = false;
  bool spans_returned_ = false;
  bool is_forced_ = false;
  std::size_t next_shard_ = 0;
  std::size_t aged_bytes_ = 0;  // The offset into the heap up to which the cards are aged for the next cycle.
  cycle_trace trace_;
  traced_phase traced_;
};

constinit cycle_driver driver;

}  // namespace

bool advance(mutator& self) noexcept { return driver.advance(self); }

bool cycle_needs_work() noexcept { return view::current().now() != phase::idle || driver.is_due(); }

cycle_number request_cycle(cause reason) noexcept {
  const cycle_number next = view::current().cycle() + 1;
  if (reason == cause::program) {
    raise_to(driver.requested_by_program, next);
  }
  raise_to(driver.requested, next);
  return next;
}

cycle_number await_cycle(cycle_number cycle) noexcept {
  for (driver.waiters_lock.lock(); driver.completed_major.load() < cycle; driver.waiters_lock.lock()) {
    wait_in(driver.waiters, driver.waiters_lock, wait_reason::garbage_collection, never, nullptr, wake_leader);
  }
  driver.waiters_lock.unlock();
  return driver.completed_major.load();
}

cycle_counts count_cycles() noexcept {
  return {driver.marked.load(), driver.completed.load(), driver.completed_major.load(), driver.forced.load(),
          driver.minor.load()};
}

cycle_effort get_cycle_effort() noexcept {
  return {real_now() - driver.started_at.load(), collector_time() - driver.time_before.load()};
}

}  // namespace weft::detail::managed
