#include "io/poller.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "platform/memory.hpp"
#include "sched/event_source.hpp"
#include "sched/waiter.hpp"
#include "weft/sched/procs.hpp"

namespace weft::detail {
namespace {

// The slots are mapped a block at a time, and committed as they are touched.
constexpr std::size_t slots_in_block = std::size_t{1} << 14U;
constinit std::array<std::atomic<descriptor_slot*>, INT_MAX / slots_in_block + 1> slot_blocks{};

descriptor_slot* find_slot(int descriptor) noexcept {
  const auto number = static_cast<std::size_t>(descriptor);
  descriptor_slot* const block = slot_blocks[number / slots_in_block].load(std::memory_order_acquire);
  return block != nullptr ? block + number % slots_in_block : nullptr;
}

void deliver_event(const platform::poll_event& event) noexcept {
  descriptor_slot& slot = *find_slot(event.descriptor);
  slot.lock.lock();
  const wait_queue won = slot.listener != nullptr ? slot.listener->on_event(event) : wait_queue();
  slot.lock.unlock();
  wake_all(won);
}

/// About what it takes to wake a thread. An event that will be seen sooner than that is best left where it is.
constexpr duration wake_time = std::chrono::microseconds(15);

struct alignas(cache_line) poll_shard {
  /// True if there was an event. If another thread is at it, what that one misses stays pending for the next.
  bool poll() noexcept {
    if (polling.exchange(true, std::memory_order_acquire)) {  // Pairs with the release below.
      return false;
    }
    const std::size_t count = queue.take_events();
    for (std::size_t i = 0; i < count; ++i) {
      deliver_event(queue.event(i));
    }
    polling.store(false, std::memory_order_release);
    return count != 0;
  }

  /// Whether another thread has just had events here for a P of this shard, and so will probably be back at once.
  [[nodiscard]] bool is_served(time_point time) const noexcept {
    return time - served_at.load(std::memory_order_relaxed) < wake_time &&
           served_by.load(std::memory_order_relaxed) != this_machine();
  }

  std::atomic<int> waiters{0};
  std::atomic<bool> polling{false};
  // These two are only hints.
  std::atomic<time_point> served_at{};
  std::atomic<const machine*> served_by{nullptr};
  platform::event_queue queue;
};

class poller final : public event_source {
 public:
  explicit poller(std::size_t shards) : shards_(shards) {}

  result<void> open() {
    for (poll_shard& each : shards_) {
      if (result<void> opened = each.queue.open(); !opened) {
        return opened;
      }
      awaited_.push_back(each.queue.descriptor());
    }
    result<void> opened = interruption_.open();
    awaited_.push_back(interruption_.descriptor());
    return opened;
  }

  [[nodiscard]] std::uint8_t shard_of(int processor_id) const noexcept {
    return static_cast<std::uint8_t>(static_cast<std::size_t>(processor_id) % shards_.size());
  }
  [[nodiscard]] const platform::event_queue& queue(std::uint8_t shard) const noexcept { return shards_[shard].queue; }

  // Under load no shard's count reaches zero, so nothing shared is written. A waiter that finds its shard's count
  // above zero may be ahead of the one that raised it; but that one has yet to see to a keeper.
  void add_waiter(std::uint8_t shard) noexcept {
    if (shards_[shard].waiters.fetch_add(1) == 0) {
      shards_awaited_.fetch_add(1);
    }
  }
  void remove_waiter(std::uint8_t shard) noexcept {
    if (shards_[shard].waiters.fetch_sub(1) == 1) {
      shards_awaited_.fetch_sub(1);
    }
  }

  [[nodiscard]] bool is_awaited() const noexcept override { return shards_awaited_.load() != 0; }

  void poll(int processor_id) noexcept override {
    if (poll_shard& own = shards_[shard_of(processor_id)]; own.poll()) {
      own.served_at.store(now(), std::memory_order_relaxed);
      own.served_by.store(this_machine(), std::memory_order_relaxed);
    }
  }

  void poll_all() noexcept override {
    const time_point time = now();
    swept_at_.store(time, std::memory_order_relaxed);
    const auto pending =
        shards_.size() == 1 ? 1 : platform::await_readable(std::span(awaited_).first(shards_.size()), time_point());
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      if (pending[i] && !shards_[i].is_served(time)) {
        shards_[i].poll();
      }
    }
  }

  // Waking for an event costs its sender, and is in vain while another thread polls more often than a wake takes. So
  // such shards are left out, and looked at again after a short while. A wrong guess costs only that while.
  [[nodiscard]] bool wait(time_point deadline) noexcept override {
    constexpr duration doze_length = std::chrono::microseconds(100);
    const time_point start = now();
    const std::size_t count = shards_.size();
    std::array<int, platform::most_awaited> watched{};
    std::ranges::copy(awaited_, watched.begin());
    for (time_point until = deadline;;) {
      const auto pending = platform::await_readable(std::span(watched).first(count + 1), until);
      const time_point time = now();
      bool has_work = false;
      bool dozes = false;
      for (std::size_t i = 0; i < count; ++i) {
        const bool left_out = (pending[i] || watched[i] < 0) && !pending[count] && is_attended(i, start, time);
        watched[i] = left_out ? -1 : awaited_[i];
        has_work = has_work || (pending[i] && !left_out);
        dozes = dozes || left_out;
      }
      const bool ends = has_work || pending[count] || time >= deadline;
      dozing_.store(dozes && !ends, std::memory_order_relaxed);
      if (pending[count]) {
        interruption_.lower();
      }
      if (ends) {
        return has_work;
      }
      until = dozes ? std::min(deadline, time + doze_length) : deadline;
    }
  }

  void interrupt() noexcept override { interruption_.raise(); }
  [[nodiscard]] bool is_dozing() const noexcept override { return dozing_.load(std::memory_order_relaxed); }

 private:
  /// Whether another thread has polled the shard just now. A sweep after `since` was not the waiting thread's own.
  [[nodiscard]] bool is_attended(std::size_t shard, time_point since, time_point time) const noexcept {
    return shards_[shard].is_served(time) ||
           swept_at_.load(std::memory_order_relaxed) > std::max(since, time - wake_time);
  }

  std::vector<poll_shard> shards_;
  platform::event_flag interruption_;
  std::vector<int> awaited_;  ///< The shards' descriptors, and then the interruption's.
  alignas(cache_line) std::atomic<int> shards_awaited_{0};
  // Hints, as well.
  alignas(cache_line) std::atomic<time_point> swept_at_{};
  std::atomic<bool> dozing_{false};
};

constinit std::atomic<poller*> running_poller{nullptr};  // Immortal once it is set.

poller& the_poller() noexcept { return *running_poller.load(std::memory_order_acquire); }

}  // namespace

descriptor_slot& slot_of(int descriptor) {
  if (find_slot(descriptor) == nullptr) {
    constexpr std::size_t size = slots_in_block * sizeof(descriptor_slot);
    std::byte* const memory = platform::map_memory(size);
    if (memory == nullptr) {
      throw std::bad_alloc();
    }
    std::atomic<descriptor_slot*>& block = slot_blocks[static_cast<std::size_t>(descriptor) / slots_in_block];
    if (descriptor_slot* none = nullptr;
        !block.compare_exchange_strong(none, reinterpret_cast<descriptor_slot*>(memory))) {
      static_cast<void>(platform::unmap_memory(memory, size));
    }
  }
  return *find_slot(descriptor);
}

result<void> start_poller() {
  if (running_poller.load(std::memory_order_acquire) != nullptr) [[likely]] {
    return {};
  }
  const auto cores = static_cast<std::size_t>(std::min(max_procs(), num_cpus()));
  constinit static std::mutex starting;
  const std::scoped_lock hold(starting);
  if (running_poller.load(std::memory_order_relaxed) == nullptr) {
    auto made = std::make_unique<poller>(std::min(cores, platform::most_awaited - 1));
    if (result<void> opened = made->open(); !opened) {
      return opened;
    }
    install_event_source(*made);
    running_poller.store(made.release(), std::memory_order_release);
  }
  return {};
}

result<void> forward_write_events(int source, int target) noexcept {
  return the_poller().queue(0).watch_for(source, target);
}

awaiting_events::awaiting_events() noexcept {
  const nonpreemptible_section scope;
  shard_ = scope.p != nullptr ? the_poller().shard_of(scope.p->id) : 0;
  the_poller().add_waiter(shard_);
  if (scope.p == nullptr) {
    attend_to_events();
  }
}

awaiting_events::~awaiting_events() {
  const race_disable_scope hidden;
  the_poller().remove_waiter(shard_);
}

result<void> poll_registration::require(int descriptor, platform::readiness wanted, std::uint8_t shard) noexcept {
  // A goroutine that is stolen once goes home with its next event. Moving costs two system calls.
  constexpr std::uint8_t waits_before_moving = 2;
  waits_away_ = shard == shard_ ? 0 : static_cast<std::uint8_t>(waits_away_ + 1);
  const std::uint8_t target = !is_active() || waits_away_ >= waits_before_moving ? shard : shard_;
  const bool stays = is_active() && target == shard_;
  const platform::readiness asked{.read = asked_.read || wanted.read, .write = asked_.write || wanted.write};
  if (stays && asked.read == asked_.read && asked.write == asked_.write) [[likely]] {
    return {};
  }
  result<void> watched = the_poller().queue(target).watch(descriptor, asked, stays);
  if (watched) {
    if (!stays) {
      end(descriptor);
    }
    asked_ = asked;
    shard_ = target;
    waits_away_ = 0;
  }
  return watched;
}

void poll_registration::end(int descriptor) noexcept {
  if (is_active()) {
    the_poller().queue(shard_).forget(descriptor);
    asked_ = {};
  }
}

}  // namespace weft::detail
