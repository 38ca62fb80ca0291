// Finds the unwind information of an address with no lock, for weft's stack walks and for libgcc's throws.
//
// libgcc's own lookup may call `dl_iterate_phdr`, which takes the dynamic loader's mutex, and it sorts registered
// frames on first use, with `malloc` and under another mutex. A preempted thread that held either would stall every
// throw. So fde_lookup.cpp also defines libgcc's `_Unwind_Find_FDE` and its functions that register frames.
#pragma once

#include <cstdint>
#include <optional>

#include "unwind/eh_frame.hpp"

namespace weft::detail {

/// The FDE that covers `pc`, in a loaded module or among the registered frames. Async-signal-safe.
[[nodiscard]] std::optional<frame_description> find_fde(std::uintptr_t pc) noexcept;

}  // namespace weft::detail
