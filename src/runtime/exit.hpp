// Goroutines are abandoned at exit, as in Go. But C++ then destroys the statics that they may be using, so the runtime
// is *frozen* first: computing goroutines are stopped, and none starts or resumes. A destructor may join a goroutine or
// need a lock that one holds, so the runtime is unfrozen while the exiting thread waits in weft or on a lock, and after
// seconds of any other blocking. A goroutine that is blocked outside weft gets no signal, so if its call returns it
// runs until it waits in weft or a tick finds it computing.
//
// `exit` runs the calling thread's `thread_local` destructors before any static's, so one of those is the hook: on the
// main thread and on workers. For other threads it is an `atexit` function, which comes after the destructors of
// statics that are younger than the runtime.
#pragma once

#include "weft/base/clock.hpp"
#include "weft/base/detail/ref.hpp"

namespace weft::detail {

void prepare_exit() noexcept;

/// Hooks `exit` on a worker, for as long as this lives.
class exit_watch : immovable {
 public:
  exit_watch() noexcept;
  ~exit_watch();
};

/// Hooking takes the dynamic loader's lock, whose holder may be a library's constructor that waits for a goroutine.
/// So the maintenance thread registers a hook first, and until that returns workers start without one. Idempotent.
void probe_exit_watch() noexcept;

[[nodiscard]] bool is_exiting() noexcept;

/// For sysmon: unfreezes the runtime while the exiting thread waits for a goroutine outside weft, and freezes it after.
void watch_exit(time_point time) noexcept;

}  // namespace weft::detail
