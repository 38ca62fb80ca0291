// Destructors run in a callback pool (gc/callback_pool.hpp), where a job is a span with dying objects. No cycle waits
// for them: a queued span skips the sweeps that it misses, and is swept when it is returned.
#pragma once

#include <cstdint>

#include "gc/callback_pool.hpp"
#include "gc/mutator.hpp"
#include "heap/span.hpp"

namespace weft::detail::managed {

/// Takes ownership of a span that has dying objects.
void queue_destructors(span& swept) noexcept;

[[nodiscard]] callback_pool& get_destructor_pool() noexcept;
[[nodiscard]] inline std::int64_t dying_bytes() noexcept { return get_destructor_pool().get_backlog(); }
/// Since the process started.
[[nodiscard]] std::int64_t count_destroyed_objects() noexcept;

/// A root job: a destructor may store pointers in its own object.
void grey_objects_in_destructors(mutator& self) noexcept;

}  // namespace weft::detail::managed
