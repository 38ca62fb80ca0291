// Decides when a cycle must start because of *external* memory: all that the process holds outside the managed heap.
// An *owner* is an object with a destructor, a finalizer or a cleanup; collecting one may free external memory.
//
// The only input that every `malloc` provides is resident memory, and that does not fall when the allocator keeps freed
// blocks for reuse. Treating it as live would double it in every cycle. So the pacer estimates:
//
//  - The bytes per owner, from the slope of resident memory while it grows.
//  - The live part, as the peak less the estimated size of the destroyed owners. Memory that grows for another reason
//    becomes live in this way, so it causes a number of cycles that is logarithmic in its size.
//
// A cycle is due when resident memory, or the estimated size of the new owners, exceeds the live part by the headroom.
// The second condition starts it before the allocator's free blocks run out. An estimate that is too high causes no
// growth that would correct it, so the pacer *probes* by halving it. A probe that fails costs some growth, and doubles
// the interval to the next one.
//
// The class is passive and not thread-safe.
#pragma once

#include <cstdint>

namespace weft::detail::managed {

struct external_sample {
  std::int64_t resident_bytes = 0;
  std::int64_t created_owners = 0;  ///< Since the process started, as is the next.
  std::int64_t destroyed_owners = 0;

  [[nodiscard]] std::int64_t get_owner_count() const noexcept { return created_owners - destroyed_owners; }
};

enum class external_pressure : std::uint8_t {
  low,
  cycle_due,
  critical,  ///< Allocators of owners must wait for the cycle and its destructors.
};

class external_pacer {
 public:
  /// `headroom` is the number of bytes by which external memory may exceed `get_live_bytes()`.
  [[nodiscard]] external_pressure add_sample(const external_sample& sample, std::int64_t headroom) noexcept;

  /// These apply to the latest sample. A cycle ends after its destructors, finalizers and cleanups.
  void begin_cycle() noexcept;
  void end_cycle() noexcept;

  [[nodiscard]] std::int64_t get_live_bytes() const noexcept { return live_bytes_; }

 private:
  void reset_baseline() noexcept;

  external_sample latest_;
  external_sample at_cycle_start_;
  std::int64_t live_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;  // Since the cycle began.
  double bytes_per_owner_ = 0;

  // All of these are since the last cycle ended.
  std::int64_t min_bytes_ = 0;
  std::int64_t min_owner_count_ = 0;
  std::int64_t growth_bytes_ = 0;
  std::int64_t growth_owners_ = 0;  // Created in the sampling intervals that showed growth.
  bool exceeded_headroom_ = false;

  bool has_sample_ = false;
  bool probing_ = false;
  std::int64_t probe_interval_ = 1;  // In cycles, as is the next.
  std::int64_t cycles_without_growth_ = 0;
};

}  // namespace weft::detail::managed
