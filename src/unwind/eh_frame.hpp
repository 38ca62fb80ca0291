// Parses the unwind tables of the Linux Standard Base: `.eh_frame`, and its index `.eh_frame_hdr`.
//
// Every function is async-signal-safe: none locks or allocates. The tables are trusted, as the C++ runtime trusts them.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>

#pragma GCC visibility push(default)

namespace weft::detail {

/// Reads DWARF's integer formats, and advances `position` past each.
struct dwarf_reader {
  template <std::integral T>
  T read() noexcept {
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(position), sizeof value);
    position += sizeof value;
    return value;
  }
  std::uint64_t read_uleb128() noexcept;
  std::int64_t read_sleb128() noexcept;
  /// `encoding` is a `DW_EH_PE_*` value: a format, which is absolute or relative to `position`.
  std::uintptr_t read_pointer(std::uint8_t encoding) noexcept;

  std::uintptr_t position;
};

struct address_interval {
  [[nodiscard]] bool contains(std::uintptr_t address) const noexcept { return address - begin < end - begin; }

  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

/// A frame description entry (FDE), with the fields of its common information entry (CIE).
struct frame_description {
  std::uintptr_t address = 0;  ///< Of the FDE.
  address_interval code;
  address_interval cie_instructions;
  address_interval fde_instructions;
  std::uint64_t code_alignment = 0;
  std::int64_t data_alignment = 0;
  std::uint64_t return_address_column = 0;
  std::uint8_t pointer_encoding = 0;
  bool is_signal_frame = false;  ///< Its caller was interrupted, and is in no call.
};

[[nodiscard]] frame_description parse_fde(std::uintptr_t address) noexcept;

/// Calls `visit` for each FDE from `section` to the terminator, except those of code that the linker discarded.
template <std::invocable<const frame_description&> Visit>
void for_each_fde(std::uintptr_t section, Visit visit) noexcept {
  if (section == 0) {
    return;
  }
  dwarf_reader reader{section};
  while (const auto length = reader.read<std::uint32_t>()) {
    const std::uintptr_t content = reader.position;
    if (reader.read<std::uint32_t>() != 0) {  // Zero marks a CIE.
      if (const frame_description fde = parse_fde(content - sizeof length); fde.code.begin != 0) {
        visit(fde);
      }
    }
    reader.position = content + length;
  }
}

/// The FDE that covers `pc`, in the module whose `.eh_frame_hdr` is at `index`.
[[nodiscard]] std::optional<frame_description> search_eh_frame_index(std::uintptr_t index, std::uintptr_t pc) noexcept;

}  // namespace weft::detail

#pragma GCC visibility pop
