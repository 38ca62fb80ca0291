#pragma once

#include "weft/platform/detail/cpu.hpp"

namespace weft::detail::managed {

void ensure_collector_slow() noexcept;

/// Starts the runtime and the collector, unless they are running. Every entry point that does not receive a non-null
/// managed pointer calls it before it opens a section.
inline void ensure_collector() noexcept {
  if (this_thread_state().heap == nullptr) [[unlikely]] {
    ensure_collector_slow();
  }
}

}  // namespace weft::detail::managed
