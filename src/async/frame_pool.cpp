// Where the frames of tasks come from. `malloc` would do, but on any thread but the first it grows by one system call a
// page, and a frame that is freed on another core takes its arena's lock.
//
// A *chunk* holds frames of one size, and finds them by its alignment. Each P keeps a few free frames of each size, and
// trades them with the chunks in batches. A chunk whose frames are all back is *empty*, serves any size, and loses its
// pages if nobody has wanted it for a second.
#include <array>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include "base/sanitizer.hpp"
#include "platform/memory.hpp"
#include "sched/notify.hpp"
#include "sched/scheduler.hpp"
#include "weft/async/detail/frame.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t frame_grain = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
constexpr std::size_t largest_frame = 1024;
constexpr std::size_t frame_sizes = largest_frame / frame_grain;
constexpr std::size_t chunk_bytes = std::size_t{64} << 10U;

struct free_frame {
  free_frame* next;
};

struct frame_stack {
  static constexpr std::size_t batch = 64;

  free_frame* top = nullptr;
  std::size_t count = 0;

  void push(void* frame) noexcept {
    top = ::new (frame) free_frame{top};
    ++count;
  }

  [[nodiscard]] void* pop() noexcept {
    --count;
    return std::exchange(top, top->next);
  }
};

/// The start of a mapping, which is never unmapped. Under the store's lock.
struct chunk_region : list_link<chunk_region> {
  static constexpr std::size_t chunks = 64;

  std::byte* first_chunk = nullptr;
  std::uint64_t blank = ~std::uint64_t{0};  ///< The chunks that have no pages.
};

/// Under the lock of its size, or of the store while it is empty.
struct alignas(cache_line) chunk : list_link<chunk> {
  explicit chunk(chunk_region* region) noexcept : home(region) {}

  [[nodiscard]] static chunk& of(void* frame) noexcept {
    return *reinterpret_cast<chunk*>(reinterpret_cast<std::uintptr_t>(frame) & ~(chunk_bytes - 1));
  }
  [[nodiscard]] std::byte* bytes() noexcept { return reinterpret_cast<std::byte*>(this); }

  chunk_region* home;
  frame_stack returned;
  std::size_t cut = sizeof(chunk);  ///< From here on it has not been used.
  std::size_t lent = 0;
};

bool trim_chunks() noexcept;

class chunk_store {
 public:
  /// Null if the system has no memory for one.
  [[nodiscard]] chunk* take() noexcept {
    std::unique_lock hold(lock_);
    if (chunk* const warm = !recent_.empty() ? recent_.pop_front() : stale_.pop_front()) {
      return &(*warm = chunk(warm->home));
    }
    if (with_blank_.empty() && !map_region()) {
      return nullptr;
    }
    chunk_region& source = *with_blank_.front();
    std::byte* const memory = source.first_chunk + chunk_bytes * static_cast<unsigned>(std::countr_zero(source.blank));
    source.blank &= source.blank - 1;
    if (source.blank == 0) {
      with_blank_.pop_front();
    }
    hold.unlock();
    platform::commit_memory(memory, chunk_bytes);
    return ::new (memory) chunk(&source);
  }

  void give(chunk& empty) noexcept {
    {
      const std::scoped_lock hold(lock_);
      recent_.push_front(empty);
    }
    request_periodic_tasks();
  }

  /// True if a later call may give memory back too.
  bool trim() noexcept {
    std::unique_lock hold(lock_);
    while (chunk* const unwanted = stale_.pop_front()) {
      chunk_region& home = *unwanted->home;
      hold.unlock();
      platform::discard_memory(unwanted->bytes(), chunk_bytes);
      hold.lock();
      if (home.blank == 0) {
        with_blank_.push_back(home);
      }
      home.blank |= std::uint64_t{1} << (static_cast<std::size_t>(unwanted->bytes() - home.first_chunk) / chunk_bytes);
    }
    stale_ = std::exchange(recent_, {});
    return !stale_.empty();
  }

 private:
  bool map_region() noexcept {
    std::byte* const memory = platform::map_memory((chunk_region::chunks + 1) * chunk_bytes);
    if (memory == nullptr) {
      return false;
    }
    if (!std::exchange(has_chore_, true)) {
      add_periodic_task(trim_chunks);
    }
    with_blank_.push_back(*::new (memory) chunk_region{{}, chunk::of(memory).bytes() + chunk_bytes});
    return true;
  }

  spin_lock lock_;  // Guards all that follows.
  bool has_chore_ = false;
  list<chunk> recent_;
  list<chunk> stale_;  // Empty since before the last trim.
  list<chunk_region> with_blank_;
};

constinit chunk_store chunks;

bool trim_chunks() noexcept { return chunks.trim(); }

/// The chunks of one size that have a frame to lend.
class alignas(cache_line) frame_source {
 public:
  /// Gives at least one frame, unless the system has no memory.
  [[gnu::noinline]] void lend(std::size_t size, std::size_t most, frame_stack& to) noexcept {
    std::unique_lock hold(lock_);
    if (open_.empty()) {
      hold.unlock();
      chunk* const fresh = chunks.take();
      if (fresh == nullptr) {
        return;
      }
      hold.lock();
      open_.push_front(*fresh);
    }
    chunk& from = *open_.front();
    const auto has_more = [&] { return from.returned.count != 0 || from.cut + size <= chunk_bytes; };
    for (; most != 0 && has_more(); --most, ++from.lent) {
      to.push(from.returned.count != 0 ? from.returned.pop() : from.bytes() + std::exchange(from.cut, from.cut + size));
    }
    if (!has_more()) {
      open_.pop_front();
    }
  }

  [[gnu::noinline]] void take_back(frame_stack frames) noexcept {
    list<chunk> emptied;
    {
      const std::scoped_lock hold(lock_);
      while (frames.count != 0) {
        void* const frame = frames.pop();
        chunk& home = chunk::of(frame);
        home.returned.push(frame);
        if (!home.linked()) {
          open_.push_front(home);
        }
        if (--home.lent == 0) {
          open_.erase(home);
          emptied.push_back(home);
        }
      }
    }
    while (chunk* const empty = emptied.pop_front()) {
      chunks.give(*empty);
    }
  }

 private:
  spin_lock lock_;
  list<chunk> open_;
};

/// For the holder of a P. The spare keeps one that hovers around a full batch away from the chunks.
struct frame_cache {
  frame_stack current;
  frame_stack spare;
};

constinit std::array<frame_source, frame_sizes> frame_sources;
alignas(cache_line) constinit std::array<std::array<frame_cache, frame_sizes>, max_processor_count> frame_caches;

/// A sanitizer must see each frame come and go.
bool is_pooled(std::size_t size) noexcept { return size <= largest_frame && !under_lsan() && !under_tsan(); }

}  // namespace

void* allocate_frame(std::size_t size) {
  if (!is_pooled(size)) [[unlikely]] {
    return ::operator new(size);
  }
  const std::size_t kind = (size - 1) / frame_grain;
  if (const nonpreemptible_section scope; scope.p != nullptr) [[likely]] {
    auto& [current, spare] = frame_caches[static_cast<std::size_t>(scope.p->id)][kind];
    if (current.count == 0 && (current = std::exchange(spare, {})).count == 0) [[unlikely]] {
      frame_sources[kind].lend((kind + 1) * frame_grain, frame_stack::batch, current);
    }
    if (current.count != 0) [[likely]] {
      return current.pop();
    }
  } else {
    frame_stack one;
    frame_sources[kind].lend((kind + 1) * frame_grain, 1, one);
    if (one.count != 0) {
      return one.pop();
    }
  }
  throw std::bad_alloc();
}

void deallocate_frame(void* frame, std::size_t size) noexcept {
  if (!is_pooled(size)) [[unlikely]] {
    ::operator delete(frame);
    return;
  }
  const std::size_t kind = (size - 1) / frame_grain;
  if (const nonpreemptible_section scope; scope.p != nullptr) [[likely]] {
    auto& [current, spare] = frame_caches[static_cast<std::size_t>(scope.p->id)][kind];
    if (current.count == frame_stack::batch) [[unlikely]] {
      frame_sources[kind].take_back(std::exchange(spare, std::exchange(current, {})));
    }
    current.push(frame);
  } else {
    frame_stack one;
    one.push(frame);
    frame_sources[kind].take_back(one);
  }
}

}  // namespace weft::detail
