#include "weft/io/transfer.hpp"

#include <algorithm>
#include <format>

namespace weft::io {

result<std::size_t> read_full(const context& ctx, const reader& source, bytes buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const result<std::size_t> got = source.read(ctx, buffer.subspan(filled));
    if (!got) {
      const bool cut_short = filled != 0 && got.error() == errc::eof;
      return (cut_short ? error(errc::unexpected_eof) : got.error()).with_transferred(filled);
    }
    filled += *got;
  }
  return filled;
}

result<std::size_t> read_all_into(const context& ctx, const reader& source, std::string& text, std::size_t max) {
  constexpr std::size_t least_room = 512;
  constexpr std::size_t most_room = std::size_t{1} << 20U;
  const std::size_t start = text.size();
  std::size_t count = 0;
  const defer drop_room{[&] { text.resize(start + count); }};
  while (count <= max) {
    if (start + count == text.size()) {
      text.resize(start + count + std::min(std::clamp(count, least_room, most_room), max - count) + 1);
    }
    const result<std::size_t> got = source.read(ctx, std::span(text).subspan(start + count));
    if (!got) {
      return got.error() == errc::eof ? result<std::size_t>(count) : got.error().with_transferred(count);
    }
    count += *got;
  }
  return error(errc::too_long, std::format("input is longer than {} bytes", max)).with_transferred(count);
}

result<std::string> read_all(const context& ctx, const reader& source, std::size_t max) {
  std::string text;
  if (const result<std::size_t> got = read_all_into(ctx, source, text, max); !got) {
    return got.error();
  }
  return text;
}

}  // namespace weft::io
