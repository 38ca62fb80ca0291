#include "events/trace_log.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <new>
#include <queue>
#include <utility>
#include <vector>

#include "events/observers.hpp"
#include "platform/memory.hpp"
#include "weft/base/detail/list.hpp"
#include "weft/base/panic.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{64} << 10U;

/// A text follows its event, in as many slots as it needs.
constexpr std::uint32_t slots_for(std::size_t text_length) noexcept {
  return static_cast<std::uint32_t>(1 + (text_length + sizeof(trace_event) - 1) / sizeof(trace_event));
}

struct trace_chunk : list_link<trace_chunk> {
  static constexpr std::uint32_t capacity = chunk_bytes / sizeof(trace_event) - 2;

  [[nodiscard]] trace_event* slots() noexcept { return reinterpret_cast<trace_event*>(this) + 2; }

  platform::thread_id thread{};
  std::atomic<std::uint32_t> size{0};    ///< Its release publishes the slots before it.
  std::atomic<std::uint64_t> lost{0};    ///< Since it filled up. Relaxed, since it is only a count.
  std::atomic<std::uint64_t> newest{0};  ///< The time of its last event. Relaxed: it is read once the writer has left.
  std::uint32_t taken = 0;               ///< For the reader.
  bool is_owned = true;                  ///< Under the lock.
};
static_assert(sizeof(trace_chunk) <= 2 * sizeof(trace_event));

struct chunk_pool {
  spin_lock lock;  ///< Guards all that follows.
  list<trace_chunk> owned;
  list<trace_chunk> full;  ///< Oldest first.
  list<trace_chunk> blank;
  std::size_t owned_count = 0;
  std::size_t full_count = 0;
  std::size_t most_full = 0;
  bool overwrites = false;
  std::uint64_t horizon = 0;         ///< Events before this are of an earlier trace, or have gaps.
  std::atomic<bool> starved{false};  ///< Also read without the lock, to keep writers from queueing for nothing.

  void retire(trace_chunk& chunk) noexcept {
    owned.erase(chunk);
    --owned_count;
    chunk.is_owned = false;
    full.push_back(chunk);
    ++full_count;
  }

  void make_blank(trace_chunk& chunk) noexcept {
    full.erase(chunk);
    --full_count;
    blank.push_front(chunk);
  }

  void drop_oldest() noexcept {
    trace_chunk& oldest = *full.front();
    horizon = std::max(horizon, oldest.newest.load(std::memory_order_relaxed));
    make_blank(oldest);
  }

  /// Takes back the chunks of threads that have ended, among the `count` that have gone unchecked for longest.
  void sweep(std::size_t count) noexcept {
    for (count = std::min(count, owned_count); count != 0; --count) {
      if (trace_chunk& chunk = *owned.front(); platform::cpu_time(chunk.thread) == duration::zero()) {
        retire(chunk);
      } else {
        owned.push_back(*owned.pop_front());
      }
    }
    while (overwrites && full_count > most_full) {
      drop_oldest();
    }
  }
};

// By `when_full`.
constinit std::array<chunk_pool, 2> chunk_pools;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<trace_chunk*, 2> own_chunks{};

chunk_pool& get_chunk_pool(when_full policy) noexcept { return chunk_pools[std::to_underlying(policy)]; }

constexpr observer get_observer(when_full policy) noexcept {
  return policy == when_full::lose_newest ? observer::streamed_trace : observer::flight_recorder;
}

/// Null if there is no room, and then the thread keeps the chunk that it has.
trace_chunk* fresh_chunk(chunk_pool& chunks, trace_chunk*& own_chunk) noexcept {
  if (own_chunk != nullptr && chunks.starved.load(std::memory_order_relaxed)) {
    return nullptr;
  }
  const std::scoped_lock hold(chunks.lock);
  if (own_chunk == nullptr) {
    chunks.sweep(2);  // More than it adds, so the dead never far outnumber the living.
  } else if (chunks.full_count >= chunks.most_full) {
    if (!chunks.overwrites) {
      chunks.starved.store(true, std::memory_order_relaxed);
      return nullptr;
    }
    chunks.drop_oldest();
  }
  void* memory = chunks.blank.pop_front();
  if (memory == nullptr && (memory = platform::map_memory(chunk_bytes)) == nullptr) {
    return nullptr;
  }
  auto* const made = ::new (memory) trace_chunk;
  made->thread = own_chunk != nullptr ? own_chunk->thread : platform::this_thread_id();
  if (own_chunk != nullptr) {
    if (const std::uint64_t lost = own_chunk->lost.exchange(0, std::memory_order_relaxed); lost != 0) {
      *made->slots() = {.cycles = cycle_count(), .argument = lost, .kind = trace_kind::lost};
      made->size.store(1, std::memory_order_release);
    }
    chunks.retire(*own_chunk);
  }
  chunks.owned.push_back(*made);
  ++chunks.owned_count;
  return own_chunk = made;
}

/// Every chunk that may hold events. Nothing is allocated under the lock.
std::vector<trace_chunk*> list_chunks(chunk_pool& chunks) {
  std::vector<trace_chunk*> all;
  std::unique_lock hold(chunks.lock);
  for (std::size_t count = 0; (count = chunks.owned_count + chunks.full_count) > all.capacity(); hold.lock()) {
    hold.unlock();
    all.reserve(count + 64);
  }
  for (trace_chunk* chunk : {chunks.owned.front(), chunks.full.front()}) {
    for (; chunk != nullptr; chunk = chunk->next) {
      all.push_back(chunk);
    }
  }
  return all;
}

struct chunk_cursor {
  trace_chunk* chunk;
  std::uint32_t at;
  std::uint32_t end;

  [[nodiscard]] const trace_event& event() const noexcept { return chunk->slots()[at]; }
  bool operator<(const chunk_cursor& other) const noexcept { return event().cycles > other.event().cycles; }
};

template <when_full Policy>
void append_event(trace_event event, std::string_view text) noexcept {
  if (!observers.has(get_observer(Policy))) {
    return;
  }
  trace_chunk*& own_chunk = own_chunks[std::to_underlying(Policy)];
  const std::uint32_t slots = slots_for(text.size());
  trace_chunk* chunk = own_chunk;
  if (chunk == nullptr || chunk->size.load(std::memory_order_relaxed) + slots > trace_chunk::capacity) [[unlikely]] {
    if (chunk = fresh_chunk(get_chunk_pool(Policy), own_chunk); chunk == nullptr) {
      if (own_chunk != nullptr) {
        own_chunk->lost.store(own_chunk->lost.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      }
      return;
    }
  }
  const std::uint32_t at = chunk->size.load(std::memory_order_relaxed);
  event.cycles = cycle_count();
  event.text_length = static_cast<std::uint16_t>(text.size());
  chunk->slots()[at] = event;
  chunk->newest.store(event.cycles, std::memory_order_relaxed);
  if (!text.empty()) {
    std::memcpy(static_cast<void*>(chunk->slots() + at + 1), text.data(), text.size());
  }
  chunk->size.store(at + slots, std::memory_order_release);
}

}  // namespace

void record_event(trace_event event, std::string_view text) noexcept {
  text = text.substr(0, longest_trace_text);
  append_event<when_full::lose_newest>(event, text);
  append_event<when_full::lose_oldest>(event, text);
}

trace_log::trace_log(std::size_t bytes, when_full policy) noexcept : policy_(policy) {
  chunk_pool& chunks = get_chunk_pool(policy);
  // Page faults would otherwise be much of what an event costs.
  constexpr std::size_t most_prepared = std::size_t{64} << 20U;
  for (std::size_t count = std::min(bytes, most_prepared) / chunk_bytes; count != 0; --count) {
    if (std::byte* const memory = platform::map_memory(chunk_bytes)) {
      platform::commit_memory(memory, chunk_bytes);
      auto* const made = ::new (memory) trace_chunk;
      const std::scoped_lock hold(chunks.lock);
      chunks.blank.push_front(*made);
    }
  }
  const std::scoped_lock hold(chunks.lock);
  chunks.most_full = std::max<std::size_t>(bytes / chunk_bytes, 1);
  chunks.overwrites = policy == when_full::lose_oldest;
  chunks.horizon = cycle_count();
  chunks.starved.store(false, std::memory_order_relaxed);
  for (trace_chunk* chunk = chunks.owned.front(); chunk != nullptr; chunk = chunk->next) {
    chunk->lost.store(0, std::memory_order_relaxed);
  }
  observers.set(get_observer(policy), true);
}

trace_log::~trace_log() {
  stop();
  chunk_pool& chunks = get_chunk_pool(policy_);
  std::unique_lock hold(chunks.lock);
  chunks.most_full = 0;
  chunks.overwrites = false;
  chunks.sweep(chunks.owned_count);
  while (trace_chunk* const chunk = chunks.full.front()) {
    chunks.make_blank(*chunk);
  }
  list<trace_chunk> unused = std::exchange(chunks.blank, {});
  hold.unlock();
  while (trace_chunk* const chunk = unused.pop_front()) {
    static_cast<void>(platform::unmap_memory(reinterpret_cast<std::byte*>(chunk), chunk_bytes));
  }
}

void trace_log::stop() noexcept { observers.set(get_observer(policy_), false); }

void trace_log::read(const visitor& visit) {
  chunk_pool& chunks = get_chunk_pool(policy_);
  const bool takes = policy_ == when_full::lose_newest;
  const std::uint64_t until = cycle_count();
  std::unique_lock hold(chunks.lock);
  chunks.overwrites = false;
  const std::uint64_t horizon = chunks.horizon;
  hold.unlock();
  const defer resume{[takes, &chunks] {
    const std::scoped_lock again(chunks.lock);
    chunks.overwrites = !takes;
    chunks.starved.store(false, std::memory_order_relaxed);
  }};

  const std::vector<trace_chunk*> all = list_chunks(chunks);
  std::priority_queue<chunk_cursor> cursors;
  for (trace_chunk* const chunk : all) {
    if (const std::uint32_t size = chunk->size.load(std::memory_order_acquire); chunk->taken < size) {
      cursors.push({chunk, chunk->taken, size});
    }
  }
  while (!cursors.empty() && cursors.top().event().cycles <= until) {
    chunk_cursor first = cursors.top();
    cursors.pop();
    const trace_event& event = first.event();
    if (event.cycles >= horizon) {
      visit(first.chunk->thread, event, {reinterpret_cast<const char*>(&event + 1), event.text_length});
    }
    first.at += slots_for(event.text_length);
    first.chunk->taken = takes ? first.at : first.chunk->taken;
    if (first.at < first.end) {
      cursors.push(first);
    }
  }
  for (trace_chunk* const chunk : all) {
    hold.lock();
    // A thread tells of its loss in its next chunk. One that has ended, or whose trace has, gets none.
    const bool is_spent = takes && !chunk->is_owned && chunk->taken == chunk->size.load(std::memory_order_relaxed);
    const bool is_last = is_spent || !observers.has(get_observer(policy_));
    const std::uint64_t lost = is_last ? chunk->lost.exchange(0, std::memory_order_relaxed) : 0;
    const platform::thread_id thread = chunk->thread;
    if (is_spent) {
      chunks.make_blank(*chunk);
    }
    hold.unlock();
    if (lost != 0) {
      visit(thread, {.cycles = until, .argument = lost, .kind = trace_kind::lost}, {});
    }
  }
}

}  // namespace weft::detail
