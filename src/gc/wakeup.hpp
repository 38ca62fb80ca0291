// The wake events of the collector's threads. They are separate from the threads' loops (gc/background.hpp), so that
// lower modules can wake a thread without depending on what it runs.
#pragma once

#include "weft/base/clock.hpp"

namespace weft::detail::managed {

/// The maximum number of collector threads. The leader has rank 0.
inline constexpr int max_markers = 128;

/// Blocks the thread of that `rank` until it is woken or `deadline` passes.
void wait_for_wakeup(int rank, time_point deadline) noexcept;
void wake_marker(int rank) noexcept;
inline void wake_leader() noexcept { wake_marker(0); }

/// Declares whether the leader will poll within a millisecond without a wake-up. Returns the previous value.
bool set_leader_polling(bool polling) noexcept;
[[nodiscard]] bool is_leader_polling() noexcept;

}  // namespace weft::detail::managed
