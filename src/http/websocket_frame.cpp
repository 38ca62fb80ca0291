#include "http/websocket_frame.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <format>
#include <string>
#include <utility>

namespace weft::detail {
namespace {

constexpr unsigned final_bit = 0x80;
constexpr unsigned reserved_bits = 0x70;
constexpr unsigned mask_bit = 0x80;
/// In place of a payload size, these announce one of 2 and of 8 bytes.
constexpr unsigned size_is_16_bits = 126;
constexpr unsigned size_is_64_bits = 127;

std::size_t get_extended_size_width(unsigned size_code) noexcept {
  return size_code == size_is_64_bits ? 8 : (size_code == size_is_16_bits ? 2 : 0);
}

/// The size of the multi-byte sequence at the start of `text`, or zero if it is invalid.
std::size_t measure_utf8_sequence(std::string_view text) noexcept {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) {
    return 0;
  }
  std::uint32_t code_point = lead & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    const auto bits = static_cast<unsigned char>(byte);
    if ((bits & 0xC0U) != 0x80) {
      return 0;
    }
    code_point = code_point << 6U | (bits & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 3> min_code_points{0x80, 0x800, 0x10000};
  const bool is_surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  return code_point >= min_code_points[size - 2] && code_point <= 0x10FFFF && !is_surrogate ? size : 0;
}

}  // namespace

result<std::size_t> decode_frame_header(std::string_view input, websocket_frame_header& header) {
  if (input.size() < 2) {
    return 0U;
  }
  const unsigned flags = static_cast<unsigned char>(input[0]);
  const unsigned size_code = static_cast<unsigned char>(input[1]) & ~mask_bit;
  const bool is_masked = (static_cast<unsigned char>(input[1]) & mask_bit) != 0;
  header = {static_cast<websocket_opcode>(flags & 0x0FU), (flags & final_bit) != 0};
  if ((flags & reserved_bits) != 0) {
    return error(std::errc::protocol_error, "a frame has a reserved bit set");
  }
  if ((flags & 0x07U) > 2) {
    return error(std::errc::protocol_error, std::format("a frame has the unknown opcode {}", flags & 0x0FU));
  }
  if (header.is_control() && (!header.is_final || size_code > websocket_frame_header::max_control_payload_size)) {
    return error(std::errc::protocol_error, "a control frame is fragmented or longer than 125 bytes");
  }
  const std::size_t width = get_extended_size_width(size_code);
  const std::size_t size = 2 + width + (is_masked ? sizeof(masking_key) : 0);
  if (input.size() < size) {
    return 0U;
  }
  header.payload_size = width == 0 ? size_code : 0;
  for (const char byte : input.substr(2, width)) {
    header.payload_size = header.payload_size << 8U | static_cast<unsigned char>(byte);
  }
  if (is_masked) {
    input.copy(header.key.emplace().data(), sizeof(masking_key), 2 + width);
  }
  return size;
}

std::size_t encode_frame_header(const websocket_frame_header& header,
                                std::span<char, websocket_frame_header::max_size> output) noexcept {
  const std::uint64_t payload_size = header.payload_size;
  const unsigned size_code = payload_size > UINT16_MAX
                                 ? size_is_64_bits
                                 : static_cast<unsigned>(std::min<std::uint64_t>(payload_size, size_is_16_bits));
  output[0] = static_cast<char>(std::to_underlying(header.opcode) | (header.is_final ? final_bit : 0));
  output[1] = static_cast<char>(size_code | (header.key ? mask_bit : 0));
  std::size_t size = 2;
  for (std::size_t index = get_extended_size_width(size_code); index-- > 0;) {
    output[size++] = static_cast<char>(payload_size >> (8 * index));
  }
  if (header.key) {
    std::ranges::copy(*header.key, &output[size]);
    size += sizeof(masking_key);
  }
  return size;
}

void apply_mask(std::span<char> data, masking_key key, std::uint64_t offset) noexcept {
  // A block of constant size is vectorized at -O2.
  std::array<char, 32> block;
  for (std::size_t index = 0; index < block.size(); ++index) {
    block[index] = key[(offset + index) % key.size()];
  }
  for (; data.size() >= block.size(); data = data.subspan(block.size())) {
    for (std::size_t index = 0; index < block.size(); ++index) {
      data[index] ^= block[index];
    }
  }
  for (std::size_t index = 0; index < data.size(); ++index) {
    data[index] ^= block[index];
  }
}

bool is_valid_utf8(std::string_view text) noexcept {
  while (!text.empty()) {
    if (std::uint64_t word = 0; text.size() >= sizeof word) {
      std::memcpy(&word, text.data(), sizeof word);
      if ((word & 0x8080808080808080U) == 0) {
        text.remove_prefix(sizeof word);
        continue;
      }
    }
    const std::size_t size = static_cast<unsigned char>(text.front()) < 0x80 ? 1 : measure_utf8_sequence(text);
    if (size == 0) {
      return false;
    }
    text.remove_prefix(size);
  }
  return true;
}

}  // namespace weft::detail
