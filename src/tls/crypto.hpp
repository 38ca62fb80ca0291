// Primitives for the layers above, which do not link OpenSSL themselves.
#pragma once

#include <span>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::detail {

/// The 20 bytes of the digest.
[[nodiscard]] std::string compute_sha1(std::string_view data);

/// Fills `output` from a cryptographically secure generator.
void generate_random_bytes(std::span<char> output);

}  // namespace weft::detail

#pragma GCC visibility pop
