#include "unwind/eh_frame.hpp"

#include <algorithm>
#include <span>

namespace weft::detail {
namespace {

/// `DW_EH_PE_*`
namespace pointer_format {
constexpr std::uint8_t uleb128 = 0x01, udata2 = 0x02, udata4 = 0x03, sleb128 = 0x09, sdata2 = 0x0a, sdata4 = 0x0b;
constexpr std::uint8_t size_mask = 0x0f, base_mask = 0x70;
constexpr std::uint8_t pc_relative = 0x10, index_relative_sdata4 = 0x3b, omitted = 0xff;
}  // namespace pointer_format

/// Fills in the CIE's fields of `fde`. True if its FDEs have augmentation data.
bool parse_cie(std::uintptr_t address, frame_description& fde) noexcept {
  dwarf_reader reader{address};
  const auto length = reader.read<std::uint32_t>();
  fde.cie_instructions.end = reader.position + length;
  reader.read<std::uint32_t>();  // The CIE id.
  const auto version = reader.read<std::uint8_t>();
  dwarf_reader augmentation = reader;
  while (reader.read<char>() != '\0') {
  }
  reader.position += version >= 4 ? 2 : 0;  // The sizes of an address and a segment selector.
  fde.code_alignment = reader.read_uleb128();
  fde.data_alignment = reader.read_sleb128();
  fde.return_address_column = version == 1 ? reader.read<std::uint8_t>() : reader.read_uleb128();
  fde.cie_instructions.begin = reader.position;
  if (augmentation.read<char>() != 'z') {
    return false;
  }
  const std::uint64_t data_size = reader.read_uleb128();
  fde.cie_instructions.begin = reader.position + data_size;
  while (const char letter = augmentation.read<char>()) {
    if (letter == 'R') {
      fde.pointer_encoding = reader.read<std::uint8_t>();
    } else if (letter == 'P') {
      reader.read_pointer(reader.read<std::uint8_t>());  // The personality routine.
    } else if (letter == 'L') {
      reader.read<std::uint8_t>();  // The encoding of the language-specific data's address.
    } else if (letter == 'S') {
      fde.is_signal_frame = true;
    }
  }
  return true;
}

}  // namespace

std::uint64_t dwarf_reader::read_uleb128() noexcept {
  std::uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = read<std::uint8_t>();
    value |= std::uint64_t{byte & 0x7fU} << (shift % 64);
    if (byte < 0x80) {
      return value;
    }
  }
}

std::int64_t dwarf_reader::read_sleb128() noexcept {
  const std::uintptr_t start = position;
  const std::uint64_t bits = read_uleb128();
  const std::uint64_t unused_bit_count = 64 - std::min<std::uint64_t>(7 * (position - start), 64);
  return static_cast<std::int64_t>(bits << unused_bit_count) >> unused_bit_count;
}

std::uintptr_t dwarf_reader::read_pointer(std::uint8_t encoding) noexcept {
  const std::uintptr_t base = (encoding & pointer_format::base_mask) == pointer_format::pc_relative ? position : 0;
  const std::uintptr_t value = [&]() -> std::uintptr_t {
    switch (encoding & pointer_format::size_mask) {
      case pointer_format::sdata4:
        return static_cast<std::uintptr_t>(read<std::int32_t>());
      case pointer_format::sdata2:
        return static_cast<std::uintptr_t>(read<std::int16_t>());
      case pointer_format::sleb128:
        return static_cast<std::uintptr_t>(read_sleb128());
      case pointer_format::udata4:
        return read<std::uint32_t>();
      case pointer_format::udata2:
        return read<std::uint16_t>();
      case pointer_format::uleb128:
        return read_uleb128();
      default:
        return read<std::uint64_t>();
    }
  }();
  return value != 0 ? base + value : 0;
}

frame_description parse_fde(std::uintptr_t address) noexcept {
  frame_description fde;
  fde.address = address;
  dwarf_reader reader{address};
  const auto length = reader.read<std::uint32_t>();
  const std::uintptr_t content = reader.position;
  const bool has_augmentation = parse_cie(content - static_cast<std::uintptr_t>(reader.read<std::int32_t>()), fde);
  fde.code.begin = reader.read_pointer(fde.pointer_encoding);
  fde.code.end = fde.code.begin + reader.read_pointer(fde.pointer_encoding & pointer_format::size_mask);
  const std::uint64_t augmentation_size = has_augmentation ? reader.read_uleb128() : 0;
  fde.fde_instructions = {reader.position + augmentation_size, content + length};
  return fde;
}

std::optional<frame_description> search_eh_frame_index(std::uintptr_t index, std::uintptr_t pc) noexcept {
  dwarf_reader reader{index + 1};  // After the version.
  const auto section_encoding = reader.read<std::uint8_t>();
  const auto count_encoding = reader.read<std::uint8_t>();
  const auto table_encoding = reader.read<std::uint8_t>();
  const std::uintptr_t section = reader.read_pointer(section_encoding);
  if (count_encoding == pointer_format::omitted || table_encoding != pointer_format::index_relative_sdata4) {
    // A linker omits the sorted table if it cannot parse one of its inputs.
    std::optional<frame_description> found;
    for_each_fde(section, [&](const frame_description& fde) { found = fde.code.contains(pc) ? fde : found; });
    return found;
  }
  struct table_row {
    std::int32_t code_offset;
    std::int32_t fde_offset;
  };
  const std::size_t row_count = reader.read_pointer(count_encoding);
  const std::span rows(reinterpret_cast<const table_row*>(reader.position), row_count);
  const auto next = std::ranges::upper_bound(rows, static_cast<std::intptr_t>(pc - index), {},
                                             [](const table_row& row) -> std::intptr_t { return row.code_offset; });
  if (next == rows.begin()) {
    return std::nullopt;
  }
  const frame_description fde = parse_fde(index + static_cast<std::uintptr_t>(next[-1].fde_offset));
  return fde.code.contains(pc) ? std::optional(fde) : std::nullopt;
}

}  // namespace weft::detail
