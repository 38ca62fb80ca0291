#include "models/explorer/thread_locals.hpp"

#include <link.h>

#include <algorithm>
#include <vector>

namespace weft::test::model {
namespace {

/// The `thread_local`s of each module, the program's first. Each model thread has its own copy of those.
const std::vector<std::span<std::byte>> local_blocks = [] {
  std::vector<std::span<std::byte>> blocks;
  ::dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
        for (const auto& header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (header.p_type == PT_TLS && module->dlpi_tls_data != nullptr) {
            static_cast<decltype(blocks)*>(found)->emplace_back(static_cast<std::byte*>(module->dlpi_tls_data),
                                                                header.p_memsz);
          }
        }
        return 0;
      },
      &blocks);
  return blocks;
}();
const std::vector<std::byte> fresh_locals(local_blocks.front().begin(), local_blocks.front().end());

}  // namespace

std::span<std::byte> get_program_thread_locals() { return local_blocks.front(); }

std::span<const std::byte> get_initial_thread_locals() { return fresh_locals; }

bool is_thread_local(std::uintptr_t address) {
  return std::ranges::any_of(local_blocks, [address](std::span<std::byte> block) {
    return address - reinterpret_cast<std::uintptr_t>(block.data()) < block.size();
  });
}

}  // namespace weft::test::model
