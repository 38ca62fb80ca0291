// The contract for switching stacks. A port implements it in assembly, in a folder named for the processor.
//
// A suspended context is a stack pointer. What it points to holds the registers that a call must keep, and the
// floating-point control state.
#pragma once

#include <atomic>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

using context_slot = std::atomic<void*>;
static_assert(context_slot::is_always_lock_free && sizeof(context_slot) == sizeof(void*));

extern "C" {

/// Suspends the caller and resumes `target`, whose own switch then returns `message`.
///
/// `save` is written with release order, after the last touch of the old stack and once the stack pointer has left
/// it. So whoever sees it non-null may resume the caller at once, on any thread.
void* weft_switch_context(context_slot* save, void* target, void* message) noexcept;

/// As above, but calls `entry(message)` on the empty stack that ends at `top`. `entry` never returns, and unwinders
/// find no frame beyond it.
void* weft_start_context(context_slot* save, void* top, void* message, void (*entry)(void*)) noexcept;

/// For debuggers: a return address at which the unwind table describes a suspended context.
extern const std::uintptr_t weft_suspended_pc;

/// Calls `function(argument)` on the stack that ends at `top`. Unwinders continue into the caller's frames.
void weft_call_on_stack(void* argument, void (*function)(void*), void* top);

/// Calls `function(argument)`, which switches to a context that was suspended in this same call from another call site.
/// Where it can, it returns by an indirect jump: the return predictor would always choose the other context's site.
void weft_call_switching(void* argument, void (*function)(void*)) noexcept;

/// The rounding mode, exception masks and so on, in a form that only `weft_set_float_mode` understands.
std::uint64_t weft_get_float_mode() noexcept;
void weft_set_float_mode(std::uint64_t mode) noexcept;
}

}  // namespace weft::detail::platform

#pragma GCC visibility pop
