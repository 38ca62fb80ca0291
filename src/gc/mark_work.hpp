// The global queue of grey objects, and the detection of mark termination.
//
// A termination *round* opens only while the queue is empty and no marker is active. Published work, a marker that
// joins, or a weak pointer that revives a white object invalidates the round. A handshake makes every thread publish
// its local greys, and the collector then *seals* the round if it is still open.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "heap/record_pool.hpp"
#include "weft/gc/detail/barrier.hpp"
#include "weft/platform/detail/spin_lock.hpp"

namespace weft::detail::managed {

/// Words that are still to be scanned.
struct grey {
  const word* begin;
  const word* end;
};

class mark_work {
 public:
  static constexpr std::size_t batch = 255;

  /// Before any thread can shade.
  void begin_cycle() noexcept { round_state_.store(round_state::invalidated); }
  /// Allows markers to join. The jobs are numbered from zero.
  void begin_marking(std::size_t root_jobs) noexcept;

  void publish(std::span<const grey> greys) noexcept;

  /// True if the caller is now a marker, and must `leave` once it has published what it has not scanned.
  [[nodiscard]] bool join(bool brings_work) noexcept;
  void leave() noexcept;
  /// For a marker. Copies up to `batch` greys to `into`, and returns their count.
  [[nodiscard]] std::size_t fetch(grey* into) noexcept;
  [[nodiscard]] std::optional<std::size_t> take_root_job() noexcept;

  /// Takes no lock, so the result may be stale.
  [[nodiscard]] bool has_work() const noexcept {
    return first_.load(std::memory_order_relaxed) != nullptr || jobs_left_.load(std::memory_order_relaxed) != 0;
  }

  [[nodiscard]] bool open_round() noexcept;
  [[nodiscard]] bool seal() noexcept;
  /// Returns false if the round is already sealed.
  [[nodiscard]] bool invalidate_round() noexcept;

 private:
  enum class round_state : std::uint8_t { open, invalidated, sealed };

  struct block {
    block* next;
    std::size_t count;
    std::array<grey, batch> greys;
  };

  alignas(cache_line)
      spin_lock lock_;  // Guards every change to what follows, but for `invalidate_round` and `begin_cycle`.
  std::atomic<block*> first_{nullptr};
  std::atomic<std::size_t> jobs_left_{0};
  std::atomic<round_state> round_state_{round_state::sealed};
  int markers_ = 0;
  bool marking_ = false;
  record_pool<block> blocks_;
};

}  // namespace weft::detail::managed
