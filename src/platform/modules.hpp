// The contract for the program and the libraries that are loaded. Unless it says otherwise, a function here takes no
// lock and does not allocate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::detail::platform {

/// The part of a module that holds some code. The views last while the module is loaded.
struct code_segment {
  std::string_view path;
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::uintptr_t file_offset = 0;
  std::uintptr_t bias = 0;  ///< An address less this is what the module's symbols call it.
  std::span<const unsigned char> build_id;
  bool is_program = false;        ///< The module is the executable, and no library.
  bool faults_can_throw = false;  ///< The module was built with `-fnon-call-exceptions`.
};

[[nodiscard]] std::optional<code_segment> find_code(std::uintptr_t address) noexcept;

/// An address in the program's own code.
[[nodiscard]] std::uintptr_t program_entry() noexcept;

/// The address of `.eh_frame_hdr` in the module that holds `address`. Zero if there is none.
[[nodiscard]] std::uintptr_t find_eh_frame_index(std::uintptr_t address) noexcept;

/// Whether the module that holds `address` stays loaded as long as weft does: the program, weft or the C++ runtime.
[[nodiscard]] bool is_permanent_code(std::uintptr_t address) noexcept;

/// The next definition of `name` after that in weft's own module, or null. Takes the dynamic loader's lock.
[[nodiscard]] void* find_next_symbol(const char* name) noexcept;

/// The calling thread's `thread_local`s of each module, but for those that the loader has yet to make. Takes the
/// dynamic loader's lock.
void for_each_thread_local_block(void (*visit)(std::span<std::byte>)) noexcept;

}  // namespace weft::detail::platform

#pragma GCC visibility pop
