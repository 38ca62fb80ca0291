// The collector's record of each thread, and the *handshake* that follows a change of view.
//
// A thread's record is brought up to date, which empties it, by the thread when it next opens a section; or by the
// collector, once it has seen the thread outside one after a heavy fence. The record's lock decides between the two.
// So a thread that is blocked, stopped or busy with its own code is never waited for.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "gc/mark_work.hpp"
#include "gc/phase.hpp"
#include "heap/span.hpp"
#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"
#include "weft/gc/detail/section.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::managed {

/// Records are reused and never freed. All fields are as those of `thread_cache`, unless they say otherwise.
struct mutator : thread_cache {
  static constexpr std::size_t max_shade_batch = 128;

  [[nodiscard]] managed::view seen() const noexcept { return managed::view(view.load(std::memory_order_relaxed)); }

  /// Reports the claimed slots to the pacer, and returns their size in bytes.
  std::int64_t report() noexcept;
  /// Returns the cached spans and publishes the grey objects.
  void flush() noexcept;
  void publish_greys() noexcept;
  /// Publishes the oldest `count` greys.
  void share_greys(std::size_t count) noexcept;

  /// Makes the white targets of up to `max_shade_batch` tagged pointers grey. The view must shade.
  void shade_all(std::span<const word> pointers) noexcept;
  void shade_buffered() noexcept { shade_all(std::span(barrier_buffer).first(std::exchange(buffered_count, 0))); }

  colour_set colours;
  list<span> held;
  std::int64_t unreported_bytes = 0;
  std::int64_t unreported_objects = 0;
  std::int64_t marked_bytes = 0;
  std::int64_t promoted_bytes = 0;  ///< The part of `marked_bytes` that was young.
  std::size_t owner_batch = 1;      ///< The maximum number of slots with destructors in the next claim.
  time_point owner_claimed_at;
  std::size_t until_sample = 0;  ///< Bytes.
  std::size_t grey_count = 0;
  std::size_t buffered_count = 0;
  std::array<word, max_shade_batch> barrier_buffer;  ///< Pointers that the thread has stored and not yet shaded.
  std::array<grey, 2048> greys;

  std::atomic<std::int64_t> total_bytes{0};  ///< Any thread may read this and the next two.
  std::atomic<std::int64_t> total_objects{0};
  std::atomic<std::int64_t> total_owners{0};  ///< Claimed slots with destructors.
  spin_lock lock;                             ///< For changing the view.
  std::atomic<bool> owned{true};              ///< Whether a thread has it.
  mutator* next = nullptr;                    ///< Constant.
};

/// Assigns a record to the calling thread. The collector must be running.
[[nodiscard]] mutator& register_thread() noexcept;

/// Do not keep it across a wait.
[[nodiscard]] inline mutator& this_mutator() noexcept {
  heap_user* const known = this_thread_state().heap;
  return known != nullptr ? static_cast<mutator&>(*known) : register_thread();
}

[[nodiscard]] mutator* first_mutator() noexcept;

/// For the thread itself, inside a section.
void update_view(mutator& self) noexcept;

/// Whether every thread has the present view. For one thread at a time, inside a section; `fenced` starts false.
[[nodiscard]] bool poll_handshake(bool& fenced) noexcept;

/// An audit keeps out the sections that may store a pointer.
enum class purpose : bool { mutate, collect };

/// Sections do not nest.
class section : immovable {
  [[no_unique_address]] race_disable_scope hidden_;  // First, so that it covers the rest.

 public:
  explicit section(purpose why = purpose::mutate) noexcept : self(this_mutator()) {
    if (try_open_section() == nullptr) [[unlikely]] {
      open_slow(why);
    }
  }
  ~section() { close_section(self); }

  mutator& self;

 private:
  void open_slow(purpose why) noexcept;
};

}  // namespace weft::detail::managed
