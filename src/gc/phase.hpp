#pragma once

#include <cstdint>
#include <utility>

#include "heap/span.hpp"
#include "platform/barrier.hpp"
#include "weft/gc/detail/barrier.hpp"

namespace weft::detail::managed {

/// gc/cycle.hpp describes them.
enum class phase : std::uint8_t { idle = 1, starting, marking, auditing, clearing, sweeping };

/// A minor cycle collects only young objects. A major one collects all.
enum class cycle_kind : std::uint8_t { major, minor };

/// What the slot states mean in one cycle.
struct colour_set {
  slot_state young{};  ///< Of new objects, which this cycle does not collect.
  slot_state old{};    ///< Of marked objects.
  slot_state white_young{};
  slot_state white_old{};  ///< Equal to `white_young` in a minor cycle.

  [[nodiscard]] constexpr bool is_white(slot_state state) const noexcept {
    return state == white_young || state == white_old;
  }
};

/// What `shared_state::view` holds, but for `view_is_slow`. No two in a row are equal. From the lowest bit: the two
/// flags, the phase (3 bits), the kind (1), a serial number (8), the index of the old colour (7) and the cycle number.
class view {
 public:
  [[nodiscard]] static constexpr view initial() noexcept { return view(0).with_phase(phase::idle); }

  [[nodiscard]] constexpr view with_phase(phase next) const noexcept {
    const std::uint64_t serial = ((bits_ >> serial_shift) + 1) % 256;
    const std::uint64_t kept = bits_ >> old_shift << old_shift | (bits_ & minor_bit);
    return view(kept | serial << serial_shift | std::uint64_t{std::to_underlying(next)} << 2U |
                (next >= phase::starting && next <= phase::auditing ? view_shades : 0));
  }

  /// The first view of the next cycle.
  [[nodiscard]] constexpr view with_next_cycle(cycle_kind next) const noexcept {
    const std::uint64_t old = (old_index() + (next == cycle_kind::major ? 1 : 0)) % colour_count;
    return view((cycle() + 1) << cycle_shift | old << old_shift | (next == cycle_kind::minor ? minor_bit : 0))
        .with_phase(phase::starting);
  }

  constexpr explicit view(std::uint64_t bits) noexcept : bits_(bits & ~view_is_slow) {}

  [[nodiscard]] static view current() noexcept { return view(shared.view.load()); }
  void make_current() const noexcept {
    shared.view.store(bits_ | (platform::heavy_fence_reaches_threads && now() != phase::auditing ? 0 : view_is_slow));
  }

  [[nodiscard]] constexpr std::uint64_t bits() const noexcept { return bits_; }
  [[nodiscard]] constexpr phase now() const noexcept { return static_cast<phase>(bits_ >> 2U & 7U); }
  [[nodiscard]] constexpr bool shades() const noexcept { return (bits_ & view_shades) != 0; }
  /// The last one to have started.
  [[nodiscard]] constexpr cycle_number cycle() const noexcept { return bits_ >> cycle_shift; }
  [[nodiscard]] constexpr cycle_kind kind() const noexcept {
    return (bits_ & minor_bit) != 0 ? cycle_kind::minor : cycle_kind::major;
  }
  [[nodiscard]] constexpr unsigned old_index() const noexcept { return bits_ >> old_shift & 127U; }

  [[nodiscard]] constexpr colour_set get_colours() const noexcept {
    const slot_state white_young = get_young_colour(cycle() + colour_count - 1);
    return {get_young_colour(cycle()), get_old_colour(old_index()), white_young,
            kind() == cycle_kind::minor ? white_young : get_old_colour(old_index() + colour_count - 1)};
  }

  bool operator==(const view&) const = default;

 private:
  static constexpr std::uint64_t minor_bit = 32;
  static constexpr unsigned serial_shift = 6;
  static constexpr unsigned old_shift = 14;
  static constexpr unsigned cycle_shift = 21;

  std::uint64_t bits_;
};

}  // namespace weft::detail::managed
