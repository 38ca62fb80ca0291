// A select first reads each channel's state, with no lock, and tries the cases that look ready in random order, one
// lock at a time. So a busy select never writes to a channel that it does not use, such as a shared `quit`.
//
// Only to wait does it take all the locks, in address order. If something has become ready by then, it starts again.
#include <algorithm>
#include <mutex>
#include <optional>

#include "chan/channel_waiter.hpp"
#include "platform/random.hpp"
#include "sched/stackless.hpp"
#include "weft/chan/detail/select_entry.hpp"

namespace weft::detail {

class selection : public timed_operation {
 public:
  using parked = channel_waiter;

  selection(std::span<select_entry> entries, select_entry** scratch, std::size_t& chosen) noexcept
      : entries_(entries), scratch_(scratch), chosen_(chosen) {}

  [[gnu::noinline]] static void begin_beside_bubbles(std::span<const select_entry> entries) noexcept {
    bool all_own = true;
    for (const select_entry& entry : entries) {
      if (entry.has_channel() &&
          !check_ownership(entry.core->bubble_, "select on synctest channel from outside bubble")) {
        all_own = false;
      }
    }
    begin_operation(all_own);
  }

  [[nodiscard]] parking start(wait_slot<parked>& slot) {
    for (;;) {
      if (select_entry* const ready = poll()) {
        return choose(*ready);
      }
      if (otherwise_ != nullptr && nothing_was_ready()) {
        return choose(*otherwise_);
      }
      if (lock_unless_ready()) {
        if (otherwise_ == nullptr) {
          return enqueue(*std::construct_at(&slot.parked, waker_count::multiple));
        }
        for_each_lock<&spin_lock::unlock>(cases());
        return choose(*otherwise_);
      }
    }
  }

  [[nodiscard]] bool finish(parked& self) {
    const void* const winner = self.winner();
    select_entry* chosen = nullptr;
    for (select_entry* const entry : cases()) {
      if (winner == static_cast<wait_node*>(entry)) {
        chosen = entry;
      } else {
        const std::scoped_lock hold(entry->core->lock_);
        entry->core->dequeue(queue_of(*entry), *entry);
      }
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): if no case has won, a deadline has.
    static_cast<void>(choose(chosen != nullptr ? *chosen : *earliest_));
    if (chosen == nullptr) {
      self.stamp.redeem();  // Its own, which only has to be freed.
    }
    return chosen == nullptr || self.succeeded(chosen->kind == case_kind::send);
  }

 private:
  [[nodiscard]] parking choose(const select_entry& entry) noexcept {
    chosen_ = static_cast<std::size_t>(&entry - entries_.data());
    return {};
  }

  /// From `lock_unless_ready` to `finish`: the cases that have a channel.
  [[nodiscard]] std::span<select_entry*> cases() const noexcept { return {scratch_, case_count_}; }

  [[nodiscard]] static bool can_proceed(const select_entry& entry, channel_state state) noexcept {
    return entry.kind == case_kind::receive ? state.can_receive() : state.can_send(entry.core->capacity());
  }

  [[nodiscard]] static wait_queue& queue_of(const select_entry& entry) noexcept {
    return entry.kind == case_kind::receive ? entry.core->receivers_ : entry.core->senders_;
  }

  [[nodiscard]] static bool attempt_case(select_entry& entry) {
    switch (entry.kind) {
      case case_kind::receive:
        return channel::poll_receive(entry.core, entry.payload) != attempt::blocked;
      case case_kind::send:
        return channel::poll_send(entry.core, entry.payload);
      case case_kind::deadline:
        return time_point(entry.time) <= now();
      default:
        return true;
    }
  }

  /// Carries out a case that is ready, if there is one.
  [[nodiscard]] select_entry* poll() {
    std::uint32_t candidates = 0;
    fingerprint_ = 0;
    for (select_entry& entry : entries_) {
      bool candidate = false;
      if (entry.has_channel()) [[likely]] {
        const channel_state state = entry.core->state();
        fingerprint_ += state.bits;
        candidate = can_proceed(entry, state) || state.has(channel_state::clocked);
      } else if (entry.kind == case_kind::otherwise) {
        otherwise_ = &entry;
      } else {
        candidate = entry.kind == case_kind::deadline || (entry.kind == case_kind::timeout && entry.time.count() <= 0);
      }
      scratch_[candidates] = &entry;
      candidates += candidate ? 1 : 0;
    }
    for (; candidates != 0; --candidates) {
      select_entry*& picked = scratch_[candidates == 1 ? 0 : random_below(candidates)];
      race_point();
      if (attempt_case(*picked)) [[likely]] {
        return picked;
      }
      picked = scratch_[candidates - 1];
    }
    return nullptr;
  }

  /// Whether there was a moment at which no channel was ready: none is, and none has changed since the poll.
  [[nodiscard]] bool nothing_was_ready() const noexcept {
    race_point();
    std::uint64_t fingerprint = 0;
    for (const select_entry& entry : entries_) {
      if (entry.has_channel()) {
        const channel_state state = entry.core->state();
        if (can_proceed(entry, state)) {
          return false;
        }
        fingerprint += state.bits;
      }
    }
    return fingerprint == fingerprint_;
  }

  static constexpr auto by_channel = [](const select_entry* a, const select_entry* b) {
    return std::less{}(a->core, b->core);
  };

  /// The cases of one channel are shuffled, since the first of them in its queue wins.
  [[gnu::noinline]] static void sort_by_channel(std::span<select_entry*> cases) noexcept {
    std::sort(cases.begin(), cases.end(), by_channel);
    for (std::size_t index = 1, first = 0; index < cases.size(); ++index) {
      if (cases[index]->core != cases[first]->core) {
        first = index;
      } else {
        std::swap(cases[index], cases[first + random_below(static_cast<std::uint32_t>(index - first + 1))]);
      }
    }
  }

  /// The cases that have a channel, in the order of their locks.
  [[nodiscard]] std::span<select_entry*> channel_cases() const noexcept {
    std::size_t count = 0;
    for (select_entry& entry : entries_) {
      scratch_[count] = &entry;
      count += entry.has_channel() ? 1U : 0U;
    }
    if (count > 2 || (count == 2 && scratch_[0]->core == scratch_[1]->core)) {
      sort_by_channel({scratch_, count});
    } else if (count == 2 && by_channel(scratch_[1], scratch_[0])) {
      std::swap(scratch_[0], scratch_[1]);
    }
    return {scratch_, count};
  }

  /// A channel may be in several cases.
  template <void (spin_lock::*Operation)() noexcept>
  static void for_each_lock(std::span<select_entry*> cases) noexcept {
    const channel* previous = nullptr;
    for (const select_entry* const entry : cases) {
      if (std::exchange(previous, entry->core) != entry->core) {
        (entry->core->lock_.*Operation)();
      }
    }
  }

  /// Fixes the deadline at the first wait. Of equal ones, any may be chosen.
  void find_deadline() noexcept {
    std::optional<time_point> start;
    std::uint32_t ties = 0;
    for (select_entry& entry : entries_) {
      if (entry.kind == case_kind::timeout) {
        start = start ? *start : now();
        entry.time = interval(entry.time).after(*start).time_since_epoch();
        entry.kind = case_kind::deadline;
      }
      if (entry.kind != case_kind::deadline) {
        continue;
      }
      ties = earliest_ == nullptr || entry.time < earliest_->time ? 1 : ties + (entry.time == earliest_->time ? 1 : 0);
      if (earliest_ == nullptr || entry.time < earliest_->time ||
          (entry.time == earliest_->time && random_below(ties) == 0)) {
        earliest_ = &entry;
      }
    }
  }

  /// Takes every lock. False, with none held, if a case has become ready.
  [[nodiscard]] bool lock_unless_ready() noexcept {
    const std::span<select_entry*> all = channel_cases();
    case_count_ = all.size();
    if (earliest_ == nullptr && otherwise_ == nullptr && all.size() != entries_.size()) {
      find_deadline();
    }
    for_each_lock<&spin_lock::lock>(all);
    const bool ready = std::any_of(all.begin(), all.end(),
                                   [](const select_entry* entry) { return can_proceed(*entry, entry->core->state()); });
    if (ready) {
      for_each_lock<&spin_lock::unlock>(all);
    }
    return !ready;
  }

  /// Releases the locks.
  [[nodiscard]] parking enqueue(waiter& self) noexcept {
    for (select_entry* const entry : cases()) {
      entry->owner = &self;
      entry->core->enqueue(queue_of(*entry), *entry);
    }
    for_each_lock<&spin_lock::unlock>(cases());
    return {&self, entries_.empty() ? wait_reason::select_no_cases : wait_reason::select,
            earliest_ != nullptr ? std::min(time_point(earliest_->time), latest) : never};
  }

  std::span<select_entry> entries_;
  select_entry** scratch_;
  std::size_t& chosen_;
  std::size_t case_count_ = 0;
  select_entry* otherwise_ = nullptr;
  select_entry* earliest_ = nullptr;
  std::uint64_t fingerprint_ = 0;
};

[[gnu::flatten]] std::size_t select_entries(std::span<select_entry> entries, select_entry** scratch) {
  const race_disable_scope hidden;
  if (bubbles_exist()) {
    selection::begin_beside_bubbles(entries);
  }
  std::size_t chosen = 0;
  complete(selection(entries, scratch, chosen));
  return chosen;
}

bool poll_select(std::span<select_entry> entries, select_entry** scratch, std::size_t& chosen, select_room& room,
                 wait_stage stage) {
  const race_disable_scope hidden;
  if (bubbles_exist() && stage == wait_stage::begin) {
    selection::begin_beside_bubbles(entries);
  }
  return poll_wait<selection>(room, stage, entries, scratch, chosen);
}

}  // namespace weft::detail
