// Settings from the environment, under Go's names.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::detail {

/// Without the white space around it.
[[nodiscard]] std::string_view trim(std::string_view text) noexcept;
[[nodiscard]] bool same_but_for_case(std::string_view a, std::string_view b) noexcept;

/// A whole decimal number with an optional sign, or nothing. White space around it is ignored.
[[nodiscard]] std::optional<int> parse_integer(std::string_view text) noexcept;

/// A whole number of bytes with an optional unit B, KiB, MiB, GiB or TiB in any case; nothing if it is malformed.
[[nodiscard]] std::optional<std::int64_t> parse_byte_count(std::string_view text) noexcept;

/// The value of `name` in a comma-separated list of `name=value`. The last one that is well formed wins.
[[nodiscard]] std::optional<int> find_setting(std::string_view settings, std::string_view name) noexcept;

/// An environment variable; empty if it is not set.
[[nodiscard]] std::string_view environment(const char* name) noexcept;

/// The value of `name` in `GODEBUG`.
[[nodiscard]] inline int debug_setting(std::string_view name, int otherwise) noexcept {
  return find_setting(environment("GODEBUG"), name).value_or(otherwise);
}

}  // namespace weft::detail

#pragma GCC visibility pop
