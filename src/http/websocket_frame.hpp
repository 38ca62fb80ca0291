// The encoding of WebSocket frames: RFC 6455, section 5.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "weft/base/result.hpp"

namespace weft::detail {

enum class websocket_opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

using masking_key = std::array<char, 4>;

struct websocket_frame_header {
  static constexpr std::size_t max_size = 14;
  static constexpr std::size_t max_control_payload_size = 125;

  [[nodiscard]] bool is_control() const noexcept { return opcode >= websocket_opcode::close; }

  websocket_opcode opcode = websocket_opcode::continuation;
  bool is_final = true;
  std::uint64_t payload_size = 0;
  std::optional<masking_key> key = {};
};

/// Decodes the start of `input` into `header`, and returns the encoded size. Zero means that `input` is incomplete.
result<std::size_t> decode_frame_header(std::string_view input, websocket_frame_header& header);

/// Returns the encoded size.
std::size_t encode_frame_header(const websocket_frame_header& header,
                                std::span<char, websocket_frame_header::max_size> output) noexcept;

/// Masks or unmasks `data`, which starts at `offset` in its payload.
void apply_mask(std::span<char> data, masking_key key, std::uint64_t offset) noexcept;

/// Whether `code` may appear in a close frame.
[[nodiscard]] constexpr bool is_valid_close_code(int code) noexcept {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

/// Rejects overlong forms, surrogates and values past U+10FFFF.
[[nodiscard]] bool is_valid_utf8(std::string_view text) noexcept;

}  // namespace weft::detail
