// Finalizers and cleanups that are due. Each kind has a callback pool (gc/callback_pool.hpp), where a job is one call.
#pragma once

#include <cstdint>

#include "gc/callback_pool.hpp"
#include "gc/mutator.hpp"
#include "weft/gc/finalizer.hpp"

namespace weft::detail::managed {

/// What one call counts for in a backlog: about the size of its record and its table entry.
inline constexpr std::int64_t finalizer_call_bytes = 128;

/// These take ownership of `call`, whose object `cycle` found dead.
void queue_finalizer(finalizer_call& call, cycle_number cycle) noexcept;
void queue_cleanup(finalizer_call& call, cycle_number cycle) noexcept;

/// A root job: the objects of the queued finalizers.
void grey_finalizer_queue(mutator& self) noexcept;

[[nodiscard]] callback_pool& get_finalizer_pool() noexcept;
[[nodiscard]] callback_pool& get_cleanup_pool() noexcept;

/// These count the records of finalizers and cleanups since the process started.
[[nodiscard]] std::int64_t count_created_calls() noexcept;
[[nodiscard]] std::int64_t count_released_calls() noexcept;

}  // namespace weft::detail::managed
