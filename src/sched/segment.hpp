#pragma once

namespace weft::detail {

/// For start-up: chooses the default stack size, makes a fault in a stack's guard the fatal error `stack overflow`, and
/// gives each stack its own `release_queue` slot.
void prepare_stacks() noexcept;

}  // namespace weft::detail
