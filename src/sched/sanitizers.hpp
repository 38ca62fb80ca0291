// What the sanitizers are told of goroutines, their stacks and their threads.
//
// For ThreadSanitizer a goroutine's descriptor is a token (weft/base/detail/race.hpp). Its creator and its wakers
// release to that, and so does a task that releases its stack, and with it its fiber. A machine is a token too: each
// goroutine releases to it as it leaves the thread, for whoever needs all that has happened there.
#pragma once

#include "sched/machine.hpp"

namespace weft::detail {

/// Call it before the runtime starts. Every goroutine is ordered after the caller, the runtime's own included.
void tell_sanitizers_of_runtime() noexcept;

/// On a worker, first and last.
void tell_sanitizers_of_thread(machine& m) noexcept;
void tell_sanitizers_of_thread_end(machine& m) noexcept;

/// The jump of `switch_context`, as the sanitizers need to see it. A null `target` starts `entry` on a new stack.
machine* sanitized_jump(machine& m, platform::context_slot& save, void* target, void (*entry)(void*) noexcept) noexcept;

/// First on a goroutine's stack, and once the thread has left that for good.
void tell_sanitizers_of_start(machine& m) noexcept;
void tell_sanitizers_of_end(machine& m, const goroutine& ended) noexcept;

/// Makes ThreadSanitizer forget what the stack's earlier users did there.
void forget_stack_history(const stack& reused) noexcept;

/// Call it before AddressSanitizer destroys the fake stack of what runs on `owner`.
void withdraw_fake_stack(stack& owner) noexcept;

/// LeakSanitizer looks for pointers in the stacks of threads, and knows nothing of parked goroutines.
void show_stacks_to_leak_check() noexcept;

}  // namespace weft::detail
