// Compares sixteen bytes at once.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::detail {

inline constexpr std::size_t byte_group = 16;

/// Bit `i` is set if byte `i` of the group, which is aligned to its size, is `value`. Another thread may be changing
/// bytes that do not match either way.
[[nodiscard, gnu::no_sanitize_thread]] inline std::uint32_t matching_bytes(const void* group,
                                                                           std::uint8_t value) noexcept {
  using bytes [[gnu::vector_size(byte_group), gnu::may_alias]] = char;
  const auto equal = *static_cast<const bytes*>(group) == static_cast<char>(value);
#if defined(__x86_64__)
  return static_cast<std::uint32_t>(__builtin_ia32_pmovmskb128(reinterpret_cast<bytes>(equal)));
#else
  using halves [[gnu::vector_size(byte_group)]] = std::uint64_t;
  // Byte `i` keeps only bit `i`, and the product adds all eight up in its top byte.
  const halves bits = (reinterpret_cast<halves>(equal) & 0x8040201008040201U) * 0x0101010101010101U >> 56U;
  return static_cast<std::uint32_t>(bits[0] | bits[1] << 8U);
#endif
}

}  // namespace weft::detail

#pragma GCC visibility pop
