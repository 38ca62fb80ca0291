#include "platform/modules.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "platform/linux/system_call.hpp"
#include "platform/scratch_memory.hpp"

#ifndef DLFO_STRUCT_HAS_EH_DBASE
#error "weft needs _dl_find_object, which glibc has from version 2.35"
#endif

namespace weft::detail::platform {
namespace {

std::string_view get_program_path() noexcept {
  constexpr std::size_t max_path_size = 4096;
  constinit static std::atomic<const char*> cached{nullptr};  // Its release publishes the characters.
  const char* path = cached.load(std::memory_order_acquire);
  if (path == nullptr) {
    const std::span<char> buffer = get_permanent_memory().take<char>(max_path_size + 1);
    if (buffer.empty()) {
      return "";
    }
    system_call(SYS_readlinkat, 0, "/proc/self/exe", buffer.data(), max_path_size);
    cached.store(path = buffer.data(), std::memory_order_release);
  }
  return path;
}

std::optional<dl_find_object> find_module(std::uintptr_t address) noexcept {
  dl_find_object module;
  return ::_dl_find_object(reinterpret_cast<void*>(address), &module) == 0 ? std::optional(module) : std::nullopt;
}

/// Empty for a library whose first segment does not map its ELF header.
std::span<const ElfW(Phdr)> get_program_headers(const dl_find_object& module, bool is_program) noexcept {
  if (is_program) {
    return {reinterpret_cast<const ElfW(Phdr)*>(::getauxval(AT_PHDR)), ::getauxval(AT_PHNUM)};
  }
  const auto& header = *static_cast<const ElfW(Ehdr)*>(module.dlfo_map_start);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return {};
  }
  return {reinterpret_cast<const ElfW(Phdr)*>(reinterpret_cast<std::uintptr_t>(&header) + header.e_phoff),
          header.e_phnum};
}

void read_notes(const unsigned char* notes, const ElfW(Phdr) & header, code_segment& segment) noexcept {
  const std::size_t alignment = header.p_align == 8 ? 8 : 4;
  const auto aligned = [alignment](std::size_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const std::size_t content = aligned(at + sizeof note + note.n_namesz);
    const std::string_view owner(reinterpret_cast<const char*>(&note + 1), std::max(note.n_namesz, 1U) - 1);
    at = aligned(content + note.n_descsz);
    if (at > header.p_memsz) {
      return;
    }
    if (owner == "GNU" && note.n_type == NT_GNU_BUILD_ID) {
      segment.build_id = {notes + content, note.n_descsz};
    }
    segment.faults_can_throw = segment.faults_can_throw || owner == "weft";  // From weft/base/detail/fault_mark.hpp.
  }
}

}  // namespace

std::optional<code_segment> find_code(std::uintptr_t address) noexcept {
  const std::optional<dl_find_object> module = find_module(address);
  if (!module) {
    return std::nullopt;
  }
  code_segment segment;
  segment.is_program = *module->dlfo_link_map->l_name == '\0';
  segment.path = segment.is_program ? get_program_path() : module->dlfo_link_map->l_name;
  segment.bias = module->dlfo_link_map->l_addr;
  for (const ElfW(Phdr) & header : get_program_headers(*module, segment.is_program)) {
    const std::uintptr_t start = segment.bias + header.p_vaddr;
    if (header.p_type == PT_NOTE) {
      read_notes(reinterpret_cast<const unsigned char*>(start), header, segment);
    } else if (header.p_type == PT_LOAD && address - start < header.p_memsz) {
      segment.start = start;
      segment.end = start + header.p_memsz;
      segment.file_offset = header.p_offset;
    }
  }
  return segment.end != 0 ? std::optional(segment) : std::nullopt;
}

std::uintptr_t program_entry() noexcept { return ::getauxval(AT_ENTRY); }

std::uintptr_t find_eh_frame_index(std::uintptr_t address) noexcept {
  const std::optional<dl_find_object> module = find_module(address);
  return module ? reinterpret_cast<std::uintptr_t>(module->dlfo_eh_frame) : 0;
}

bool is_permanent_code(std::uintptr_t address) noexcept {
  const std::array permanent_addresses{program_entry(), reinterpret_cast<std::uintptr_t>(&get_program_path),
                                       reinterpret_cast<std::uintptr_t>(&abi::__cxa_throw),
                                       reinterpret_cast<std::uintptr_t>(&_Unwind_RaiseException)};
  const std::uintptr_t index = find_eh_frame_index(address);
  return index != 0 && std::ranges::contains(permanent_addresses, index, find_eh_frame_index);
}

void* find_next_symbol(const char* name) noexcept {
  const errno_guard saved_errno;
  void* const address = ::dlsym(RTLD_NEXT, name);
  if (address == nullptr) {
    ::dlerror();  // The program must not see this error as its own.
  }
  return address;
}

void for_each_thread_local_block(void (*visit)(std::span<std::byte>)) noexcept {
  const auto visit_module = [](dl_phdr_info* module, std::size_t /*size*/, void* visitor) {
    for (const ElfW(Phdr) & header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (header.p_type == PT_TLS && module->dlpi_tls_data != nullptr) {
        (*static_cast<decltype(visit)*>(visitor))({static_cast<std::byte*>(module->dlpi_tls_data), header.p_memsz});
      }
    }
    return 0;
  };
  ::dl_iterate_phdr(visit_module, static_cast<void*>(&visit));
}

}  // namespace weft::detail::platform
