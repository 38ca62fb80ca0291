// Model threads are contexts on one real thread, so each has its own copy of the program's `thread_local`s.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::test::model {

/// The block that a switch between model threads exchanges.
[[nodiscard]] std::span<std::byte> get_program_thread_locals();
/// Its contents when the program started.
[[nodiscard]] std::span<const std::byte> get_initial_thread_locals();

/// In any module.
[[nodiscard]] bool is_thread_local(std::uintptr_t address);

}  // namespace weft::test::model
